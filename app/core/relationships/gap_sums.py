"""The sparse part of a product of centred calls: rows of W, summed wherever the other side has no call.

W = S − 1μ′ + E / 2, in the terms of `gram`. A chunk of its rows and a strip of its columns are decoded at a time.
"""

from collections.abc import Callable

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.centred import Centred
from app.core.genotypes.decoding import decode
from app.core.genotypes.gaps import CHUNK, find_gaps
from app.core.kernels.parallel import N_CORES, aligned_zeros, in_parallel, kernel, spans
from app.core.kernels.simd import LANES, load, splat, store

STRIP = 2 * LANES  # So that the table stays in the second-level cache.
MAX_COLUMNS = 512  # In one thread's piece of work.


def by_animal(a: Centred, b: Centred, dtype: type) -> np.ndarray:
    """Return E₁W₂′, of shape (len(a), len(b))."""
    starts, places, _ = a.gaps
    no_centres = np.zeros(MAX_COLUMNS, np.float32)

    def add(animals: slice, table: np.ndarray, sums: np.ndarray) -> None:
        buffer = packed.empty(CHUNK, MAX_COLUMNS)
        for chunk, markers in enumerate(spans(a.n_markers, CHUNK)):
            by_marker = buffer[: markers.stop - markers.start]
            packed.transpose_into(b.calls[animals], markers.start, by_marker, 0)
            centres = a.centres[markers]
            own_starts = starts[chunk * len(a) :]
            _add_chunk(by_marker.view(np.uint16), 0, centres, centres, no_centres, own_starts, places, table, sums)

    return _in_strips(add, len(a), len(b), dtype) if len(places) else np.zeros((len(a), len(b)), dtype)


def by_marker(z: Centred, transposed: np.ndarray) -> np.ndarray:
    """Return, for each marker, the sum of the rows of W of the animals that lack its call."""
    starts, places, _ = find_gaps(transposed, np.zeros(64 * transposed.shape[2], np.float32))
    ones, no_centres = np.ones(CHUNK, np.float32), np.zeros(CHUNK, np.float32)

    def add(markers: slice, table: np.ndarray, sums: np.ndarray) -> None:
        centres = z.centres[markers.start :]
        for chunk, animals in enumerate(spans(len(z), CHUNK)):
            bits = z.calls[animals].view(np.uint16)
            own_starts = starts[chunk * z.n_markers :]
            _add_chunk(bits, markers.start // LANES, ones, no_centres, centres, own_starts, places, table, sums)

    return _in_strips(add, z.n_markers, z.n_markers, np.float32)


def _in_strips(
    add: Callable[[slice, np.ndarray, np.ndarray], None], n_rows: int, n_columns: int, dtype: type
) -> np.ndarray:
    """Return the matrix whose columns `add(columns, table, sums)` sums, as (n_strips, n_rows, STRIP)."""
    out: np.ndarray = np.empty((n_rows, n_columns), dtype)

    def fill(columns: slice) -> None:
        strips = spans(columns.stop - columns.start, STRIP)
        sums = aligned_zeros((len(strips), n_rows, STRIP), np.float32)
        add(columns, aligned_zeros((CHUNK, STRIP), np.float32), sums)
        for strip, own_sums in zip(strips, sums, strict=True):
            out[:, columns][:, strip] = own_sums[:, : strip.stop - strip.start]

    n_pieces = N_CORES * -(-n_columns // (N_CORES * MAX_COLUMNS))
    in_parallel(fill, spans(n_columns, 64 * -(-n_columns // (64 * n_pieces))))
    return out


@kernel
def _add_chunk(
    bits: np.ndarray,
    first_vector: int,
    factors: np.ndarray,
    row_centres: np.ndarray,
    column_centres: np.ndarray,
    starts: np.ndarray,
    places: np.ndarray,
    table: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Add factor × W at each listed place. A call's centre is its row's plus its column's, of which one is 0."""
    for strip in range(len(sums)):
        for k in range(len(bits)):
            for v in range(STRIP // LANES):
                vector = strip * STRIP // LANES + v
                centre = splat(row_centres[k]) + load(column_centres, LANES * vector)
                at = np.uint64(first_vector + vector)
                W = decode(bits[k, 0, at], bits[k, 1, at], centre, splat(-0.5) * centre)
                store(table, STRIP * k + LANES * v, splat(factors[k]) * W)
        for i in range(sums.shape[1]):
            left = right = splat(0.0)
            for gap in range(np.uint64(starts[i]), np.uint64(starts[i + 1])):
                row = STRIP * np.int64(places[gap])
                left, right = left + load(table, row), right + load(table, row + LANES)
            for v, part in enumerate((left, right)):
                offset = STRIP * (strip * sums.shape[1] + i) + LANES * v
                store(sums, offset, load(sums, offset) + part)
