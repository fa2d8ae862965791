"""The REML core against rrBLUP, and against the textbook formulas maximised by a general optimiser."""

import csv
from pathlib import Path

import numpy as np
import pytest
from scipy import linalg, optimize

from app.core.genotypes import packed
from app.core.genotypes.sets import Genotypes, Markers
from app.core.mixed import average_information, reliability, spectral
from app.core.mixed.animal_model import animal_model
from app.core.mixed.multi_trait import multi_trait
from app.core.phenotypes.records import Effect, Records
from app.core.simulation import simulate_herd
from tests.core.herds import NO_QC, codes_of, plain_g, r, records_of, reference_of, trained


def projector(V, X):
    inverse = np.linalg.inv(V)
    return inverse - inverse @ X @ np.linalg.solve(X.T @ inverse @ X, X.T @ inverse)


def textbook_reml(y, X, covariance, start):
    contrasts = linalg.null_space(X.T)

    def deviance(parameters):
        V = contrasts.T @ covariance(parameters) @ contrasts
        return np.linalg.slogdet(V)[1] + y @ contrasts @ np.linalg.solve(V, contrasts.T @ y)

    return optimize.minimize(deviance, start, method="BFGS")


def test_gblup_with_effects_agrees_with_rrblup():
    rows = list(csv.DictReader((Path(__file__).parent / "rrblup_reference.csv").read_text().splitlines()))
    column = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    codes = np.array([list(calls) for calls in column["calls"]], int)
    genotypes = Genotypes(np.arange(150).astype(str), Markers(np.arange(120).astype(str)), packed.pack(codes))
    columns = {name: column[name] for name in ("y", "pen", "age")}
    summary, model = trained(genotypes, columns, fixed=["pen"], covariates=["age"], qc=NO_QC)
    assert summary["variances"]["genetic"] == pytest.approx(float(column["genetic"][0]), rel=1e-3)
    assert summary["variances"]["residual"] == pytest.approx(float(column["residual"][0]), rel=1e-3)
    np.testing.assert_allclose(model.predict(genotypes).gebv, column["gebv"].astype(float), atol=1e-3)
    estimates = [effect["estimate"] for effect in summary["effects"]]
    np.testing.assert_allclose(estimates, [0, *column["effect"][1:7].astype(float)], atol=1e-3)


@pytest.fixture(scope="module")
def trial():
    """100 of 120 animals with up to four weighted records each, a fixed season and a random pen."""
    herd, rng = simulate_herd(120, 500, h2=0.9), np.random.default_rng(1)
    rows = np.repeat(np.arange(100), rng.integers(1, 5, 100))
    weights, seasons, pens = (
        rng.uniform(0.5, 3, len(rows)),
        rng.integers(4, size=len(rows)),
        rng.integers(20, size=len(rows)),
    )
    y = herd.breeding_values[rows] + 0.8 * rng.normal(size=100)[rows] + seasons + rng.normal(size=20)[pens]
    y += rng.normal(size=len(rows)) / np.sqrt(weights)
    effects = (Effect.of_classes("season", "fixed", seasons), Effect.of_classes("pen", "random", pens))
    G = plain_g(codes_of(herd.genotypes))
    matrices = np.array([G[rows][:, rows], pens[:, None] == pens, rows[:, None] == rows, np.diag(1 / weights)])
    return codes_of(herd.genotypes), Records(rows, y, weights, effects), G, np.eye(4)[seasons], matrices


def test_random_effects_weights_and_repeats_agree_with_the_textbook(trial):
    codes, records, G, X, matrices = trial
    best = textbook_reml(records.y, X, lambda logs: np.tensordot(np.exp(logs), matrices, 1), np.zeros(4))
    model = animal_model(reference_of(codes), records)
    np.testing.assert_allclose(model.variances, np.exp(best.x), rtol=0.01)
    Py = projector(np.tensordot(np.exp(best.x), matrices, 1), X) @ records.y
    np.testing.assert_allclose(
        G[:, :100] @ model.solution.dual(0), np.exp(best.x[0]) * G[:, records.rows] @ Py, atol=5e-3
    )


@pytest.mark.parametrize("covered", [None, np.empty(0, int)], ids=["animal space", "marker space"])
def test_reliability_is_one_minus_pev_over_the_genetic_variance(trial, covered):
    codes, records, G, X, matrices = trial
    reference, records = reference_of(codes, covered), records.take(np.arange(len(records)))
    variances = animal_model(reference, records).variances
    P, covariances = projector(np.tensordot(variances, matrices, 1), X), G[:, records.rows]
    expected = variances[0] * np.diag(covariances @ P @ covariances.T) / np.diag(G)
    found = reliability.prepare_reliability(reference, records)[0](reference.candidates(np.arange(120)))
    np.testing.assert_allclose(found, expected, atol=1e-4)


