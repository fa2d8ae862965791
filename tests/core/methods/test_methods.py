from itertools import product

import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.stats import multivariate_normal
from sklearn import ensemble, kernel_ridge, linear_model, svm

from app.core.methods.columns import columns_of, padded
from app.core.methods.elastic_net import ElasticNet
from app.core.methods.gblup import Gblup
from app.core.methods.gibbs import _sweep
from app.core.methods.krr import Krr
from app.core.methods.learners import LEARNERS
from app.core.methods.random_forest import RandomForest
from app.core.methods.registry import METHODS
from app.core.methods.rkhs import Rkhs
from app.core.methods.self_training import SelfTraining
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
    reference, records, stack = reference_of(CODES), records_of(Y), Stacking(learners=learners)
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


def test_self_training_moves_the_model_but_counts_only_measured_records():
    herd = simulate_herd(700, 800)
    columns, options = {"y": first(herd.phenotypes, 300)}, {"pseudo_labelled": 400}
    summary, model = trained(herd.genotypes, columns, method="self_training", options=options, validation={})
    base_summary, base = trained(herd.genotypes, columns, method="svr", validation={})
    ours, theirs = model.predict(herd.genotypes), base.predict(herd.genotypes)
    assert np.std(ours.gebv - theirs.gebv) > 0.02 * np.std(theirs.gebv)
    assert summary["details"]["pseudo_labelled"] == 400
    assert summary["validation"]["base"]["correlation"] == pytest.approx(base_summary["validation"]["correlation"])
    assert summary["animals"]["phenotyped"] == 300
    assert summary["heritability"] == pytest.approx(base_summary["heritability"], abs=1e-4)
    np.testing.assert_allclose(ours.reliability, theirs.reliability, atol=1e-4)


def test_self_training_says_when_it_settles_on_no_pseudo_labels():
    fit = SelfTraining(min_gain=0.5).fit(reference_of(CODES), records_of(Y[:150], unrecorded=NEW))
    assert fit.details["pseudo_labelled"] == 0
    assert [point["pseudo_labelled"] for point in fit.details["curve"]] == [0, 60]
    assert [notice.code for notice in fit.notices] == ["base_alone", "few_records"]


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
