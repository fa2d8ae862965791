from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import norm

from app.contracts.summaries import Variances
from app.core.methods import descent, large_genes, litter_free
from app.core.methods.auto import Auto
from app.core.methods.gblup import Gblup
from app.core.methods.litter_free import LitterFree
from app.core.methods.stacking import Stacking
from app.core.mixed.outliers import with_outliers_tamed
from app.core.mixed.traits import Traits
from app.core.relationships.relationship import Dense
from app.core.simulation import simulate_herd
from tests.core.herds import codes_of, first, plain_z, r, records_of, reference_of, trained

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
    monkeypatch.setattr(descent, "MAX_SWEEPS", 2)
    (notice,) = Auto(additive_only=False).fit(REFERENCE, records_of(Y)).notices
    assert notice.code == "not_converged"
    assert "member svr" in notice.text


def test_large_genes_is_blup_with_the_posterior_variances_of_the_classes():
    herd = simulate_herd(300, 350, major=0.5, h2=0.6, missing=0.02)
    codes, y = codes_of(herd.genotypes), herd.phenotypes[:250]
    codes = codes[:, abs(plain_z(codes[:250])[1] - 0.5) < 0.45]
    weights = np.random.default_rng(0).uniform(0.1, 3, 250)
    reference = reference_of(codes)
    records = records_of(y, weights=weights, given=Variances(genetic=0.6, residual=0.4))
    Z, p = plain_z(codes)
    scale = np.sum(2 * p * (1 - p))

    def py(variances):
        inverse = np.linalg.inv((Z[:250] * variances) @ Z[:250].T + np.diag(0.4 / weights))
        return inverse @ (y - inverse.sum(axis=0) @ y / inverse.sum())

    scores = Z[:250].T @ py(0.6 / scale)
    null = Z[:250].var(axis=0) * (scores @ scores) / Z[:250].var(axis=0).sum()
    classes = large_genes.SHARES * 0.6 * len(p) / scale
    priors = np.minimum(large_genes.COUNTS / len(p), 0.1)
    odds = norm.pdf(scores[:, None], scale=np.sqrt(null[:, None] + np.outer(null**2, classes)))
    odds *= np.r_[1 - priors.sum(), priors]
    extra = odds @ classes / odds.sum(axis=1)
    excess = extra @ Z[:250].var(axis=0) / 0.6 - large_genes.SHARES[1:] @ large_genes.COUNTS
    variances = 0.6 / scale + extra / (1 + max(excess, 0))
    expected = Z[250:] @ (variances * (Z[:250].T @ py(variances)))
    found = large_genes.LargeGenes().fit(reference, records).predictor(reference.candidates(np.arange(250, 300)))
    assert np.ptp(found - expected) < 1e-2 * expected.std()


def test_one_round_of_reml_finds_litters_nearly_as_full_reml_does():
    herd = simulate_herd(700, 1200, h2=0.3, dominance=0.15, litter=0.2, litter_size=8)
    reference, records = reference_of(codes_of(herd.genotypes)), records_of(herd.phenotypes[:560])
    D = litter_free._dominance(reference, reference.z)[:560, :560]
    full = Traits([records]).fit([reference.among(records.rows), Dense(D), Dense(D * D)])
    young = np.arange(560, 700)
    expected = reference.gram(young, records.rows) @ full.dual(0)
    ours, gblup = (m.fit(reference, records).predictor.of_rows(reference, young) for m in (LitterFree(), Gblup()))
    assert np.std(ours - expected) < 0.4 * np.std(gblup - expected)


@pytest.mark.parametrize("method", [Auto(), Auto(additive_only=False), Stacking()], ids=["auto", "curved", "stacking"])
def test_very_unequal_weights_cost_little_against_gblup(method):
    young, results = REFERENCE.candidates(np.arange(400, 500)), []
    for rng in map(np.random.default_rng, range(4)):
        weights = np.exp(rng.uniform(np.log(0.03), np.log(5), 400))
        y = HERD.breeding_values[:400] + rng.normal(size=400) * np.sqrt(0.5 / weights)
        ours, gblup = (m.fit(REFERENCE, records_of(y, weights=weights)).predictor(young) for m in (method, Gblup()))
        results.append([r(ours, TRUE) - r(gblup, TRUE), ours.std() / gblup.std()])
    gain, spread = np.mean(results, axis=0)
    assert gain > -0.015
    assert spread == pytest.approx(1, abs=0.15)


def test_a_trait_with_one_case_can_be_fitted():
    assert np.isfinite(calves(Auto(), 1.0 * (np.arange(100) == 3))).all()
