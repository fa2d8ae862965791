"""Accuracy on the public mice and pine, against the peers' stored results."""

import csv
from functools import cache
from itertools import product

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


@cache
def on_fifths_of_the_mice_markers(shared_data, method):
    """Return r and the slope of the full chip's GEBVs for five random chips."""
    genotypes, table = load(shared_data / "mice")
    rng = np.random.default_rng(0)
    outside, inside = (np.sort(rows) for rows in np.split(rng.permutation(1814), [300]))
    model = trained(subset(genotypes, inside), {"y": table.numbers("hdl_adj")}, table.animals, method=method)[1]
    chips = [None, *(rng.permutation(10346)[:2069] for _ in range(5))]
    full, *cheap = (model.predict(subset(genotypes, outside, chip)).gebv for chip in chips)
    return [(r(full, gebvs), np.polyfit(gebvs, full, 1)[0]) for gebvs in cheap]


@pytest.mark.parametrize(("method", "chip"), list(product(["gblup", "auto"], range(5))))
def test_a_fifth_of_the_mice_markers_gives_nearly_the_full_chips_gebvs(shared_data, method, chip):
    """Chip 0 lacks all 38 markers around the trait's largest gene."""
    correlation, slope = on_fifths_of_the_mice_markers(shared_data, method)[chip]
    assert correlation >= 0.975
    assert 0.95 <= slope <= 1.05
