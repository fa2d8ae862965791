"""Z′WZ, the markers' products with one another, for equations in marker space."""

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.centred import Centred
from app.core.genotypes.decoding import decode
from app.core.genotypes.gaps import CHUNK, add_gap_rows, find_gaps
from app.core.kernels.parallel import aligned_zeros, in_parallel, kernel, spans
from app.core.kernels.simd import LANES, load, splat, store
from app.core.relationships.gram import tiles
from app.core.relationships.products import products


def cross_product(z: Centred, weights: np.ndarray) -> np.ndarray:
    """Return Z′ diag(weights) Z as float32. Equal weights allow integer products, which are three times as quick."""
    if np.ptp(weights) <= 1e-9 * weights.max():
        return _unweighted(z) * np.float32(weights[0])
    C = np.zeros((z.n_markers, z.n_markers), np.float32)
    for span in spans(len(z), 8192):
        Z = z.take(span).dense()
        Z *= np.sqrt(weights[span, None]).astype(np.float32)
        C += Z.T @ Z
    return C


def _unweighted(z: Centred) -> np.ndarray:
    """In the terms of `gram`, Z′Z = S′S + T + T′, with T = μ(nμ / 2 − S′1)′ + E′W."""
    m = z.n_markers
    by_marker = packed.transpose(z.calls, m)
    centres = z.centres[:m]
    counts = packed.row_counts(by_marker, len(z))
    T = _gap_sums(z, by_marker)
    T += len(z) * centres / 2 - (counts[:, 2] - counts[:, 0])
    T *= centres[:, None]
    C = np.empty((m, m), np.float32)

    def fill(tile: tuple[slice, slice]) -> None:
        rows, columns = tile
        sums = products(by_marker[rows], by_marker[columns], lower=rows.start == columns.start)
        if rows.start == columns.start:
            square = np.tril(sums[: sums.shape[1]])
            sums[: sums.shape[1]] = square + np.tril(square, -1).T
        C[rows, columns] = sums + T[rows, columns] + T[columns, rows].T
        C[columns, rows] = C[rows, columns].T

    in_parallel(fill, tiles(m, m, lower=True))
    return C


def _gap_sums(z: Centred, by_marker: np.ndarray) -> np.ndarray:
    """Return, for each marker, the sum of the rows of W of the animals that lack its call."""
    m = z.n_markers
    starts, gaps, _ = find_gaps(by_marker, np.zeros(64 * by_marker.shape[2], np.float32))
    bits, centres = z.calls.view(np.uint16), z.centres
    out = np.empty((m, m), np.float32)

    def fill(columns: slice) -> None:
        sums = aligned_zeros((m, 64), np.float32)
        _sum_gaps(bits, columns.start // LANES, centres, starts, gaps, aligned_zeros((CHUNK, 64), np.float32), sums)
        out[:, columns] = sums[:, : columns.stop - columns.start]

    in_parallel(fill, spans(m, 64))
    return out


@kernel
def _sum_gaps(
    bits: np.ndarray,
    lane: int,
    centres: np.ndarray,
    starts: np.ndarray,
    gaps: np.ndarray,
    table: np.ndarray,
    sums: np.ndarray,
) -> None:
    for first in range(0, len(bits), CHUNK):
        for i in range(first, min(first + CHUNK, len(bits))):
            for v in range(4):
                centre = load(centres, LANES * (lane + v))
                W = decode(bits[i, 0, lane + v], bits[i, 1, lane + v], centre, splat(-0.5) * centre)
                store(table, 64 * (i - first) + LANES * v, W)
        add_gap_rows(first // CHUNK, starts, gaps, table, sums)
