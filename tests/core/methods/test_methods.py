from itertools import product

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn import ensemble, kernel_ridge, linear_model, svm

from app.core.methods import descent
from app.core.methods.columns import columns_of, padded
from app.core.methods.elastic_net import ElasticNet
from app.core.methods.gblup import Gblup, from_helpers
from app.core.methods.gibbs import _sweep
from app.core.methods.krr import Krr
from app.core.methods.learners import LEARNERS
from app.core.methods.random_forest import RandomForest
from app.core.methods.registry import METHODS
from app.core.methods.rkhs import Rkhs
from app.core.methods.stacking import Stacking
from app.core.methods.svr import Svr
from app.core.phenotypes.folds import inner_splits
from app.core.simulation import simulate_herd
from tests.core.herds import QUICK, codes_of, first, plain_g, plain_z, r, records_of, reference_of, trained

HERD = simulate_herd(260, 400, missing=0.02, h2=0.6)
CODES, Y, NEW = codes_of(HERD.genotypes), 50 + 7 * HERD.phenotypes[:200], np.arange(200, 260)
WEIGHTS = np.random.default_rng(0).uniform(0.5, 2, 200)


def predictions(method, records=None):
    reference = reference_of(CODES)
    return method.fit(reference, records or records_of(Y, weights=WEIGHTS)).predictor(reference.candidates(NEW))


@pytest.mark.parametrize("features", ["markers", "relationships"])
@pytest.mark.parametrize("name", ["svr", "krr", "linear krr", "elastic_net"])
def test_learners_agree_with_scikit_learn_at_equal_hyperparameters(name, features):
    X = plain_z(CODES)[0] if features == "markers" else plain_g(CODES)[:, :200]
    spread, alpha = cdist(X[:200], X[:200], "sqeuclidean").mean(), 0.05 if features == "markers" else 0.005
    ours, theirs = {
        "svr": (Svr(gamma=0.7, C=2, epsilon=0.2), svm.SVR(gamma=0.7 / spread, C=2, epsilon=0.2, tol=1e-6)),
        "krr": (Krr(gamma=0.7, alpha=0.5), kernel_ridge.KernelRidge(0.5, kernel="rbf", gamma=0.7 / spread)),
        "linear krr": (Krr(gamma=0, alpha=0.5), kernel_ridge.KernelRidge(0.5 * spread / 2)),
        "elastic_net": (
            ElasticNet(alpha=alpha, l1_ratio=0.4),
            linear_model.ElasticNet(alpha, l1_ratio=0.4, tol=1e-9, max_iter=100_000),
        ),
    }[name]
    mean, unit = np.average(Y, weights=WEIGHTS), Y.std(ddof=1)
    expected = mean + unit * theirs.fit(X[:200], (Y - mean) / unit, WEIGHTS / WEIGHTS.mean()).predict(X[200:])
    assert expected.std() > 1
    np.testing.assert_allclose(predictions(ours.model_copy(update={"features": features})), expected, atol=2e-3 * unit)


def test_stored_trees_predict_as_scikit_learn_does(monkeypatch):
    forests, fit = [], ensemble.RandomForestRegressor.fit
    monkeypatch.setattr(ensemble.RandomForestRegressor, "fit", lambda *args: forests.append(fit(*args)))
    found = predictions(RandomForest(trees=20))
    np.testing.assert_allclose(found, Y.mean() + Y.std() * forests[0].predict(plain_z(CODES)[0][200:]), atol=1e-6)


def test_rkhs_with_a_linear_kernel_is_gblup():
    np.testing.assert_allclose(predictions(Rkhs(gammas=[0])), predictions(Gblup()), atol=1e-2)


def test_stack_weights_are_least_squares_on_out_of_fold_predictions():
    learners, X, y = [{"method": "krr", "options": {"gamma": 1, "alpha": 1}}, "gblup"], [], []
    reference, records, stack = reference_of(CODES), records_of(Y), Stacking(learners=learners, meta="ols")
    for train, test in inner_splits(records):
        assert not set(train.rows) & set(test.rows)
        columns = np.column_stack(
            [m.fit(reference, train).predictor(reference.candidates(test.rows)) for m in stack.members]
        )
        X, y = [*X, *(columns - columns.mean(axis=0))], [*y, *(test.y - test.y.mean())]
    weights = linear_model.LinearRegression().fit(X, y).coef_
    np.testing.assert_allclose(list(stack.fit(reference, records).details["weights"].values()), weights, atol=1e-6)
    expected = np.column_stack([predictions(member, records) for member in stack.members]) @ weights
    assert np.ptp(predictions(stack, records) - expected) < 1e-5


def test_one_option_gives_the_published_stack():
    details = Stacking(features="relationships").fit(reference_of(CODES), records_of(Y)).details
    assert details["meta"] == "ols"
    assert [learner["method"] for learner in details["learners"]] == ["svr", "krr", "elastic_net"]
    assert {learner["features"] for learner in details["learners"]} == {"relationships"}


def test_on_noise_the_default_stack_stays_near_gblup():
    records = records_of(np.random.default_rng(0).normal(size=40))
    weights = Stacking().fit(reference_of(CODES), records).details["weights"]
    assert min(weights.values()) >= 0
    assert weights["gblup"] > 0.5


def test_an_additive_stack_has_marker_effects_that_give_its_gebvs():
    columns = {"y": first(HERD.phenotypes, 200)}
    summary, model = trained(HERD.genotypes, columns, method="stacking", options={"additive_only": True})
    markers, effects = model.marker_effects()
    Z = plain_z(CODES)[0][:, np.isin(HERD.genotypes.markers.names, markers.names)]
    assert summary["predicts"] == "additive"
    assert np.ptp(Z @ effects - model.predict(HERD.genotypes).gebv) < 1e-4
    with pytest.raises(ValueError, match="random_forest is not additive"):
        Stacking(additive_only=True, learners=["gblup", "random_forest"])


