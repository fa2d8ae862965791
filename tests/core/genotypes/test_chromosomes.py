from dataclasses import replace

import numpy as np
import pytest

from app.core.genotypes import packed
from app.core.genotypes.chromosomes import marker_kinds
from app.core.genotypes.filters import Thresholds, select
from app.core.genotypes.joining import join
from app.core.genotypes.quality import quality_report
from app.core.genotypes.sets import Genotypes, Markers

N_MARKERS, N_X, N_SIRES = 3000, 300, 10
ON_X = np.arange(N_MARKERS) >= N_MARKERS - N_X


def herd_with_sons(x_name, n_autosomes=18, n_cows=200):
    """Ten sires, a son of each, and cows. A male's one X, from his dam, is called as homozygous."""
    rng = np.random.default_rng(0)
    alleles = rng.random((2 * N_SIRES + n_cows, 2, N_MARKERS)) < 0.5
    alleles[N_SIRES : 2 * N_SIRES, 1] = alleles[:N_SIRES, 0]
    alleles[: 2 * N_SIRES, 1, ON_X] = alleles[: 2 * N_SIRES, 0, ON_X]
    animals = np.arange(len(alleles)).astype(str)
    parents = np.full((len(animals), 2), "", animals.dtype)
    parents[N_SIRES : 2 * N_SIRES, 0] = animals[:N_SIRES]
    autosomes = (1 + np.arange(N_MARKERS) * n_autosomes // (N_MARKERS - N_X)).astype(str)
    markers = Markers(np.arange(N_MARKERS).astype(str), chromosomes=np.where(ON_X, x_name, autosomes))
    return Genotypes(animals, markers, packed.pack(alleles.sum(axis=1)), parents)


@pytest.mark.parametrize(
    ("x_name", "n_autosomes"),
    [("X", 18), ("chrx", 29), ("Chr_X", 29), ("BTAX", 29), ("23", 18), ("19", 18), ("30", 29), ("NC_037357.1", 29)],
)
def test_x_in_any_spelling_disowns_no_son_and_makes_no_male_an_outlier(x_name, n_autosomes):
    herd = herd_with_sons(x_name, n_autosomes)
    assert (marker_kinds(herd).on_x == ON_X).all()
    assert (marker_kinds(herd).autosomal == ~ON_X).all()
    assert not any(animal["flags"] for animal in quality_report(herd)["animals"])


def test_a_wrong_sire_still_conflicts():
    herd = herd_with_sons("X")
    herd.parents[N_SIRES, 0] = "5"
    assert [conflict["animal_id"] for conflict in quality_report(herd)["parent_conflicts"]] == [str(N_SIRES)]


@pytest.mark.parametrize("name", ["Y", "chrY", "MT", "chrM", "XY"])
def test_y_and_mitochondria_are_neither_x_nor_autosomes(name):
    herd = herd_with_sons("X")
    chromosomes = np.where(np.arange(N_MARKERS) < 5, name, herd.markers.chromosomes)
    kinds = marker_kinds(replace(herd, markers=replace(herd.markers, chromosomes=chromosomes)))
    assert not kinds.autosomal[:5].any()
    assert not kinds.on_x[:5].any()


def test_hardy_weinberg_spares_x():
    herd = herd_with_sons("X", n_cows=5)
    selection = select(join([herd]), Thresholds(min_hwe_p=1e-3))
    assert ON_X[selection.markers].sum() == N_X
