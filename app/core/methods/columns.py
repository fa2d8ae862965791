"""Z one marker at a time, still packed, for methods that update one effect at a time."""

from typing import Any, NamedTuple

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.centred import Centred
from app.core.genotypes.decoding import decode
from app.core.kernels.parallel import aligned_zeros, inlined, kernel
from app.core.kernels.simd import LANES, load, splat, store, total


class Columns(NamedTuple):
    """Vectors over animals are float32, and padded with zeros to a multiple of 64."""

    bits: np.ndarray  # (n_markers, 2, ·) uint16.
    centres: np.ndarray
    weights: np.ndarray
    squares: np.ndarray  # z′Wz for each marker.


def columns_of(z: Centred, weights: np.ndarray) -> Columns:
    bits = packed.transpose(z.calls, z.n_markers).view(np.uint16)
    columns = Columns(bits, z.centres, padded(weights), np.empty(z.n_markers))
    _fill_squares(columns)
    return columns


def padded(values: np.ndarray) -> np.ndarray:
    result = aligned_zeros((-(-len(values) // 64) * 64,), np.float32)
    result[: len(values)] = values
    return result


@inlined
def _part(bits: np.ndarray, marker: int, k: int, centre: Any) -> Any:
    return decode(bits[marker, 0, k], bits[marker, 1, k], centre, splat(0.0))


@inlined
def dot(bits: np.ndarray, marker: int, centre: float, vector: np.ndarray) -> float:
    """Return z′vector."""
    mean = splat(centre)
    s0 = s1 = s2 = s3 = splat(0.0)
    for block in range(len(vector) // 64):
        k = 4 * block
        s0 = s0 + _part(bits, marker, k, mean) * load(vector, k * LANES)
        s1 = s1 + _part(bits, marker, k + 1, mean) * load(vector, (k + 1) * LANES)
        s2 = s2 + _part(bits, marker, k + 2, mean) * load(vector, (k + 2) * LANES)
        s3 = s3 + _part(bits, marker, k + 3, mean) * load(vector, (k + 3) * LANES)
    return total((s0 + s1) + (s2 + s3))


@inlined
def subtract(
    bits: np.ndarray, marker: int, centre: float, amount: float, weights: np.ndarray, vector: np.ndarray
) -> None:
    """vector −= amount · Wz."""
    mean = splat(centre)
    step = splat(amount)
    for k in range(len(vector) // LANES):
        change = _part(bits, marker, k, mean) * (step * load(weights, k * LANES))
        store(vector, k * LANES, load(vector, k * LANES) - change)


@kernel
def _fill_squares(columns: Columns) -> None:
    bits, centres, weights, squares = columns
    weighted = np.empty_like(weights)
    for marker in range(len(bits)):
        weighted[:] = 0
        subtract(bits, marker, centres[marker], -1.0, weights, weighted)
        squares[marker] = dot(bits, marker, centres[marker], weighted)
