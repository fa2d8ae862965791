"""Accuracy on the public mice and pine, against the peers' stored results."""

import csv

import numpy as np
import pytest

from tests.core.herds import NO_QC, load, r, subset, trained


def test_gblup_matches_rrblup_on_the_given_folds(shared_data):
    sets = {name: load(shared_data / name) for name in ("pine", "mice")}
    for row in csv.DictReader((shared_data / "baselines.csv").read_text().splitlines()):
        genotypes, table = sets[row["set"]]
        columns = {"y": table.numbers(row["trait"]), "fold": table.labels("fold")}
        summary = trained(
            genotypes, columns, table.animals, qc=NO_QC, validation={"scheme": "column", "column": "fold"}
        )[0]
        assert summary["validation"]["correlation"] == pytest.approx(float(row["rrblup"]), abs=0.003)


@pytest.mark.parametrize("method", ["gblup", "auto"])
def test_a_fifth_of_the_mice_markers_gives_nearly_the_full_chips_gebvs(shared_data, method):
    genotypes, table = load(shared_data / "mice")
    rng = np.random.default_rng(0)
    outside, inside = (np.sort(rows) for rows in np.split(rng.permutation(1814), [300]))
    model = trained(subset(genotypes, inside), {"y": table.numbers("hdl_adj")}, table.animals, method=method)[1]
    full, cheap = (
        model.predict(subset(genotypes, outside, chip)).gebv for chip in (None, rng.permutation(10346)[:2069])
    )
    assert r(full, cheap) >= 0.975
    assert 0.95 <= np.polyfit(cheap, full, 1)[0] <= 1.05