def test_multi_trait_gblup_agrees_with_the_textbook():
    herd, rng = simulate_herd(130, 500, h2=0.5), np.random.default_rng(3)
    codes, other = codes_of(herd.genotypes), simulate_herd(130, 500, h2=0.5, n_genes=300)
    helper = Records(
        np.arange(20, 130), (herd.phenotypes + other.phenotypes + rng.normal(size=130) / 2)[20:], np.ones(110)
    )
    records, reference = records_of(herd.phenotypes[:90], helpers={"cheap": helper}), reference_of(codes)
    fit, G = multi_trait(reference, records), plain_g(codes)
    rows, traits = np.r_[records.rows, helper.rows], np.repeat([0, 1], [90, 110])
    y = np.r_[records.y, helper.y]

    def matrices(x):
        return [R @ R.T for R in (np.array([[x[0], 0], x[1:3]]), np.array([[x[3], 0], x[4:]]))]

    def covariance(x):
        genetic, residual = (matrix[traits][:, traits] for matrix in matrices(x))
        return genetic * G[rows][:, rows] + residual * (rows[:, None] == rows)

    best = textbook_reml(y, np.eye(2)[traits], covariance, [0.7, 0, 0.7] * 2).x
    np.testing.assert_allclose(fit.solution.variances, matrices(best), atol=0.01)
    P, genetic = projector(covariance(best), np.eye(2)[traits]), matrices(best)[0]
    covariances = G[:, rows] * genetic[0, traits]
    np.testing.assert_allclose(G @ fit.solution.dual(0), covariances @ P @ y, atol=0.01)
    found = reliability.prepare_reliability(reference, records)[0](reference.candidates(np.arange(130)))
    np.testing.assert_allclose(found, np.diag(covariances @ P @ covariances.T) / np.diag(G) / genetic[0, 0], atol=0.01)


@pytest.mark.parametrize("kind", ["fixed", "random"])
@pytest.mark.parametrize("covered", [None, np.empty(0, int)], ids=["G as a matrix", "marker space"])
def test_the_paths_for_large_data_agree_with_the_exact_one(monkeypatch, kind, covered):
    herd, rng = simulate_herd(700, 1500, missing=0.01), np.random.default_rng(0)
    codes, pens, weights = codes_of(herd.genotypes), rng.integers(30, size=700), rng.uniform(0.5, 2, 700)
    y, effects = herd.phenotypes + rng.normal(size=30)[pens] / 2, (Effect.of_classes("pen", kind, pens),)
    exact = animal_model(reference_of(codes), records_of(y, weights=weights, effects=effects))
    monkeypatch.setattr(spectral, "EXACT_SIZE", 0)
    monkeypatch.setattr(average_information, "EXACT_SIZE", 0)
    large = animal_model(reference_of(codes, covered), records_of(y, weights=weights, effects=effects))
    assert abs(large.heritability - exact.heritability) < exact.heritability_se / 2
    assert large.heritability_se == pytest.approx(exact.heritability_se, rel=0.15)
    assert r(*(plain_g(codes) @ model.solution.dual(0) for model in (exact, large))) > 0.9995


def test_reliabilities_from_a_sample_of_the_markers_are_near_the_exact_ones():
    herd = simulate_herd(1500, 4 * reliability.N_MARKERS)
    codes, calves = codes_of(herd.genotypes), np.arange(1300, 1500)
    exact, approximate = (
        reliability.prepare_reliability(reference, records_of(herd.phenotypes[:1300]))[0](reference.candidates(calves))
        for reference in (reference_of(codes), reference_of(codes, np.empty(0, int)))
    )
    assert approximate.mean() == pytest.approx(exact.mean(), abs=0.02)
    assert r(exact, approximate) > 0.8


def test_the_heritability_standard_error_matches_the_spread_over_replicates():
    codes, rng = codes_of(simulate_herd(300, 1000).genotypes), np.random.default_rng(0)
    reference, root = reference_of(codes), np.linalg.cholesky(0.4 * plain_g(codes) + 0.6 * np.eye(300))
    models = [animal_model(reference, records_of(root @ rng.normal(size=300))) for _ in range(60)]
    estimates = np.array([model.heritability for model in models])
    assert estimates.mean() == pytest.approx(0.4, abs=0.04)
    assert np.mean([model.heritability_se for model in models]) == pytest.approx(estimates.std(), rel=0.25)
