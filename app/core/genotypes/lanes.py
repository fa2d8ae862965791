"""Products of Z with 16 columns at once.

Four calls are treated as one byte, the first plane's bits below the second's, and each four markers have a table of 256
rows: one look-up then stands for four multiplications in each of the 16 columns. Eight tables are in use at a time, so
that the rows without a missing call, which are nearly all that is read, stay in the first-level cache.
"""

from typing import Any

import numpy as np

from app.core.genotypes.decoding import decode
from app.core.kernels.parallel import inlined, kernel
from app.core.kernels.simd import LANES, load, splat, store

MAX_ROWS = 8192  # Animals that share one filling of the tables.
NIBBLES = np.uint64(0x0F0F0F0F0F0F0F0F)
STRIDE = 256 + 9  # Rows from one table to the next. The gap spreads the common rows over the cache's sets.


@inlined
def _list_bytes(calls: np.ndarray, first_word: int, listed: np.ndarray) -> None:
    """List the bytes of eight words, by word and half of a byte and then by animal. Eight words are a cache line."""
    four = np.uint64(4)
    for i in range(len(calls)):
        for k in range(8):
            homozygous, high = calls[i, 0, first_word + k], calls[i, 1, first_word + k]
            listed[2 * k, i] = homozygous & NIBBLES | (high & NIBBLES) << four
            listed[2 * k + 1, i] = homozygous >> four & NIBBLES | high & ~NIBBLES


@inlined
def _first_marker(first_word: int, step: int, table: int) -> int:
    return 64 * (first_word + step // 2) + 8 * table + 4 * (step % 2)


@inlined
def _table_row(listed: np.ndarray, i: int, table: int) -> np.int64:
    return (STRIDE * table + np.int64(listed[np.uint64(8 * i + table)])) * LANES


@inlined
def _pair_row(byte: int, pair: int) -> int:
    """Return where a pair of a byte's markers is found among 2 × 16 rows."""
    return (16 * pair + (byte >> 2 * pair & 3) + (byte >> 2 * pair + 2 & 12)) * LANES


@inlined
def _pair_value(row: int, member: int, centre: float) -> Any:
    """Return, in every lane, one marker's centred call in one of a pair's 16 rows."""
    return decode(-(row >> member & 1), -(row >> member + 2 & 1), splat(centre), splat(0.0))


@inlined
def _scratch(n_rows: int) -> np.ndarray:
    buffer = np.zeros((n_rows + 1) * LANES, np.float32)
    return buffer[-np.int64(buffer.ctypes.data) % 64 // 4 :]


@inlined
def _add(array: np.ndarray, offset: int | np.int64, vector: Any) -> None:
    store(array, offset, load(array, offset) + vector)


@kernel
def times(calls: np.ndarray, centres: np.ndarray, B: np.ndarray, out: np.ndarray) -> None:
    """out += Z @ B."""
    tables, pairs = _scratch(8 * STRIDE), _scratch(32)
    listed = np.empty((16, len(calls) | 8), np.uint64)
    for first_word in range(0, calls.shape[2], 8):
        _list_bytes(calls, first_word, listed)
        for step in range(16):
            for table in range(8):
                for row in range(32):
                    k = _first_marker(first_word, step, table) + 2 * (row >> 4)
                    first = _pair_value(row, 0, centres[k]) * load(B, k * LANES)
                    store(pairs, row * LANES, first + _pair_value(row, 1, centres[k + 1]) * load(B, (k + 1) * LANES))
                for byte in range(256):
                    both = load(pairs, _pair_row(byte, 0)) + load(pairs, _pair_row(byte, 1))
                    store(tables, (STRIDE * table + byte) * LANES, both)
            numbers = listed[step].view(np.uint8)
            for i in range(len(calls)):
                sums = splat(0.0)
                for table in range(0, 8, 2):
                    first = load(tables, _table_row(numbers, i, table))
                    sums = sums + (first + load(tables, _table_row(numbers, i, table + 1)))
                _add(out, i * LANES, sums)


@kernel
def transposed_times(
    calls: np.ndarray, centres: np.ndarray, A: np.ndarray, out: np.ndarray, start_word: int, stop_word: int
) -> None:
    """out += Z′ @ A for the markers of some words: `times` run backwards."""
    tables, pairs = _scratch(8 * STRIDE), _scratch(32)
    listed = np.empty((16, min(len(calls), MAX_ROWS) | 8), np.uint64)
    for start in range(0, len(calls), MAX_ROWS):
        block = calls[start : start + MAX_ROWS]
        for first_word in range(start_word, stop_word, 8):
            _list_bytes(block, first_word, listed)
            for step in range(16):
                tables[:] = 0
                numbers = listed[step].view(np.uint8)
                for i in range(len(block)):
                    values = load(A, (start + i) * LANES)
                    for table in range(8):
                        _add(tables, _table_row(numbers, i, table), values)
                for table in range(8):
                    pairs[:] = 0
                    for byte in range(256):
                        values = load(tables, (STRIDE * table + byte) * LANES)
                        _add(pairs, _pair_row(byte, 0), values)
                        _add(pairs, _pair_row(byte, 1), values)
                    for row in range(32):
                        for member in range(2):
                            k = _first_marker(first_word, step, table) + 2 * (row >> 4) + member
                            _add(out, k * LANES, _pair_value(row, member, centres[k]) * load(pairs, row * LANES))
