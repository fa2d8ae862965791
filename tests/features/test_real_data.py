"""The main job over HTTP, on public data."""

import csv

import numpy as np
import pytest

from tests.harness import calls_of, gebvs, genotypes_csv, ok, train, upload

GENOTYPES = {
    "mice": ["mice.bed", "mice.bim", "mice.fam"],
    "pine": ["genotypes.csv.gz"],
    "cattle": ["genotypes.csv.gz"],
}
NO_FILTER = {"min_maf": 0, "min_marker_call_rate": 0, "min_animal_call_rate": 0}


def run_job(client, shared_data, name, trait):
    files = [("file", (file, (shared_data / name / file).read_bytes())) for file in GENOTYPES[name]]
    data = {
        "genotypes": [ok(client.post("/v1/genotypes", files=files))["id"]],
        "phenotypes": upload(client, "phenotypes", (shared_data / name / "phenotypes.csv").read_bytes()),
        "trait": trait,
    }
    folds = {"scheme": "kfold"} if name == "cattle" else {"scheme": "column", "column": "fold"}
    model = f"/v1/models/{train(client, data, qc=NO_FILTER, validation=folds)}"
    with (shared_data / "baselines.csv").open() as file:
        for baseline in (float(row["rrblup"]) for row in csv.DictReader(file) if row["trait"] == trait):
            assert ok(client.get(model))["validation"]["correlation"] == pytest.approx(baseline, abs=0.003)
    stored = gebvs(client.post(f"{model}/predictions", json={"genotypes": data["genotypes"][0]}))
    assert gebvs(client.post(f"{model}/predictions", files=files)) == stored
    return f"{model}/predictions", stored


@pytest.mark.parametrize(("name", "trait", "n_animals"), [("pine", "height", 926), ("cattle", "Phenotype1", 500)])
def test_the_job_runs_on_tables(server, shared_data, name, trait, n_animals):
    _, stored = run_job(server.client, shared_data, name, trait)
    assert len(stored) == n_animals


def test_mice_get_the_same_gebvs_from_plink_and_from_a_shuffled_table(server, shared_data):
    from app.formats.genotypes import read_genotypes

    path, stored = run_job(server.client, shared_data, "mice", "hdl_adj")
    mice = read_genotypes([(file, shared_data / "mice" / file) for file in GENOTYPES["mice"]]).genotypes
    order = np.random.default_rng(0).permutation(calls_of(mice).shape[1])
    for rows in (slice(7, 8), slice(None, None, -90)):
        found = gebvs(server.client.post(path, files={"file": ("mice.csv", genotypes_csv(mice, rows, order))}))
        expected = {animal: stored[animal] for animal in mice.animals[rows]}
        assert found == pytest.approx(expected, abs=1e-4 * np.std(list(stored.values())))