def test_a_stack_gains_from_a_helper_what_gblup_does():
    helper = records_of(HERD.breeding_values[:200] + np.random.default_rng(0).normal(0, 0.3, 200))
    alone = records_of(Y[:80])
    helped = records_of(Y[:80], helpers={"h": helper})
    stack, gblup = (predictions(m, helped) - predictions(m, alone) for m in (Stacking(), Gblup()))
    weight = Stacking().fit(reference_of(CODES), helped).details["helper_weight"]
    assert gblup.std() > 1
    assert weight > 0.7
    np.testing.assert_allclose(stack, weight * gblup, atol=1e-2)


def test_a_helper_of_noise_gets_little_weight():
    reference, rng = reference_of(CODES), np.random.default_rng(0)
    fits = [
        from_helpers(reference, records_of(Y[:120], helpers={"h": records_of(h)})) for h in rng.normal(size=(6, 200))
    ]
    assert np.mean([fit.details["helper_weight"] for fit in fits]) < 0.35


@pytest.mark.parametrize("method", [Svr(), ElasticNet(), ElasticNet(features="relationships")])
def test_descent_that_stops_at_its_limit_says_so(monkeypatch, method):
    assert not method.fit(reference_of(CODES), records_of(Y)).notices
    monkeypatch.setattr(descent, "MAX_SWEEPS", 2)
    (notice,) = method.fit(reference_of(CODES), records_of(Y)).notices
    assert (notice.code, notice.role) == ("not_converged", "predict")


@pytest.mark.parametrize("name", LEARNERS)
def test_any_learner_can_be_self_trained_or_stacked(name):
    learner, columns = {"method": name, "options": QUICK.get(name, {})}, {"y": first(HERD.phenotypes, 200)}
    for method, options in [
        ("self_training", {"base": learner, "pseudo_labelled": 40}),
        ("stacking", {"learners": [learner], "meta": "nnls", "folds": 3}),
    ]:
        model = trained(HERD.genotypes, columns, method=method, options=options)[1]
        assert r(model.predict(HERD.genotypes).gebv[NEW], HERD.breeding_values[NEW]) > 0.3


@pytest.mark.parametrize("name", METHODS)
def test_shuffled_phenotypes_give_no_accuracy(name):
    herd = simulate_herd(450, 300)
    y = first(np.random.default_rng(2).permutation(herd.phenotypes), 400)
    summary = trained(herd.genotypes, {"y": y}, method=name, options=QUICK.get(name, {}), validation={"folds": 2})[0]
    assert abs(summary["validation"]["correlation"]) < 0.12  # The standard error is 0.05.
    assert any("rank animals" in warning for warning in summary["warnings"])


@pytest.mark.parametrize("name", ["bayes_b", "bayes_r", "auto"])
def test_major_genes_are_found(name):
    herd = simulate_herd(1000, 2500, major=0.6, seed=1)
    columns, calves = {"y": first(herd.phenotypes, 800)}, slice(800, None)
    options = {} if name == "auto" else {"iterations": 600}
    summary, model = trained(herd.genotypes, columns, method=name, options=options)
    ours, gblup = (m.predict(herd.genotypes).gebv[calves] for m in (model, trained(herd.genotypes, columns)[1]))
    assert r(ours, herd.breeding_values[calves]) > r(gblup, herd.breeding_values[calves]) + 0.03
    assert name == "auto" or summary["details"]["converged"]


def test_a_chain_that_is_too_short_says_so():
    summary = trained(HERD.genotypes, {"y": HERD.phenotypes}, method="bayes_b", options={"iterations": 20})[0]
    assert not summary["details"]["converged"]
    assert any("not converged" in warning for warning in summary["warnings"])


@pytest.mark.parametrize("name", ["bayes_r", "random_forest"])
def test_the_seed_settles_the_numbers(name):
    a, b, c = (predictions(METHODS[name](**QUICK[name]), records_of(Y, seed=seed)) for seed in (1, 1, 2))
    assert (a == b).all()
    assert (a != c).any()


def test_the_sampler_finds_the_exact_posterior_mean_of_a_small_problem():
    """Six markers have 64 patterns of effects, so the posterior can be summed outright."""
    Z, y, share, variance = plain_z(CODES)[0][:60, :6], HERD.phenotypes[:60], 0.05, 0.1
    y, odds, means = y + 0.45 * Z[:, 0], [], []
    for pattern in product([0, 1], repeat=6):
        V = variance * (Z * pattern) @ Z.T + np.eye(60)
        odds.append(multivariate_normal(cov=V).pdf(y) * (share / (1 - share)) ** sum(pattern))
        means.append(variance * (Z * pattern).T @ np.linalg.solve(V, y))
    columns = columns_of(reference_of(CODES).z.take(np.arange(60)).on_markers(np.arange(6)), np.ones(60))
    prior, state = (np.array([1 - share, share]), np.array([0, variance]), np.ones(6)), (padded(y), np.zeros(6))
    rng, classes, sums = np.random.default_rng(0), np.zeros(6, int), np.zeros(6)
    for _ in range(40_000):
        _sweep(columns, *prior, 1.0, rng, *state, classes, sums)
    np.testing.assert_allclose(sums / 40_000, np.average(means, weights=odds, axis=0), rtol=0.1, atol=1e-4)
