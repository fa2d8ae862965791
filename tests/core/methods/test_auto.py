from dataclasses import replace

import numpy as np
import pytest

from app.core.methods import gibbs
from app.core.methods.auto import Auto
from app.core.methods.gblup import Gblup
from app.core.methods.litter_free import LitterFree
from app.core.mixed.outliers import with_outliers_tamed
from app.core.simulation import simulate_herd
from tests.core.herds import codes_of, first, r, records_of, reference_of, trained

HERD = simulate_herd(500, 800, h2=0.5)
REFERENCE, Y, TRUE = reference_of(codes_of(HERD.genotypes)), HERD.phenotypes[:400], HERD.breeding_values[400:]


def calves(method, y):
    return method.fit(REFERENCE, records_of(y)).predictor(REFERENCE.candidates(np.arange(400, 500)))


def test_a_slipped_decimal_mark_ruins_gblup_but_not_auto():
    slipped = np.r_[10 * (6 + Y[0]), 6 + Y[1:]]
    clean = r(calves(Gblup(), Y), TRUE)
    assert r(calves(Gblup(), slipped), TRUE) < clean - 0.1
    assert r(calves(Auto(), slipped), TRUE) > clean - 0.05


@pytest.mark.parametrize("y", [Y, 1.0 * (Y > 1.6)], ids=["normal", "rare disease"])
def test_records_without_outliers_are_left_alone(y):
    records = records_of(y)
    assert with_outliers_tamed(REFERENCE, records) == (records, 0)


def test_outliers_are_judged_by_their_weights():
    weights = np.where(np.arange(400) < 20, 0.01, 1.0)
    noisy = HERD.breeding_values[:400] + (Y - HERD.breeding_values[:400]) / np.sqrt(weights)
    assert with_outliers_tamed(REFERENCE, records_of(noisy))[1] > 0
    assert with_outliers_tamed(REFERENCE, replace(records_of(noisy), weights=weights))[1] == 0


def test_gebvs_are_in_the_traits_units():
    plain, scaled = calves(Auto(), Y), calves(Auto(), 1000 + 50 * Y)
    np.testing.assert_allclose(scaled, 1000 + 50 * plain, atol=0.1 * 50 * plain.std())
    assert plain.std() == pytest.approx(calves(Gblup(), Y).std(), rel=0.15)


def test_litters_and_dominance_are_kept_out_of_breeding_values():
    errors = []
    for seed in range(5):
        herd = simulate_herd(750, 1500, seed=seed, h2=0.3, dominance=0.15, litter=0.2, litter_size=8)
        reference, records = reference_of(codes_of(herd.genotypes)), records_of(herd.phenotypes[:600])
        young, true = reference.candidates(np.arange(600, 750)), herd.breeding_values[600:]
        errors.append(
            [np.var(m.fit(reference, records).predictor(young) - true) for m in (Gblup(), LitterFree(), Auto())]
        )
    gblup, litter_free, auto = np.mean(errors, axis=0)
    assert max(litter_free, auto) < gblup


@pytest.mark.parametrize(("additive_only", "predicts"), [(True, "additive"), (False, "total_genetic")])
def test_auto_says_what_it_predicts(additive_only, predicts):
    columns, options = {"y": first(HERD.phenotypes, 200)}, {"additive_only": additive_only}
    summary, model = trained(HERD.genotypes, columns, method="auto", options=options)
    assert summary["predicts"] == model.predicts == predicts
    assert (model.marker_effects() is not None) == additive_only
    assert ("rkhs" in summary["details"]["weights"]) != additive_only
    assert sum(summary["details"]["weights"].values()) == pytest.approx(1)


def test_with_few_records_auto_has_no_members_and_is_gblup_on_tamed_records():
    y = np.r_[Y[0] + 8, Y[1:40]]
    fit = Auto().fit(REFERENCE, records_of(y))
    tamed, n_outliers = with_outliers_tamed(REFERENCE, records_of(y))
    assert fit.details["weights"] == {"gblup": 1}
    assert fit.details["outliers_tamed"] == n_outliers > 0
    np.testing.assert_allclose(calves(Auto(), y), calves(Gblup(), tamed.y), atol=1e-6)
    assert np.std(calves(Auto(), y) - calves(Gblup(), y)) > 0.02


def test_a_skewed_trait_keeps_its_scale_and_the_gain_from_clipping():
    results = []
    for seed in range(4):
        herd = simulate_herd(1100, 1000, seed=seed, h2=0.4)
        reference, y = reference_of(codes_of(herd.genotypes)), np.exp(0.9 * herd.phenotypes)
        true = np.exp(0.9 * herd.breeding_values + 0.9**2 * 0.6 / 2)[800:]  # A calf's expected record.
        young = reference.candidates(np.arange(800, 1100))
        gebvs = [method.fit(reference, records_of(y[:800])).predictor(young) for method in (Gblup(), Auto())]
        results.append([[np.polyfit(values, true, 1)[0], r(values, true)] for values in gebvs])
    (gblup_slope, gblup_r), (auto_slope, auto_r) = np.mean(results, axis=0)
    assert auto_slope == pytest.approx(gblup_slope, abs=0.1)
    assert auto_r > gblup_r + 0.01


def test_a_member_that_has_not_converged_is_named(monkeypatch):
    monkeypatch.setattr(gibbs, "MIN_AGREEMENT", 1)
    (notice,) = Auto().fit(REFERENCE, records_of(Y)).notices
    assert notice.code == "not_converged"
    assert "member bayes_r" in notice.text


def test_a_trait_with_one_case_can_be_fitted():
    assert np.isfinite(calves(Auto(), 1.0 * (np.arange(100) == 3))).all()
