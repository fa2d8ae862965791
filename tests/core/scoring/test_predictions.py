import numpy as np
import pytest

from app.core.errors import InputError
from app.core.genotypes import packed
from app.core.imputation import large_genes
from app.core.scoring.model import Model
from app.core.simulation import simulate_herd
from app.core.training import plan
from tests.core.herds import QUICK, codes_of, first, plain_z, r, subset, trained, unmapped

HERD = simulate_herd(340, 1500, missing=0.01, h2=0.6)
CALVES = np.arange(300, 340)
REQUESTS = [{"method": name, "options": QUICK.get(name, {})} for name in ("gblup", "rkhs", "random_forest", "stacking")]


@pytest.fixture(scope="module", params=REQUESTS, ids=lambda request: request["method"])
def model(request):
    return trained(subset(HERD.genotypes, slice(300)), {"y": first(HERD.phenotypes[:300], 260)}, **request.param)[1]


@pytest.mark.parametrize("share", [1, 0.5, 0.2])
def test_a_gebv_depends_on_the_animals_own_calls_alone(model, share):
    rng, codes = np.random.default_rng(0), codes_of(HERD.genotypes)
    chip = rng.permutation(1500)[: int(1500 * share)]
    batch = model.predict(subset(HERD.genotypes, CALVES, chip))
    alone = [model.predict(subset(HERD.genotypes, [calf], np.sort(chip))) for calf in CALVES[:3]]
    codes[np.ix_(CALVES[:20], np.setdiff1d(np.arange(1500), chip))] = packed.MISSING
    mixed = model.predict(subset(HERD.genotypes, CALVES, codes=codes))
    for field, tolerance in ("gebv", 1e-4 * batch.gebv.std()), ("reliability", 1e-4), ("coverage", 0):
        expected = getattr(batch, field)
        np.testing.assert_allclose([getattr(one, field)[0] for one in alone], expected[:3], atol=tolerance, rtol=0)
        np.testing.assert_allclose(getattr(mixed, field)[:20], expected[:20], atol=tolerance, rtol=0)
    assert all(("low_coverage" in flags) == (share < 1) for flags in batch.flags)


def test_gebvs_are_deviations_from_the_measured_animals(model):
    gebvs = model.predict(subset(HERD.genotypes, slice(260))).gebv
    assert abs(gebvs.mean()) < 1e-5 * gebvs.std()
    assert model.percentiles(np.array([np.median(gebvs), 1e9])).tolist() == [50, 100]


def test_the_state_holds_only_plain_values(model):
    def plain(value):
        if isinstance(value, dict | list):
            return all(map(plain, value.values() if isinstance(value, dict) else value))
        return value.dtype != object if isinstance(value, np.ndarray) else isinstance(value, int | float | str | None)

    stored = model.state.to_plain()
    assert plain(stored)
    with pytest.raises(InputError, match="newer herdcast"):
        Model.from_state(stored | {"format": stored["format"] + 1})


def test_an_animal_with_too_few_calls_is_rejected_and_the_rest_are_scored(model):
    codes = codes_of(HERD.genotypes)
    codes[301, 50:], codes[302] = packed.MISSING, packed.MISSING
    found = model.predict(subset(HERD.genotypes, CALVES[:4], codes=codes))
    assert np.isnan(found.gebv).tolist() == [False, True, True, False]
    assert all("under 5%" in found.reasons[row] for row in (1, 2))


def test_marker_effects_reproduce_the_gebvs():
    model = trained(HERD.genotypes, {"y": HERD.phenotypes})[1]
    markers, effects = model.marker_effects()
    Z = plain_z(codes_of(HERD.genotypes))[0][:, np.isin(HERD.genotypes.markers.names, markers.names)]
    np.testing.assert_allclose(Z @ effects, model.predict(HERD.genotypes).gebv, atol=1e-4)


@pytest.mark.parametrize("limit", [plan.MAX_GRAM_ANIMALS, 0], ids=["animal space", "marker space"])
def test_reliability_is_the_realised_squared_accuracy_on_both_chips(monkeypatch, limit):
    monkeypatch.setattr(plan, "MAX_GRAM_ANIMALS", limit)
    herd, rng, calves = simulate_herd(700, 1200), np.random.default_rng(0), np.arange(560, 700)
    Z, p = plain_z(codes_of(herd.genotypes)[:560])
    Z, results = plain_z(codes_of(herd.genotypes), p)[0] / np.sqrt(np.sum(2 * p * (1 - p))), []
    for _ in range(12):
        true = Z @ rng.normal(size=1200)
        model = trained(unmapped(subset(herd.genotypes, slice(560))), {"y": true[:560] + rng.normal(size=560)})[1]
        found = [model.predict(subset(herd.genotypes, calves, np.arange(0, 1200, step))) for step in (1, 8)]
        results.append([[one.reliability.mean(), r(one.gebv, true[calves]) ** 2] for one in found])
    (full, realised_full), (cheap, realised_cheap) = np.mean(results, axis=0)
    assert full == pytest.approx(realised_full, abs=0.05)
    assert cheap == pytest.approx(realised_cheap, abs=0.05)
    assert cheap < full - 0.05


def test_without_a_map_large_genes_that_a_chip_lacks_are_imputed_for_each_animal_alone(monkeypatch):
    herd, chip = simulate_herd(600, 20_000, major=0.8, h2=0.6, missing=0.01), np.arange(0, 20_000, 4)
    request = {"method": "bayes_r", "options": QUICK["bayes_r"]}
    model = trained(unmapped(subset(herd.genotypes, slice(480))), {"y": herd.phenotypes[:480]}, **request)[1]
    full, cheap = (model.predict(subset(herd.genotypes, slice(480, None), markers)).gebv for markers in (None, chip))
    alone = [model.predict(subset(herd.genotypes, [calf], chip)).gebv[0] for calf in range(480, 484)]
    np.testing.assert_allclose(alone, cheap[:4], atol=1e-4 * cheap.std(), rtol=0)
    monkeypatch.setattr(large_genes, "MAX_GENES", 0)
    blended = Model(model.state).predict(subset(herd.genotypes, slice(480, None), chip)).gebv
    assert np.std(cheap - full) < 0.9 * np.std(blended - full)
