import numpy as np

from app.core.genotypes import duplicates, packed
from app.core.simulation import simulate_herd
from tests.core.herds import codes_of


def test_sorting_finds_every_second_sample_among_many_relatives():
    rng, codes = np.random.default_rng(0), codes_of(simulate_herd(12_000, 1000, missing=0.01).genotypes)
    originals, copies = rng.permutation(12_000)[:400].reshape(2, 200)
    codes[copies] = np.where(rng.random((200, 1000)) < 0.04, rng.integers(3, size=(200, 1000)), codes[originals])
    codes[copies[0], rng.random(1000) < 0.5] = packed.MISSING
    found = {pair[:2] for pair in duplicates.duplicate_pairs(packed.pack(codes), 1000, np.arange(12_000))}
    assert found == {(min(pair), max(pair)) for pair in zip(originals, copies, strict=True)}
