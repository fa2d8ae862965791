"""S₁S₂′ by tables (Arlazarov et al. 1970).

A few calls have few patterns, so their products with 64 animals are worked out once and then looked up. Markers are
taken in groups of seven, with a table for four of them and one for three. A group's product lies between −7 and 7, and
is held with 7 added in half a byte. The tables of eight groups, one step's work, then fit the first-level cache.
"""

from typing import Any

import numpy as np

from app.core.genotypes import packed
from app.core.kernels.parallel import aligned_zeros, inlined, kernel
from app.core.kernels.simd import half, load_half, splat, store, view

GROUP = 7
STEP = 8 * GROUP
BLOCK = 64 * STEP  # Markers whose patterns are found at a time: whole steps, and whole vectors of 512.
ENTRY = 4  # Words.
TABLES = (81 + 27) * ENTRY  # Words in a group's two tables.

NIBBLES = np.uint64(0x1111111111111111)  # The lowest bit of each half of a byte.
HIGH_HALVES = np.uint64(0xF0F0F0F0F0F0F0F0)
LOW_BYTES = np.uint64(0x00FF00FF00FF00FF)
SHIFTS = np.arange(4, dtype=np.uint64)
# Seven bits as digits in base 3, which give a place in each table: 16 bits for the first four, and 16 for the others.
_BITS = np.arange(2**GROUP)[:, None] >> np.arange(GROUP) & 1
PLACES = (ENTRY * _BITS @ [27, 9, 3, 1, 9 << 16, 3 << 16, 1 << 16]).astype(np.uint32)


