"""Genomic relationships from packed calls.

With S the calls coded −1, 0, 1 (0 where missing), μ their means and E holding μ at the missing calls only,
Z = S − 1μ′ + E. So between two groups of animals

    Z₁Z₂′ = S₁S₂′ − S₁μ1′ − 1μ′S₂′ + μ′μ + E₁W₂′ + W₁E₂′,    W = S − 1μ′ + E / 2:

an integer product, a rank-one centring, and a sparse correction for the missing calls.
"""

from itertools import pairwise

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.centred import Centred
from app.core.genotypes.decoding import decode
from app.core.genotypes.gaps import CHUNK, add_gap_rows
from app.core.kernels.parallel import N_CORES, aligned_zeros, in_parallel, kernel, spans
from app.core.kernels.simd import LANES, splat, store
from app.core.relationships.products import products

TILE_ROWS = 4096  # At most, in one thread's piece of work. Half of it must cover TILE_COLUMNS, for the diagonal.
TILE_COLUMNS = 1024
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
        on_diagonal = b is None and rows.start == columns.start
        sums = products(a.calls[rows], other.calls[columns], lower=on_diagonal)
        _finish(sums, rows.start, columns.start, a_offsets, b_offsets, mirrored, a.scale, b is None, out)

    in_parallel(fill, tiles(len(a), len(other), lower=b is None))
    return out


def tiles(n_rows: int, n_columns: int, *, lower: bool) -> list[tuple[slice, slice]]:
    """Cut a matrix, or its lower triangle, into tall pieces that keep every core busy; the largest first."""
    width = min(TILE_COLUMNS, 64 * max(1, -(-n_columns // (128 * N_CORES))))
    tiles = []
    for columns in spans(n_columns, width):
        first = columns.start if lower else 0
        n_tiles = -(-(n_rows - first) // TILE_ROWS)
        edges = np.linspace(first, n_rows, n_tiles + 1).astype(int).tolist()
        tiles += [(slice(start, stop), columns) for start, stop in pairwise(edges)]
    return sorted(tiles, key=lambda tile: tile[0].start - tile[0].stop)


@kernel
def _finish(
    sums: np.ndarray,
    first_row: int,
    first_column: int,
    row_offsets: np.ndarray,
    column_offsets: np.ndarray,
    mirrored: np.ndarray,
    scale: float,
    symmetric: bool,
    out: np.ndarray,
) -> None:
    """out = (out + mirrored′ + offsets + sums) / scale within a tile, in small squares since one is read across."""
    last_row, last_column = first_row + len(sums), first_column + sums.shape[1]
    for top in range(first_row, last_row, 32):
        for left in range(first_column, last_column, 32):
            for i in range(top, min(top + 32, last_row)):
                for j in range(left, min(left + 32, last_column, i + 1 if symmetric else last_column)):
                    integer_part = sums[i - first_row, j - first_column] + row_offsets[i] + column_offsets[j]
                    out[i, j] = (integer_part + out[i, j] + mirrored[j, i]) / scale
                    if symmetric:
                        out[j, i] = out[i, j]


def _few_rows(a: Centred, b: Centred) -> np.ndarray:
    """Return S₂S₁′ + E₂W₁′ + W₂E₁′ in one pass over `b`, without the tables that pay only for many animals."""
    codes = packed.unpack(a.calls, a.n_markers)
    centres = a.centres[: a.n_markers]
    sums = np.zeros((len(b), len(a)))
    missing = codes == packed.MISSING
    weighted = centres * np.where(missing, -centres / 2, codes - (centres + 1))
    starts, places, _ = b.gaps

    def fill(rows: slice) -> None:
        sums[rows] = products(b.calls[rows], a.calls)
        for k, own in enumerate(map(np.flatnonzero, missing)):
            _add_gaps(b.calls, rows.start, rows.stop, starts, places, weighted[k], own, centres[own], sums[:, k])

    in_parallel(fill, spans(len(b), 512))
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
        add_gap_rows(first // CHUNK, starts, gaps, table, sums)
