import numpy as np
import pytest

from app.core.genotypes import packed
from app.core.genotypes.centred import Centred
from app.core.relationships.structure import distinct_populations
from app.core.simulation import simulate_herd, simulate_programme
from tests.core.herds import codes_of, load, plain_z


def populations_of(codes):
    return distinct_populations(Centred(packed.pack(codes), plain_z(codes)[1]))


def breeds(rng, n, fst=0.08):
    common = rng.uniform(0.1, 0.9, 2000)
    return rng.beta(common * (1 - fst) / fst, (1 - common) * (1 - fst) / fst, (n, 2000))


@pytest.mark.parametrize(
    "matings",
    [
        {(0, 0): 300, (1, 1): 200},
        {(0, 0): 900, (1, 1): 60},
        {(0, 0): 300, (1, 1): 200, (0, 1): 100},
        {(0, 0): 300, (1, 1): 200, (2, 2): 100},
    ],
    ids=["two", "one small", "with crosses", "three"],
)
def test_breeds_and_their_crosses_are_told_apart(matings):
    rng = np.random.default_rng(0)
    frequencies, sizes = breeds(rng, 3), list(matings.values())
    parents = np.repeat(list(matings), sizes, axis=0)
    codes = (rng.random((len(parents), 2, 2000)) < frequencies[parents]).sum(axis=1)
    assert populations_of(codes).tolist() == np.repeat(range(len(sizes)), sizes).tolist()


def test_breeds_are_found_when_backcrosses_fill_the_gap():
    programme = simulate_programme(3000, 700, 2000, two_breeds=True)
    breeds = programme.pedigree.breed[np.isin(programme.pedigree.animals, programme.genotypes.animals)]
    labels = populations_of(codes_of(programme.genotypes))
    assert not set(labels[breeds == "A"]) & set(labels[breeds == "B"])


def test_large_families_are_not_populations():
    rng = np.random.default_rng(0)
    frequencies = rng.uniform(0.1, 0.9, 2000)
    sires = rng.binomial(2, frequencies, (3, 2000))
    half_sibs = rng.binomial(1, np.repeat(sires, 150, axis=0) / 2) + rng.binomial(1, frequencies, (450, 2000))
    assert not populations_of(half_sibs).any()
    assert not populations_of(codes_of(simulate_herd(600, 2000).genotypes)).any()


@pytest.mark.parametrize("name", ["mice", "cattle", "pine"])
def test_each_public_set_is_one_population(shared_data, name):
    codes, rng = codes_of(load(shared_data / name)[0]), np.random.default_rng(0)
    for share in 1, 0.9, 0.8, 0.6, 0.4, 0.2:
        assert not populations_of(codes[rng.random(len(codes)) < share]).any()
