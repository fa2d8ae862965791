"""Z, the centred calls, and products with it that never hold it as floats."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from app.core.genotypes import lanes, packed
from app.core.genotypes.decoding import decode
from app.core.genotypes.gaps import Gaps, find_gaps
from app.core.kernels.parallel import N_CORES, aligned_zeros, in_parallel, kernel, spans
from app.core.kernels.simd import LANES, load, splat, store, total

FEW_COLUMNS = 2  # Are quicker one by one than by the tables that serve 16 at once.


@dataclass(frozen=True, eq=False)
class Centred:
    """Z = calls − 2p, 0 where a call is missing; (n_animals, n_markers). G = ZZ′ / scale (VanRaden 2008)."""

    calls: np.ndarray
    frequencies: np.ndarray

    def __post_init__(self) -> None:
        calls = self.calls.view()
        calls.flags.writeable = False  # As a stored model's are. numba would compile each kernel for both kinds.
        object.__setattr__(self, "calls", calls)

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
        Z = np.empty((len(self), -(-self.n_markers // LANES) * LANES), np.float32)
        _decode_rows(self.calls.view(np.uint16), self.centres, Z)
        return np.ascontiguousarray(Z[:, : self.n_markers])

    def times(self, B: np.ndarray) -> np.ndarray:
        """Return ZB for B of shape (n_markers,) or (n_markers, k). In single precision."""
        if B.ndim == 1:
            return self._row_sums(self._padded(B), squared=False)
        if 0 < B.shape[1] <= FEW_COLUMNS:
            return np.column_stack([self.times(column) for column in B.T])
        result = np.empty((len(self), B.shape[1]))
        for columns in spans(B.shape[1], LANES):
            given = _in_lanes(B[:, columns], len(self.centres))
            out = aligned_zeros((len(self), LANES), np.float32)
            jobs = [(self.calls[rows], self.centres, given, out[rows]) for rows in self._shares()]
            in_parallel(lambda job: lanes.times(*job), jobs)
            result[:, columns] = out[:, : columns.stop - columns.start]
        return result

    def transposed_times(self, A: np.ndarray, dtype: type = float) -> np.ndarray:
        """Return Z′A for A of shape (n_animals,) or (n_animals, k)."""
        words = spans(self.calls.shape[2], 8 * -(-self.calls.shape[2] // (8 * N_CORES)))
        if A.ndim == 1:
            return self._column_sums(A, words).astype(dtype, copy=False)
        if 0 < A.shape[1] <= FEW_COLUMNS:
            return np.column_stack([self.transposed_times(column, dtype) for column in A.T])
        result: np.ndarray = np.empty((self.n_markers, A.shape[1]), dtype)
        for columns in spans(A.shape[1], LANES):
            given = _in_lanes(A[:, columns], len(self))
            out = aligned_zeros((len(self.centres), LANES), np.float32)
            jobs = [(self.calls, self.centres, given, out, span.start, span.stop) for span in words]
            in_parallel(lambda job: lanes.transposed_times(*job), jobs)
            result[:, columns] = out[: self.n_markers, : columns.stop - columns.start]
        return result

    def _padded(self, values: np.ndarray) -> np.ndarray:
        padded = aligned_zeros((64 * self.calls.shape[2],), np.float32)
        padded[: self.n_markers] = values
        return padded

    def _shares(self) -> list[slice]:
        n_shares = N_CORES * -(-len(self) // (N_CORES * lanes.MAX_ROWS))
        return spans(len(self), max(256, -(-len(self) // max(n_shares, 1))))

    def _row_sums(self, weights: np.ndarray, *, squared: bool) -> np.ndarray:
        bits = self.calls.view(np.uint16)
        centres = self.centres
        out = np.empty(len(self))
        in_parallel(lambda rows: _row_sums(bits[rows], centres, weights, squared, out[rows]), self._shares())
        return out

    def _column_sums(self, weights: np.ndarray, words: list[slice]) -> np.ndarray:
        bits = self.calls.view(np.uint16)
        centres = self.centres
        weights = weights.astype(np.float32)
        out = np.zeros(len(centres))
        in_parallel(lambda span: _column_sums(bits, centres, weights, 4 * span.start, 4 * span.stop, out), words)
        return out[: self.n_markers]


def _in_lanes(matrix: np.ndarray, n_rows: int) -> np.ndarray:
    padded = aligned_zeros((n_rows, LANES), np.float32)
    padded[: len(matrix), : matrix.shape[1]] = matrix
    return padded


@kernel
def _decode_rows(bits: np.ndarray, centres: np.ndarray, Z: np.ndarray) -> None:
    for i in range(len(Z)):
        for k in range(Z.shape[1] // LANES):
            calls = decode(bits[i, 0, k], bits[i, 1, k], load(centres, k * LANES), splat(0.0))
            store(Z, i * Z.shape[1] + k * LANES, calls)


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


@kernel
def _column_sums(
    bits: np.ndarray, centres: np.ndarray, weights: np.ndarray, first: int, last: int, out: np.ndarray
) -> None:
    """out += Z′ @ weights for some sixteens of markers: short sums in single precision, added up in double."""
    zero = splat(0.0)
    sums = np.zeros(LANES * (last - first), np.float32)
    for start in range(0, len(bits), 4):
        for k in range(first, last):
            centre, subtotal = load(centres, LANES * k), load(sums, LANES * (k - first))
            for i in range(start, min(start + 4, len(bits))):
                subtotal = subtotal + splat(weights[i]) * decode(bits[i, 0, k], bits[i, 1, k], centre, zero)
            store(sums, LANES * (k - first), subtotal)
        if start % 512 == 508 or start + 4 >= len(bits):
            out[LANES * first : LANES * last] += sums
            sums[:] = 0
