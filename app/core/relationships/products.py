"""S₁S₂′, the integer product of two groups' calls coded −1, 0, 1 and 0 where missing. There are two ways to it.

Counting bits is the quicker where the processor does that in one instruction, and for few animals. Otherwise looking
up is: see `lookup`.
"""

from itertools import pairwise
from typing import Any

import numpy as np
from llvmlite.binding import get_host_cpu_features

from app.core.kernels.parallel import N_CORES, in_parallel, inlined, kernel, spans
from app.core.kernels.simd import load, popcount, splat, total
from app.core.relationships import lookup

_FEATURES = get_host_cpu_features()
COUNTS_SLOWLY = bool(_FEATURES.get("avx2")) and not _FEATURES.get("avx512vpopcntdq")
MIN_ROWS_FOR_TABLES = 100
MIN_COLUMNS_FOR_TABLES = 16

TILE_ROWS = 2560  # At most. Half of it must cover TILE_COLUMNS, for the diagonal.
TILE_COLUMNS = 1280

ROWS = 256  # Animals a side that are counted at a time.
COLUMNS = 32  # Of those, the ones that stay in the second-level cache, with WORDS words of each.
WORDS = 352


def add_products(
    a: np.ndarray,
    b: np.ndarray,
    out: np.ndarray,
    mirrored: np.ndarray,
    offsets: tuple[np.ndarray, np.ndarray],
    scale: float,
) -> None:
    """out = (out + mirrored′ + S₁S₂′ + each row's and column's offset) / scale, tile by tile on every core.

    If `mirrored` is `out` itself, the result is taken to be symmetric.
    """
    lower = mirrored is out
    tiles = _tiles(len(a), len(b), lower=lower)
    n_shares = 1 if len(tiles) >= 3 * N_CORES else N_CORES  # Few tiles are shared out by markers too.
    shares = spans(a.shape[2], 8 * -(-a.shape[2] // (8 * n_shares)))

    def fill(tile: tuple[slice, slice]) -> None:
        rows, columns = tile
        on_diagonal = lower and rows.start == columns.start
        sums, *others = in_parallel(lambda words: products(a[rows], b[columns], words, lower=on_diagonal), shares)
        for other in others:
            sums += other
        _finish(sums, rows.start, columns.start, *offsets, mirrored, scale, lower, out)

    in_parallel(fill, tiles)


def _tiles(n_rows: int, n_columns: int, *, lower: bool) -> list[tuple[slice, slice]]:
    """Cut a matrix, or its lower triangle, into tall pieces; the largest first."""
    tiles = []
    for columns in spans(n_columns, TILE_COLUMNS):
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
    inverse = 1 / scale
    for top in range(first_row, last_row, 32):
        for left in range(first_column, last_column, 32):
            for i in range(top, min(top + 32, last_row)):
                right = min(left + 32, last_column, i + 1 if symmetric else last_column)
                for j in range(np.uint64(left), np.uint64(right)):
                    integer_part = sums[i - first_row, j - np.uint64(first_column)] + row_offsets[i] + column_offsets[j]
                    out[i, j] = (integer_part + out[i, j] + mirrored[j, i]) * inverse
                    if symmetric:
                        out[j, i] = out[i, j]


def products(a: np.ndarray, b: np.ndarray, words: slice, *, lower: bool = False) -> np.ndarray:
    """Return S₁S₂′ over some whole vectors of words, as int32. With `lower`, only the lower triangle is right."""
    if COUNTS_SLOWLY and len(a) >= MIN_ROWS_FOR_TABLES and len(b) >= MIN_COLUMNS_FOR_TABLES:
        return lookup.products(a, b, words, lower=lower)
    sums = np.zeros((len(a), len(b)), np.int32)
    for rows in spans(len(a), ROWS):
        _by_counting(a[rows], b[: rows.stop] if lower else b, words.start, words.stop, sums[rows])
    return sums


@inlined
def _count(counts: Any, calls: np.ndarray, at: int, homozygous: Any, high: Any) -> Any:
    """Add 1 − s₁s₂ of 512 markers to (a bit for each place, the count of its carries), with one popcount.

    It is 1 unless both calls are homozygous, and then 2 if they are opposite.
    """
    odd, both = counts[0], load(calls, at) & homozygous
    carries = odd ^ (both & (load(calls, at + calls.shape[2]) ^ high ^ odd))
    return odd ^ both ^ splat(-1), counts[1] + popcount(carries)


@kernel
def _by_counting(a: np.ndarray, b: np.ndarray, start: int, stop: int, sums: np.ndarray) -> None:
    """sums += S₁S₂′ over some words, for four animals of `a` at a time."""
    width, last = a.shape[2], len(a) - 1
    for first_column in range(0, len(b), COLUMNS):
        for first_word in range(start, stop, WORDS):
            last_word = min(first_word + WORDS, stop)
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
