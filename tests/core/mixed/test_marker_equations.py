"""Each way to fit one term to many records, against REML by a full eigendecomposition."""

import numpy as np
import pytest
from scipy import optimize

from app.core.mixed import marker_equations
from app.core.mixed.animal_model import animal_model
from app.core.mixed.cholesky import factorise, forward
from app.core.mixed.reliability import prepare_reliability
from app.core.phenotypes.records import Effect, Records
from app.core.relationships import relationship
from app.core.simulation import simulate_herd
from tests.core.herds import codes_of, plain_z, reference_of

N_ANIMALS, N_MARKERS, N_PENS = 2400, 300, 70
NO_G = np.arange(0)


@pytest.fixture(scope="module", params=["equal", "weighted"])
def trial(request):
    herd = simulate_herd(N_ANIMALS, N_MARKERS, missing=0.01)
    rng = np.random.default_rng(0)
    pens = rng.integers(N_PENS, size=N_ANIMALS)
    weights = np.ones(N_ANIMALS) if request.param == "equal" else rng.uniform(0.3, 3, N_ANIMALS)
    y = herd.breeding_values + rng.normal(size=N_ANIMALS) / np.sqrt(weights) + rng.normal(size=N_PENS)[pens]
    records = Records(np.arange(N_ANIMALS), y, weights, (Effect.of_classes("pen", "fixed", pens),))
    codes = codes_of(herd.genotypes)
    Z, p = plain_z(codes)
    scale = np.sum(2 * p * (1 - p))
    roots = np.sqrt(weights)[:, None]
    basis = np.linalg.qr(roots * np.eye(N_PENS)[pens]).Q
    both = roots * np.column_stack([y, Z / np.sqrt(scale)])
    both -= basis @ (basis.T @ both)
    return codes, records, both[:, 0], both[:, 1:]


def exact_heritability(y, W):
    U, roots, _ = np.linalg.svd(W, full_matrices=False)
    along = (U.T @ y) ** 2
    freedom = N_ANIMALS - N_PENS

    def deviance(h):
        spread = h * roots**2 + 1 - h
        squares = np.sum(along / spread) + (y @ y - along.sum()) / (1 - h)
        return np.log(spread).sum() + (freedom - N_MARKERS) * np.log(1 - h) + freedom * np.log(squares)

    return optimize.minimize_scalar(deviance, bounds=(0.01, 0.99)).x


@pytest.mark.parametrize("way", ["among markers", "by passes over the calls", "with G"])
def test_reml_is_within_its_probes_error_and_solves_its_equations(trial, monkeypatch, way):
    codes, records, y, W = trial
    if way == "by passes over the calls":
        monkeypatch.setattr(marker_equations, "MAX_MARKERS", 0)
    reference = reference_of(codes, None if way == "with G" else NO_G)
    model = animal_model(reference, records)
    h = model.heritability
    assert model.solution.converged
    assert abs(h - exact_heritability(y, W)) < 0.6 * model.heritability_se
    expected = np.linalg.solve(W.T @ W + (1 - h) / h * np.eye(N_MARKERS), W.T @ y)
    found = reference.z.transposed_times(model.solution.dual(0)) / np.sqrt(reference.z.scale)
    np.testing.assert_allclose(found, expected, atol=2e-3 * expected.std())


def test_reml_and_reliabilities_share_one_cross_product(trial, monkeypatch):
    codes, records, _, _ = trial
    made = []
    cross_product = relationship.cross_product
    monkeypatch.setattr(relationship, "cross_product", lambda *given: made.append(1) or cross_product(*given))
    reference = reference_of(codes, NO_G)
    animal_model(reference, records)
    assert len(made) == 1
    prepare_reliability(reference, records)
    assert len(made) == 1


def test_a_factor_of_several_panels_whitens_and_a_bad_matrix_is_refused():
    X = np.random.default_rng(0).normal(size=(900, 50))
    V = X @ X.T
    whitened = forward(factorise(V, np.ones(900)), np.eye(900))
    np.testing.assert_allclose(whitened @ whitened.T, np.linalg.inv(V + np.eye(900)), atol=1e-9)
    with pytest.raises(np.linalg.LinAlgError):
        factorise(V, np.where(np.arange(900) == 300, -1e3, 1))
