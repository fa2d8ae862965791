"""Genomic relationships from packed calls, by AND and popcount.

With S the calls coded −1, 0, 1 (0 where missing), μ their means and E holding μ at the missing calls only,
Z = S − 1μ′ + E. So between two groups of animals

    Z₁Z₂′ = S₁S₂′ − S₁μ1′ − 1μ′S₂′ + μ′μ + E₁W₂′ + W₁E₂′,    W = S − 1μ′ + E / 2:

an integer product, a rank-one centring, and a sparse correction that makes missing calls exact.
"""

from typing import Any

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.centred import Centred
from app.core.genotypes.decoding import decode
from app.core.genotypes.gaps import CHUNK
from app.core.kernels.parallel import aligned_zeros, in_parallel, inlined, kernel, spans
from app.core.kernels.simd import LANES, load, popcount, splat, store, total

TILE = 256  # Animals a side of one thread's piece of work.
COLUMNS = 32  # Animals that stay in the second-level cache, with WORDS words of each.
WORDS = 352
FEW = 8  # Up to this many animals are quicker without tables.


def gram(a: Centred, b: Centred | None = None, *, dtype: type = np.float32) -> np.ndarray:
    """Return G between the animals of `a` and those of `b`, or among those of `a`."""
    other = a if b is None else b
    a_offsets, b_offsets = a.gaps.offsets, other.gaps.offsets
    if b is not None and 0 < len(a) <= FEW:
        return ((_few_rows(a, b).T + a_offsets[:, None] + b_offsets) / a.scale).astype(dtype)
    out = _missing_correction(a, other, dtype)
    mirrored = out if b is None else _missing_correction(b, a, dtype)

    def fill(tile: tuple[slice, slice]) -> None:
        rows, columns = tile
        sums = a_offsets[rows, None] + b_offsets[columns] + out[rows, columns] + mirrored[columns, rows].T
        _add_products(a.calls[rows], other.calls[columns], sums)
        out[rows, columns] = sums / a.scale
        if b is None:
            out[columns, rows] = out[rows, columns].T

    tiles = [(r, c) for r in spans(len(a), TILE) for c in spans(len(other), TILE)]
    in_parallel(fill, [(r, c) for r, c in tiles if b is not None or c.start <= r.start])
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
        _add_products(b.calls[rows], a.calls, sums[rows])
        for k, own in enumerate(map(np.flatnonzero, missing)):
            _add_gaps(b.calls, rows.start, rows.stop, starts, places, weighted[k], own, centres[own], sums[:, k])

    in_parallel(fill, spans(len(b), 2 * TILE))
    return sums


def _missing_correction(a: Centred, b: Centred, dtype: type) -> np.ndarray:
    """Return E₁W₂′."""
    centres = a.centres
    starts, gaps, _ = a.gaps
    out: np.ndarray = np.zeros((len(a), len(b)), dtype)
    if not len(gaps):
        return out

    def correct(animals: slice) -> None:
        by_marker = packed.transpose(b.calls[animals], b.n_markers).view(np.uint16)
        table = aligned_zeros((CHUNK, 64), np.float32)
        for lanes in spans(animals.stop - animals.start, 64):
            sums = aligned_zeros((len(a), 64), np.float32)
            _sum_gaps(by_marker, lanes.start // LANES, centres, starts, gaps, table, sums)
            out[:, animals][:, lanes] = sums[:, : lanes.stop - lanes.start]

    in_parallel(correct, spans(len(b), 512))
    return out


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
        part, row = weighted[first:], first // CHUNK * len(calls)
        for i in range(start, stop):
            subtotal = np.float32(0)
            for gap in range(np.uint64(starts[row + i]), np.uint64(starts[row + i + 1])):
                subtotal += part[places[gap]]
            sums[i] += subtotal
    table = (np.array([0.0, -1, 0, 1]) - np.array([1, 1, 0.5, 1]) * centres[:, None]) * centres[:, None]
    words, bits, one = (own >> 6).astype(np.uint64), (own & 63).astype(np.uint64), np.uint64(1)
    for i in range(start, stop):
        homozygous, high, correction = calls[i, 0], calls[i, 1], 0.0
        for k in range(np.uint64(len(own))):
            correction += table[k, homozygous[words[k]] >> bits[k] & one | (high[words[k]] >> bits[k] & one) << one]
        sums[i] += correction


@kernel
def _sum_gaps(
    by_marker: np.ndarray,
    lane: int,
    centres: np.ndarray,
    starts: np.ndarray,
    gaps: np.ndarray,
    table: np.ndarray,
    sums: np.ndarray,
) -> None:
    """sums = E₁W₂′ for 64 animals of the second group."""
    for first in range(0, len(by_marker), CHUNK):
        for k in range(first, min(first + CHUNK, len(by_marker))):
            centre, missing = splat(centres[k]), splat(-centres[k] / 2)
            for v in range(4):
                W = decode(by_marker[k, 0, lane + v], by_marker[k, 1, lane + v], centre, missing)
                store(table, 64 * (k - first) + LANES * v, centre * W)
        for i in range(len(sums)):
            s0 = s1 = s2 = s3 = splat(0.0)
            row = first // CHUNK * len(sums) + i
            for gap in gaps[starts[row] : starts[row + 1]]:
                at = 64 * np.int64(gap)
                s0, s1 = s0 + load(table, at), s1 + load(table, at + 16)
                s2, s3 = s2 + load(table, at + 32), s3 + load(table, at + 48)
            for v, part in enumerate((s0, s1, s2, s3)):
                store(sums, 64 * i + LANES * v, load(sums, 64 * i + LANES * v) + part)


@inlined
def _count(counts: Any, calls: np.ndarray, at: int, homozygous: Any, high: Any) -> Any:
    """Add 1 − s₁s₂ of 512 markers to (a bit for each place, the count of its carries), with one popcount.

    It is 1 unless both calls are homozygous, and then 2 if they are opposite.
    """
    odd, both = counts[0], load(calls, at) & homozygous
    carries = odd ^ (both & (load(calls, at + calls.shape[2]) ^ high ^ odd))
    return odd ^ both ^ splat(-1), counts[1] + popcount(carries)


@kernel
def _add_products(a: np.ndarray, b: np.ndarray, sums: np.ndarray) -> None:
    """sums += S₁S₂′, for four animals of `a` at a time."""
    width, last = a.shape[2], len(a) - 1
    for first_column in range(0, len(b), COLUMNS):
        for first_word in range(0, width, WORDS):
            last_word = min(first_word + WORDS, width)
            for i in range(0, len(a), 4):
                r0, r1 = 2 * width * i, 2 * width * min(i + 1, last)
                r2, r3 = 2 * width * min(i + 2, last), 2 * width * min(i + 3, last)
                for j in range(first_column, min(first_column + COLUMNS, len(b))):
                    c0 = c1 = c2 = c3 = (splat(0), splat(0))
                    for word in range(first_word, last_word, 8):
                        homozygous, high = load(b, 2 * width * j + word), load(b, 2 * width * j + width + word)
                        c0 = _count(c0, a, r0 + word, homozygous, high)
                        c1 = _count(c1, a, r1 + word, homozygous, high)
                        c2 = _count(c2, a, r2 + word, homozygous, high)
                        c3 = _count(c3, a, r3 + word, homozygous, high)
                    for k, (odd, twos) in enumerate((c0, c1, c2, c3)):
                        if i + k <= last:
                            sums[i + k, j] += 64 * (last_word - first_word) - total(popcount(odd) + twos + twos)