def products(a: np.ndarray, b: np.ndarray, words: slice, *, lower: bool) -> np.ndarray:
    """As `products.products`."""
    sums = np.zeros((-(-len(b) // 64), len(a), 4, 16), np.int32)
    patterns = np.empty((BLOCK // STEP, len(a) | 1, 8), np.uint32)  # With a power of two, steps share the cache's sets.
    by_marker = packed.empty(BLOCK, len(b))
    tables = aligned_zeros((8, TABLES), np.uint64)
    subtotals = aligned_zeros((len(a), 2, 32), np.uint8)
    totals = aligned_zeros((len(a), 4, 16), np.uint16)
    for first in range(64 * words.start, 64 * words.stop, BLOCK):
        n_markers = min(BLOCK, 64 * words.stop - first)
        steps = patterns[: -(-n_markers // STEP)]
        _find_patterns(a, first, steps)
        packed.transpose_into(b, first, by_marker[:n_markers], 0)
        by_marker[n_markers:] = 0  # The last step may run past the words.
        _add_products(steps, by_marker, lower, tables, subtotals, totals, sums)
    return _in_order(sums, len(b))


@inlined
def _bits_from(calls: np.ndarray, i: int, plane: int, marker: int) -> np.uint64:
    """Return a row's next 64 bits, with zeros past its end."""
    word, shift = np.uint64(marker >> 6), np.uint64(marker & 63)
    following = calls[i, plane, word + np.uint64(1)] if word + 1 < calls.shape[2] else np.uint64(0)
    return calls[i, plane, word] >> shift | following << np.uint64(1) << np.uint64(63) - shift


@kernel
def _find_patterns(calls: np.ndarray, first_marker: int, patterns: np.ndarray) -> None:
    """Find each group's places in its tables, by step and then by row. A call of 0, −1 or 1 is the digit 0, 1 or 2."""
    seven_bits = np.uint64(2**GROUP - 1)
    for top in range(0, len(calls), 8):
        for step in range(len(patterns)):
            for i in range(top, min(top + 8, len(calls))):
                homozygous = _bits_from(calls, i, 0, first_marker + STEP * step)
                twos = _bits_from(calls, i, 1, first_marker + STEP * step) & homozygous
                for group in range(8):
                    shift = np.uint64(GROUP * group)
                    ones_place = PLACES[homozygous >> shift & seven_bits]
                    patterns[step, np.uint64(i), group] = ones_place + PLACES[twos >> shift & seven_bits]


@inlined
def _signs(by_marker: np.ndarray, marker: int, strip: int) -> tuple[Any, Any, Any]:
    """Return what a call of 0, −1 and 1 adds to 64 animals' products. Animal 4p + q has half byte p of word q."""
    shifts = load_half(SHIFTS, 0)
    homozygous = half(splat(by_marker[marker, 0, strip])) >> shifts & half(splat(NIBBLES))
    twos = half(splat(by_marker[marker, 1, strip])) >> shifts & homozygous
    zero = half(splat(0))
    calls = twos + twos - homozygous
    return zero, zero - calls, calls


@inlined
def _fill_27(start: Any, by_marker: np.ndarray, marker: int, strip: int, tables: np.ndarray, at: int) -> None:
    """Write `start` plus the products of each pattern of three markers."""
    first = _signs(by_marker, marker, strip)
    second = _signs(by_marker, marker + 1, strip)
    third = _signs(by_marker, marker + 2, strip)
    for a in range(3):
        for b in range(3):
            for c in range(3):
                store(tables, at + ENTRY * (9 * a + 3 * b + c), start + first[a] + second[b] + third[c])


@inlined
def _fill_tables(by_marker: np.ndarray, first_marker: int, strip: int, tables: np.ndarray) -> None:
    sevens = half(splat(NIBBLES * np.uint64(GROUP)))
    for group in range(8):
        marker = first_marker + GROUP * group
        for digit, product in enumerate(_signs(by_marker, marker, strip)):
            _fill_27(sevens + product, by_marker, marker + 1, strip, tables, TABLES * group + 27 * ENTRY * digit)
        _fill_27(half(splat(0)), by_marker, marker + 4, strip, tables, TABLES * group + 81 * ENTRY)


@inlined
def _look_up(places: np.ndarray, i: int, tables: np.ndarray, plain: Any, moved: Any) -> tuple[Any, Any]:
    """Add a row's eight products byte by byte: as they are to `plain`, and half a byte lower to `moved`."""
    for group in range(8):
        both = places[np.uint64(i), group]
        of_four = load_half(tables, TABLES * group + np.int64(both & 0xFFFF))
        of_three = load_half(tables, TABLES * group + 81 * ENTRY + np.int64(both >> 16))
        product = of_four + of_three
        plain = plain + view(product, np.uint8)
        moved = moved + view(product >> half(splat(4)), np.uint8)
    return plain, moved


@inlined
def _carry(plain: Any, moved: Any, totals: np.ndarray, i: int) -> None:
    """Add a row's subtotals to its totals, which have one vector for each half byte of 16 bits.

    Modulo 256, a byte of `plain` is low + 16 × high, and one of `moved` is high + 16 × the next byte's low.
    """
    four, high_halves = half(splat(4)), half(splat(HIGH_HALVES))
    low = view(plain - view(view(moved, np.uint64) << four & high_halves, np.uint8), np.uint64)
    high = view(moved - view(low >> four & high_halves, np.uint8), np.uint64)
    eight, low_bytes = half(splat(8)), half(splat(LOW_BYTES))
    for place, sums in enumerate((low, high, low >> eight, high >> eight)):
        at = 64 * i + 16 * place
        store(totals, at, load_half(totals, at) + view(sums & low_bytes, np.uint16))


@kernel
def _add_products(
    patterns: np.ndarray,
    by_marker: np.ndarray,
    lower: bool,
    tables: np.ndarray,
    subtotals: np.ndarray,
    totals: np.ndarray,
    sums: np.ndarray,
) -> None:
    """sums += S₁S₂′, for a strip of 64 columns and a step at a time. The subtotals of two steps fit a byte."""
    n_strips, n_rows = sums.shape[:2]
    n_steps = len(patterns)
    zero = view(half(splat(0)), np.uint8)
    for strip in range(n_strips):
        first = 64 * strip if lower else 0
        for step in range(n_steps):
            _fill_tables(by_marker, STEP * step, strip, tables)
            places = patterns[step]
            if (n_steps - step) % 2 == 0:
                for i in range(first, n_rows):
                    plain, moved = _look_up(places, i, tables, zero, zero)
                    store(subtotals, 64 * i, plain)
                    store(subtotals, 64 * i + 32, moved)
            else:
                for i in range(first, n_rows):
                    plain, moved = load_half(subtotals, 64 * i), load_half(subtotals, 64 * i + 32)
                    plain, moved = _look_up(places, i, tables, plain, moved)
                    _carry(plain, moved, totals, i)
        narrow, wide = totals[first:].reshape(-1), sums[strip, first:].reshape(-1)
        for k in range(len(wide)):
            wide[k] += np.int32(narrow[k]) - np.int32(STEP * n_steps)
            narrow[k] = 0
        subtotals[first:] = 0


@kernel
def _in_order(sums: np.ndarray, n_columns: int) -> np.ndarray:
    """Return strips as one matrix. Within a strip, columns stand as `_signs` and `_carry` have left them."""
    matrix = np.empty((sums.shape[1], n_columns), np.int32)
    for i in range(len(matrix)):
        for j in range(n_columns):
            matrix[i, j] = sums[j >> 6, i, j >> 2 & 3, 4 * (j & 3) + (j >> 4 & 3)]
    return matrix
