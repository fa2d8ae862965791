import numpy as np
import pytest

from app.core.methods import descent, features, low_rank, tuning
from app.core.methods.features import Features
from app.core.methods.krr import Krr
from app.core.methods.low_rank import LowRankKernel
from app.core.methods.rkhs import Rkhs
from app.core.methods.svr import Svr
from app.core.relationships import reference as references
from app.core.simulation import simulate_herd
from app.core.training import plan
from tests.core.herds import codes_of, first, r, records_of, reference_of, trained

HERD = simulate_herd(750, 900, missing=0.02, h2=0.5)
CODES, ROWS, YOUNG = codes_of(HERD.genotypes), np.arange(600), np.arange(600, 750)
RECORDS = records_of(50 + 7 * HERD.phenotypes[:600], weights=np.random.default_rng(0).uniform(0.3, 2, 600))
WITH_G, WITHOUT_G = reference_of(CODES), reference_of(CODES, covered=ROWS[:0])


@pytest.fixture(autouse=True)
def small_limits(monkeypatch):
    monkeypatch.setattr(features, "ALWAYS_EXACT", 200)
    monkeypatch.setattr(tuning, "MAX_TUNING_ANIMALS", 200)
    monkeypatch.setattr(low_rank, "N_LANDMARKS", 120)
    monkeypatch.setattr(low_rank, "RANK", 30)


@pytest.mark.parametrize(
    "method",
    [Svr(gamma=1, C=1, epsilon=0.1), Svr(gamma=0, C=0.3, epsilon=0.1), Krr(gamma=0.25, alpha=0.3), Rkhs(gammas=[0, 1])],
    ids=["svr", "linear svr", "krr", "rkhs"],
)
def test_few_landmarks_keep_the_accuracy_and_all_give_the_exact_predictions(monkeypatch, method):
    exact = method.fit(WITH_G, RECORDS).predictor.of_rows(WITH_G, YOUNG)
    fit = method.fit(WITHOUT_G, RECORDS)
    assert len(fit.predictor.rows) <= 120
    assert not fit.notices
    true = HERD.breeding_values[YOUNG]
    assert r(fit.predictor.of_rows(WITHOUT_G, YOUNG), true) > r(exact, true) - 0.005
    monkeypatch.setattr(low_rank, "N_LANDMARKS", 600)
    monkeypatch.setattr(low_rank, "RANK", 600)
    found = method.fit(WITHOUT_G, RECORDS).predictor.of_rows(WITHOUT_G, YOUNG)
    assert np.sqrt(np.mean((found - exact) ** 2)) < 0.08 * exact.std()


def test_descent_solves_the_low_rank_system():
    K = LowRankKernel(Features(WITHOUT_G, ROWS, "markers"), 1.0)
    y, ridge = HERD.phenotypes[:600], 0.5 / RECORDS.weights
    bordered = np.block([[K.times(np.eye(600)) + np.diag(ridge), np.ones((600, 1))], [np.ones(600), 0]])
    solution = np.linalg.solve(bordered, np.r_[y, 0])
    expected = K.predictor(solution[-1], solution[:-1]).of_rows(WITHOUT_G, YOUNG)
    found, converged = K.solve(y, ridge=ridge, l1=0.0, bounds=np.full(600, np.inf))
    assert converged
    np.testing.assert_allclose(found.of_rows(WITHOUT_G, YOUNG), expected, atol=0.01)


def test_low_rank_descent_that_stops_at_its_limit_says_so(monkeypatch):
    monkeypatch.setattr(descent, "MAX_SWEEPS", 1)
    assert [notice.code for notice in Krr(gamma=1, alpha=1).fit(WITHOUT_G, RECORDS).notices] == ["not_converged"]


@pytest.mark.parametrize(
    ("method", "options"), [("stacking", {}), ("self_training", {}), ("auto", {"additive_only": False})]
)
def test_past_the_limit_of_g_kernel_methods_train_without_it(monkeypatch, method, options):
    sizes, gram = [], references.gram
    monkeypatch.setattr(plan, "MAX_GRAM_ANIMALS", 300)
    monkeypatch.setattr(references, "gram", lambda a, b=None: sizes.append(min(len(a), len(b or a))) or gram(a, b))
    model = trained(HERD.genotypes, {"y": first(HERD.phenotypes, 600)}, method=method, options=options)[1]
    assert max(sizes) < 400
    assert r(model.predict(HERD.genotypes).gebv[YOUNG], HERD.breeding_values[YOUNG]) > 0.5
