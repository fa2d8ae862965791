"""The main job over HTTP, on public data."""

import csv
import gzip

import numpy as np
import pytest

from tests.harness import calls_of, gebvs, genotypes_csv, ok, train, upload

GENOTYPES = {
    "mice": ["mice.bed", "mice.bim", "mice.fam"],
    "pine": ["genotypes.csv.gz"],
    "cattle": ["genotypes.csv.gz"],
}
NO_FILTER = {"min_maf": 0, "min_marker_call_rate": 0, "min_animal_call_rate": 0}


def rrblup_correlation(shared_data, trait):
    with (shared_data / "baselines.csv").open() as file:
        (row,) = [row for row in csv.DictReader(file) if row["trait"] == trait]
    return float(row["rrblup"])


def numpy_correlation(calls, y, folds):
    """GBLUP's mean r over the folds, with each fold's REML heritability from a grid."""
    p = np.nanmean(calls, axis=0) / 2
    Z = np.nan_to_num(calls - 2 * p)
    G = Z @ Z.T / (2 * p @ (1 - p))
    correlations = []
    for test in (folds == fold for fold in np.unique(folds)):
        values, vectors = np.linalg.eigh(G[~test][:, ~test])
        ones = vectors.sum(axis=0)
        records = vectors.T @ y[~test]
        fits = []
        for h2 in np.linspace(0.005, 0.995, 199):
            w = 1 / (h2 * values + 1 - h2)
            residuals = records - ones * (w * ones @ records) / (w @ ones**2)
            deviance = (len(w) - 1) * np.log(w @ residuals**2) - np.log(w).sum() + np.log(w @ ones**2)
            fits.append((deviance, vectors @ (w * residuals)))
        _, weights = min(fits, key=lambda fit: fit[0])
        correlations.append(np.corrcoef(G[test][:, ~test] @ weights, y[test])[0, 1])
    return np.mean(correlations)


def run_job(client, shared_data, name, trait, correlation, records=None):
    files = [("file", (file, (shared_data / name / file).read_bytes())) for file in GENOTYPES[name]]
    data = {
        "genotypes": [ok(client.post("/v1/genotypes", files=files))["id"]],
        "phenotypes": upload(client, "phenotypes", records or (shared_data / name / "phenotypes.csv").read_bytes()),
        "trait": trait,
    }
    model = f"/v1/models/{train(client, data, qc=NO_FILTER, validation={'scheme': 'column', 'column': 'fold'})}"
    assert ok(client.get(model))["validation"]["correlation"] == pytest.approx(correlation, abs=0.003)
    stored = gebvs(client.post(f"{model}/predictions", json={"genotypes": data["genotypes"][0]}))
    assert gebvs(client.post(f"{model}/predictions", files=files)) == stored
    return f"{model}/predictions", stored


def test_pines_are_predicted_as_well_as_by_rrblup(server, shared_data):
    _, stored = run_job(server.client, shared_data, "pine", "height", rrblup_correlation(shared_data, "height"))
    assert len(stored) == 926


def test_cattle_given_as_letters_are_predicted_as_well_as_by_plain_numpy(server, shared_data):
    with gzip.open(shared_data / "cattle" / "genotypes.csv.gz", "rt") as file:
        _, *rows = csv.reader(file)
    counts = {"AA": 0, "AB": 1, "BB": 2}
    calls = {animal: [counts.get(cell, np.nan) for cell in cells] for animal, *cells in rows}
    with (shared_data / "cattle" / "phenotypes.csv").open() as file:
        y = {row["id"]: float(row["Phenotype2"]) for row in csv.DictReader(file)}
    folds = np.arange(len(y)) % 5
    expected = numpy_correlation(np.array([calls[animal] for animal in y]), np.array(list(y.values())), folds)
    assert expected > 0.2  # Far enough from 0 that misread calls could not match it.

    lines = ["id,y,fold", *(f"{animal},{y[animal]},{fold}" for animal, fold in zip(y, folds, strict=True))]
    _, stored = run_job(server.client, shared_data, "cattle", "y", expected, "\n".join(lines).encode())
    assert len(stored) == 500


def test_mice_get_the_same_gebvs_from_plink_and_from_a_shuffled_table(server, shared_data):
    from app.formats.genotypes import read_genotypes

    path, stored = run_job(server.client, shared_data, "mice", "hdl_adj", rrblup_correlation(shared_data, "hdl_adj"))
    mice = read_genotypes([(file, shared_data / "mice" / file) for file in GENOTYPES["mice"]]).genotypes
    order = np.random.default_rng(0).permutation(calls_of(mice).shape[1])
    for rows in (slice(7, 8), slice(None, None, -90)):
        found = gebvs(server.client.post(path, files={"file": ("mice.csv", genotypes_csv(mice, rows, order))}))
        expected = {animal: stored[animal] for animal in mice.animals[rows]}
        assert found == pytest.approx(expected, abs=1e-4 * np.std(list(stored.values())))
