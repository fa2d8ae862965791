"""Z, the centred calls, and products with it that never hold it as floats."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.decoding import decode
from app.core.genotypes.gaps import Gaps, find_gaps
from app.core.kernels.parallel import N_CORES, aligned_zeros, in_parallel, inlined, kernel, spans
from app.core.kernels.simd import LANES, load, splat, store, total


@dataclass(frozen=True, eq=False)
class Centred:
    """Z = calls − 2p, 0 where a call is missing; (n_animals, n_markers). G = ZZ′ / scale (VanRaden 2008)."""

    calls: np.ndarray
    frequencies: np.ndarray

    def __len__(self) -> int:
        return len(self.calls)

    @property
    def n_markers(self) -> int:
        return len(self.frequencies)

    @cached_property
    def scale(self) -> float:
        return float(np.sum(2 * self.frequencies * (1 - self.frequencies)))

    @cached_property
    def centres(self) -> np.ndarray:
        """μ = 2p − 1, the mean of calls coded −1, 0, 1; padded like the calls."""
        return self._padded(2 * self.frequencies - 1)

    @cached_property
    def diagonal(self) -> np.ndarray:
        """Gᵢᵢ for each animal."""
        return self._row_sums(self.centres, squared=True) / self.scale

    @cached_property
    def gaps(self) -> Gaps:
        """Kept, since a model's reference serves request after request."""
        return find_gaps(self.calls, self.centres)

    def take(self, rows: np.ndarray | slice) -> "Centred":
        """Return some animals; consecutive ones share memory with these."""
        if isinstance(rows, slice):
            return Centred(self.calls[rows], self.frequencies)
        if len(rows) and (np.diff(rows) == 1).all():
            return self.take(slice(rows[0], rows[-1] + 1))
        return Centred(packed.take_rows(self.calls, rows), self.frequencies)

    def on_markers(self, markers: np.ndarray) -> "Centred":
        return Centred(packed.take(self.calls, np.arange(len(self)), markers), self.frequencies[markers])

    def dense(self) -> np.ndarray:
        """Return Z as float32. For few animals or few markers only."""
        codes = packed.unpack(self.calls, self.n_markers)
        return np.where(codes == packed.MISSING, np.float32(0), codes - (self.centres[: self.n_markers] + 1))

    def times(self, B: np.ndarray) -> np.ndarray:
        """Return ZB for B of shape (n_markers,) or (n_markers, k). Single precision; 16 columns cost the same as 2."""
        if B.ndim == 1:
            return self._row_sums(self._padded(B), squared=False)
        if B.shape[1] == 1:
            return self.times(B[:, 0])[:, None]
        result = np.empty((len(self), B.shape[1]))
        for columns in spans(B.shape[1], LANES):
            lanes = _in_lanes(B[:, columns], len(self.centres))
            out = aligned_zeros((len(self), LANES), np.float32)
            jobs = [(self.calls[rows], self.centres, lanes, out[rows]) for rows in self._shares()]
            in_parallel(lambda job: _times(*job), jobs)
            result[:, columns] = out[:, : columns.stop - columns.start]
        return result

    def transposed_times(self, A: np.ndarray) -> np.ndarray:
        """Return Z′A for A of shape (n_animals,) or (n_animals, k)."""
        if A.ndim == 1:
            return self.transposed_times(A[:, None])[:, 0]
        result = np.empty((self.n_markers, A.shape[1]))
        words = spans(self.calls.shape[2], 8 * -(-self.calls.shape[2] // (8 * N_CORES)))
        for columns in spans(A.shape[1], LANES):
            lanes = _in_lanes(A[:, columns], len(self))
            out = aligned_zeros((len(self.centres), LANES), np.float32)
            jobs = [(self.calls, self.centres, lanes, out, span.start, span.stop) for span in words]
            in_parallel(lambda job: _transposed_times(*job), jobs)
            result[:, columns] = out[: self.n_markers, : columns.stop - columns.start]
        return result

    def _padded(self, values: np.ndarray) -> np.ndarray:
        padded = aligned_zeros((64 * self.calls.shape[2],), np.float32)
        padded[: self.n_markers] = values
        return padded

    def _shares(self) -> list[slice]:
        return spans(len(self), min(4096, max(256, -(-len(self) // N_CORES))))

    def _row_sums(self, weights: np.ndarray, *, squared: bool) -> np.ndarray:
        bits = self.calls.view(np.uint16)
        centres = self.centres
        out = np.empty(len(self))
        in_parallel(lambda rows: _row_sums(bits[rows], centres, weights, squared, out[rows]), self._shares())
        return out


def _in_lanes(matrix: np.ndarray, n_rows: int) -> np.ndarray:
    lanes = aligned_zeros((n_rows, LANES), np.float32)
    lanes[: len(matrix), : matrix.shape[1]] = matrix
    return lanes


@kernel
def _row_sums(bits: np.ndarray, centres: np.ndarray, weights: np.ndarray, squared: bool, out: np.ndarray) -> None:
    """out = Z @ weights, or (Z²).sum(axis=1). Each row is summed alone, so no animal's result depends on another."""
    zero = splat(0.0)
    for i in range(len(bits)):
        even, odd = zero, zero
        for k in range(bits.shape[2] // 2):
            at = 2 * LANES * k
            a = decode(bits[i, 0, 2 * k], bits[i, 1, 2 * k], load(centres, at), zero)
            b = decode(bits[i, 0, 2 * k + 1], bits[i, 1, 2 * k + 1], load(centres, at + LANES), zero)
            even = even + a * (a if squared else load(weights, at))
            odd = odd + b * (b if squared else load(weights, at + LANES))
        out[i] = total(even + odd)


# The two matrix products treat four calls as one byte, the first plane's bits below the second's, and keep a table of
# 256 rows for each four markers: one look-up then stands for four multiplications in each of 16 columns.
NIBBLES = np.uint64(0x0F0F0F0F0F0F0F0F)


@inlined
def _table_rows(calls: np.ndarray, i: int, word: int, byte: int) -> tuple[np.int64, np.int64]:
    """Return where the two fours of markers in one byte of a word are found in the word's 16 tables."""
    homozygous, high, four, shift = calls[i, 0, word], calls[i, 1, word], np.uint64(4), np.uint64(8 * byte)
    first = np.int64((homozygous & NIBBLES | (high & NIBBLES) << four) >> shift) & 255
    second = np.int64((homozygous >> four & NIBBLES | high & ~NIBBLES) >> shift) & 255
    return (512 * byte + first) * LANES, (512 * byte + 256 + second) * LANES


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


@kernel
def _times(calls: np.ndarray, centres: np.ndarray, B: np.ndarray, out: np.ndarray) -> None:
    """out += Z @ B."""
    tables, pairs = _scratch(16 * 256), _scratch(32)
    for word in range(calls.shape[2]):
        for table in range(16):
            for row in range(32):
                k = 64 * word + 4 * table + 2 * (row >> 4)
                first = _pair_value(row, 0, centres[k]) * load(B, k * LANES)
                store(pairs, row * LANES, first + _pair_value(row, 1, centres[k + 1]) * load(B, (k + 1) * LANES))
            for byte in range(256):
                both = load(pairs, _pair_row(byte, 0)) + load(pairs, _pair_row(byte, 1))
                store(tables, (256 * table + byte) * LANES, both)
        for i in range(len(calls)):
            sums = splat(0.0)
            for byte in range(8):
                low, high = _table_rows(calls, i, word, byte)
                sums = sums + (load(tables, low) + load(tables, high))
            store(out, i * LANES, load(out, i * LANES) + sums)


@inlined
def _add(array: np.ndarray, offset: int, vector: Any) -> None:
    store(array, offset, load(array, offset) + vector)


@kernel
def _transposed_times(
    calls: np.ndarray, centres: np.ndarray, A: np.ndarray, out: np.ndarray, first_word: int, last_word: int
) -> None:
    """out += Z′ @ A for the markers of some words: `_times` run backwards."""
    tables, pairs = _scratch(16 * 256), _scratch(32)
    for start in range(0, len(calls), 4096):
        for word in range(first_word, last_word):
            tables[:] = 0
            for i in range(start, min(start + 4096, len(calls))):
                values = load(A, i * LANES)
                for byte in range(8):
                    low, high = _table_rows(calls, i, word, byte)
                    _add(tables, low, values)
                    _add(tables, high, values)
            for table in range(16):
                pairs[:] = 0
                for byte in range(256):
                    values = load(tables, (256 * table + byte) * LANES)
                    _add(pairs, _pair_row(byte, 0), values)
                    _add(pairs, _pair_row(byte, 1), values)
                for row in range(32):
                    for member in range(2):
                        k = 64 * word + 4 * table + 2 * (row >> 4) + member
                        _add(out, k * LANES, _pair_value(row, member, centres[k]) * load(pairs, row * LANES))
