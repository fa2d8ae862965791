"""S₁S₂′, the integer product of two groups' calls coded −1, 0, 1 and 0 where missing. There are two ways to it.

Counting bits is the quicker where the processor does that in one instruction, and for few animals. Otherwise tables
are (Arlazarov et al. 1970): four calls have 81 patterns, so their products with 64 animals are worked out once and
then looked up.
"""

from typing import Any

import numpy as np
from llvmlite.binding import get_host_cpu_features

from app.core.genotypes import packed
from app.core.genotypes.packed import BYTES
from app.core.kernels.parallel import aligned_zeros, inlined, kernel, spans
from app.core.kernels.simd import choose, load, popcount, splat, store, total

_FEATURES = get_host_cpu_features()
COUNTS_SLOWLY = bool(_FEATURES.get("avx2")) and not _FEATURES.get("avx512vpopcntdq")
MIN_ROWS_FOR_TABLES = 200

ROWS = 256  # Animals a side that are counted at a time.
COLUMNS = 32  # Of those, the ones that stay in the second-level cache, with WORDS words of each.
WORDS = 352
TABLE_WORDS = 128  # Whose sums fit in int16.


def products(a: np.ndarray, b: np.ndarray, *, lower: bool = False) -> np.ndarray:
    """Return S₁S₂′ as int32. With `lower`, entries above the diagonal may be left at 0."""
    sums = np.zeros((len(a), len(b)), np.int32)
    if COUNTS_SLOWLY and len(a) >= MIN_ROWS_FOR_TABLES and len(b) >= 32:
        tables = aligned_zeros((8, 81, 64), np.int8)
        subtotals = aligned_zeros((len(a), 64), np.int8)
        for words in spans(a.shape[2], TABLE_WORDS):
            patterns = _patterns(a, words.start, words.stop).view(np.uint8)
            by_marker = packed.transpose(np.ascontiguousarray(b[:, :, words]), 64 * len(patterns))
            _by_tables(patterns, by_marker, lower, tables, subtotals, sums)
    else:
        for rows in spans(len(a), ROWS):
            _by_counting(a[rows], b[: rows.stop] if lower else b, sums[rows])
    return sums


@kernel
def _patterns(calls: np.ndarray, first: int, last: int) -> np.ndarray:
    """Return each four calls as a number in base 3, one to a byte: by word, then half of a byte, then row."""
    patterns = np.empty((last - first, 2, len(calls)), np.uint64)
    for start in range(0, len(calls), 8):
        for word in range(first, last):
            for i in range(start, min(start + 8, len(calls))):
                homozygous = calls[i, 0, word]
                twos = homozygous & calls[i, 1, word]
                for half in range(2):
                    number = np.uint64(0)
                    for bit in range(4 * half, 4 * half + 4):
                        digits = (homozygous >> np.uint64(bit) & BYTES) + (twos >> np.uint64(bit) & BYTES)
                        number = np.uint64(3) * number + digits
                    patterns[word - first, half, i] = number
    return patterns


@inlined
def _signs(by_marker: np.ndarray, marker: int, strip: int) -> tuple[Any, Any, Any]:
    """Return 64 animals' products with a call of 0, −1 and 1."""
    zero = splat(np.int8(0))
    high = choose(by_marker[marker, 1, strip], splat(np.int8(1)), splat(np.int8(-1)))
    calls = choose(by_marker[marker, 0, strip], high, zero)
    return zero, zero - calls, calls


@inlined
def _fill_table(by_marker: np.ndarray, marker: int, strip: int, tables: np.ndarray, table: int) -> None:
    first, second = _signs(by_marker, marker, strip), _signs(by_marker, marker + 1, strip)
    third, fourth = _signs(by_marker, marker + 2, strip), _signs(by_marker, marker + 3, strip)
    at = 81 * 64 * table
    for a in range(3):
        for b in range(3):
            both = first[a] + second[b]
            for c in range(3):
                three = both + third[c]
                store(tables, at, three)
                store(tables, at + 64, three + fourth[1])
                store(tables, at + 128, three + fourth[2])
                at += 192


@kernel
def _by_tables(
    patterns: np.ndarray,
    by_marker: np.ndarray,
    lower: bool,
    tables: np.ndarray,
    subtotals: np.ndarray,
    sums: np.ndarray,
) -> None:
    """sums += S₁S₂′, for a strip of 64 columns and 32 markers at a time. The subtotals of three such steps fit int8."""
    n_rows, n_columns = sums.shape
    totals = np.zeros(64 * n_rows, np.int16)
    for strip in range(-(-n_columns // 64)):
        first = 64 * strip if lower else 0
        narrow, wide = subtotals.reshape(-1)[64 * first :], totals[64 * first :]
        for step in range(2 * len(patterns)):
            word, half = step // 2, step % 2
            for table in range(8):
                _fill_table(by_marker, 64 * word + 8 * table + 4 * half, strip, tables, table)
            numbers = patterns[word, half]
            for i in range(first, n_rows):
                subtotal = load(subtotals, 64 * i)
                for table in range(8):
                    subtotal = subtotal + load(tables, 64 * (81 * table + np.int64(numbers[np.uint64(8 * i + table)])))
                store(subtotals, 64 * i, subtotal)
            if step % 3 == 2 or step == 2 * len(patterns) - 1:
                for k in range(len(wide)):
                    wide[k] += narrow[k]
                    narrow[k] = 0
        for i in range(first, n_rows):
            for j in range(min(64, n_columns - 64 * strip)):
                sums[i, 64 * strip + j] += totals[64 * i + j]
        wide[:] = 0


@inlined
def _count(counts: Any, calls: np.ndarray, at: int, homozygous: Any, high: Any) -> Any:
    """Add 1 − s₁s₂ of 512 markers to (a bit for each place, the count of its carries), with one popcount.

    It is 1 unless both calls are homozygous, and then 2 if they are opposite.
    """
    odd, both = counts[0], load(calls, at) & homozygous
    carries = odd ^ (both & (load(calls, at + calls.shape[2]) ^ high ^ odd))
    return odd ^ both ^ splat(-1), counts[1] + popcount(carries)


@kernel
def _by_counting(a: np.ndarray, b: np.ndarray, sums: np.ndarray) -> None:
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
