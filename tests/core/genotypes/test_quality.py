from dataclasses import replace
from itertools import combinations

import numpy as np
import pytest

from app.core.genotypes import packed
from app.core.genotypes.duplicates import MAX_PARTNERS, duplicate_pairs
from app.core.genotypes.quality import quality_report
from app.core.simulation import simulate_herd
from tests.formats.writers import Sample, calls_of


def test_call_rate_and_heterozygosity():
    sample = Sample(["a", "b", "c"], list("wxyz"), ["AG"] * 4, np.array([[0, 1, 1, 2], [1, 3, 3, 0], [3, 3, 3, 3]]))
    assert quality_report(sample.genotypes())["animals"] == [
        {"animal_id": "a", "call_rate": 1.0, "heterozygosity": 0.5, "flags": []},
        {"animal_id": "b", "call_rate": 0.5, "heterozygosity": 0.5, "flags": ["low_call_rate"]},
        {"animal_id": "c", "call_rate": 0.0, "heterozygosity": None, "flags": ["low_call_rate"]},
    ]


def test_a_mixed_sample_stands_out():
    sample = Sample.random(50, 1000, missing=0)
    sample.calls[0] = np.where(sample.calls[1] == sample.calls[2], sample.calls[1], 1)
    flags = [animal["flags"] for animal in quality_report(sample.genotypes())["animals"]]
    assert flags == [["unusual_heterozygosity"]] + [[]] * 49


@pytest.mark.parametrize("n_markers", [130, 3000])
def test_duplicates_are_those_that_comparing_all_pairs_finds(n_markers):
    rng, calls = np.random.default_rng(0), calls_of(simulate_herd(600, n_markers, missing=0.02).genotypes)
    for k, (errors, gaps) in enumerate([(0, 0), (0.02, 0.4), (0.08, 0), (0.13, 0.1), (0.25, 0)]):
        copy = np.where(rng.random(n_markers) < errors, rng.integers(3, size=n_markers), calls[k])
        calls[599 - 30 * k] = np.where(rng.random(n_markers) < gaps, 3, copy)
    rows = np.delete(np.arange(600), 2)
    both = (calls < 3).astype(float) @ (calls < 3).T
    concordance = sum((calls == call).astype(float) @ (calls == call).T for call in range(3)) / both
    expected = {(a, b): concordance[a, b] for a, b in combinations(rows, 2) if concordance[a, b] > 0.9}
    found = {(a, b): share for a, b, share in duplicate_pairs(packed.pack(calls), n_markers, rows)}
    assert len(expected) >= 2
    assert found == pytest.approx(expected)


def test_many_clones_stay_connected_without_every_pair():
    calls = packed.pack(np.tile(Sample.random(1, 300).calls, (700, 1)))
    pairs = {(a, b) for a, b, _ in duplicate_pairs(calls, 300, np.arange(700))}
    assert len(pairs) <= 700 * MAX_PARTNERS
    assert all((row, row + 1) in pairs for row in range(699))


def test_only_a_wrong_parent_conflicts():
    herd = simulate_herd(100, 2000, missing=0.02).genotypes
    parents, calls = herd.parents.copy(), calls_of(herd).astype(int)
    parents[99, 0] = herd.animals[3]
    report = quality_report(replace(herd, parents=parents))
    both = (calls[99] < 3) & (calls[3] < 3)
    rate = (abs(calls[99] - calls[3]) == 2)[both].mean()
    assert report["parent_conflicts"] == [{"animal_id": herd.animals[99], "parent_id": herd.animals[3], "rate": rate}]
    assert "parent_conflict" in report["animals"][99]["flags"]
