"""Where the missing calls are, listed in the order that the Gram kernel reads them."""

from typing import NamedTuple

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from app.core.genotypes.decoding import decode
from app.core.kernels.parallel import in_parallel, kernel, spans
from app.core.kernels.simd import LANES, load, popcount, splat, total

CHUNK = 2048  # Markers that are decoded at a time.


class Gaps(NamedTuple):
    """The missing calls of some animals, listed by chunk and then by animal."""

    starts: np.ndarray
    places: np.ndarray  # Within the chunk.
    offsets: np.ndarray  # Each animal's half of the centring, μ′μ / 2 − Sμ, with S its calls coded −1, 0, 1.


def find_gaps(calls: np.ndarray, centres: np.ndarray) -> Gaps:
    blocks = spans(len(calls), 512)
    counts = np.zeros((-(-len(centres) // CHUNK), len(calls)), np.int64)
    offsets = np.empty(len(calls))
    in_parallel(lambda rows: _survey(calls, centres, rows.start, rows.stop, counts, offsets), blocks)
    starts = np.r_[0, np.cumsum(counts)]
    places = np.empty(starts[-1], np.uint16)
    in_parallel(lambda rows: _list_gaps(calls, rows.start, rows.stop, starts, places), blocks)
    return Gaps(starts, places, offsets)


@kernel
def _survey(
    calls: np.ndarray, centres: np.ndarray, start: int, stop: int, counts: np.ndarray, offsets: np.ndarray
) -> None:
    """Count each animal's missing calls in each chunk, and set offsets = μ′μ / 2 − Sμ."""
    bits, zero, half_square = calls.view(np.uint16), splat(0.0), np.sum(centres.astype(np.float64) ** 2) / 2
    width = calls.shape[2]
    for i in range(start, stop):
        offsets[i] = half_square
        for word in range(0, width, 8):
            homozygous, high = load(calls, 2 * i * width + word), load(calls, (2 * i + 1) * width + word)
            counts[word // (CHUNK // 64), i] += total(popcount(high ^ (homozygous & high)))
            sums = zero  # Short single-precision sums, added up in double precision.
            for k in range(4 * word, 4 * word + 32):
                sums = sums + decode(bits[i, 0, k], bits[i, 1, k], zero, zero) * load(centres, k * LANES)
            offsets[i] -= total(sums)


@kernel
def _list_gaps(calls: np.ndarray, start: int, stop: int, starts: np.ndarray, gaps: np.ndarray) -> None:
    """List the missing calls' places within their chunk, by chunk and then by animal."""
    for i in range(start, stop):
        for first in range(0, calls.shape[2], CHUNK // 64):
            at = starts[first // (CHUNK // 64) * len(calls) + i]
            for word in range(first, min(first + CHUNK // 64, calls.shape[2])):
                missing = calls[i, 1, word] & ~calls[i, 0, word]
                while missing:
                    gaps[at] = 64 * (word - first) + trailing_zeros(missing)  # type: ignore[call-arg]
                    missing &= missing - np.uint64(1)
                    at += 1
