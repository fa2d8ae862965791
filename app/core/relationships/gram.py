"""Genomic relationships from packed calls.

With S the calls coded −1, 0, 1 (0 where missing), μ their means and E holding μ at the missing calls only,
Z = S − 1μ′ + E. So between two groups of animals

    Z₁Z₂′ = S₁S₂′ − S₁μ1′ − 1μ′S₂′ + μ′μ + E₁W₂′ + W₁E₂′,    W = S − 1μ′ + E / 2:

an integer product, a rank-one centring, and a sparse correction for the missing calls.
"""

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.centred import Centred
from app.core.genotypes.gaps import CHUNK
from app.core.kernels.parallel import in_parallel, kernel, spans
from app.core.relationships import gap_sums
from app.core.relationships.products import add_products, products

FEW = 8  # Up to this many animals are quicker without tables.


def gram(a: Centred, b: Centred | None = None, *, dtype: type = np.float32) -> np.ndarray:
    """Return G between the animals of `a` and those of `b`, or among those of `a`."""
    other = a if b is None else b
    a_offsets, b_offsets = a.gaps.offsets, other.gaps.offsets
    if b is not None and 0 < len(a) <= FEW:
        return ((_few_rows(a, b).T + a_offsets[:, None] + b_offsets) / a.scale).astype(dtype)
    out = gap_sums.by_animal(a, other, dtype)
    mirrored = out if b is None else gap_sums.by_animal(b, a, dtype)

    add_products(a.calls, other.calls, out, mirrored, (a_offsets, b_offsets), a.scale)
    return out


def _few_rows(a: Centred, b: Centred) -> np.ndarray:
    """Return S₂S₁′ + E₂W₁′ + W₂E₁′ in one pass over `b`, without the tables that pay only for many animals."""
    codes = packed.unpack(a.calls, a.n_markers)
    centres = a.centres[: a.n_markers]
    sums = np.zeros((len(b), len(a)))
    missing = codes == packed.MISSING
    weighted = centres * np.where(missing, -centres / 2, codes - (centres + 1))
    starts, places, _ = b.gaps

    def fill(rows: slice) -> None:
        sums[rows] = products(b.calls[rows], a.calls, slice(0, a.calls.shape[2]))
        for k, own in enumerate(map(np.flatnonzero, missing)):
            _add_gaps(b.calls, rows.start, rows.stop, starts, places, weighted[k], own, centres[own], sums[:, k])

    in_parallel(fill, spans(len(b), 512))
    return sums


@kernel
def _add_gaps(
    calls: np.ndarray,
    start: int,
    stop: int,
    starts: np.ndarray,
    places: np.ndarray,
    weighted: np.ndarray,
    own: np.ndarray,
    centres: np.ndarray,
    sums: np.ndarray,
) -> None:
    """sums += Ew + We for one other animal, whose μ∘w is `weighted`, and whose no-calls are `own`, with `centres`."""
    for first in range(0, len(weighted), CHUNK):
        part = weighted[first:]
        row = first // CHUNK * len(calls)
        for i in range(start, stop):
            subtotal = np.float32(0)
            for gap in range(np.uint64(starts[row + i]), np.uint64(starts[row + i + 1])):
                subtotal += part[places[gap]]
            sums[i] += subtotal
    table = (np.array([0.0, -1, 0, 1]) - np.array([1, 1, 0.5, 1]) * centres[:, None]) * centres[:, None]
    words, bits = (own >> 6).astype(np.uint64), (own & 63).astype(np.uint64)
    one = np.uint64(1)
    for i in range(start, stop):
        homozygous, high = calls[i, 0], calls[i, 1]
        correction = 0.0
        for k in range(np.uint64(len(own))):
            correction += table[k, homozygous[words[k]] >> bits[k] & one | (high[words[k]] >> bits[k] & one) << one]
        sums[i] += correction
