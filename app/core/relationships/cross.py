"""Z′WZ, the markers' products with one another, for equations in marker space."""

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.centred import Centred
from app.core.kernels.parallel import spans
from app.core.relationships import gap_sums
from app.core.relationships.products import in_tiles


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
    T = gap_sums.by_marker(z, by_marker)
    T += len(z) * centres / 2 - (counts[:, 2] - counts[:, 0])
    T *= centres[:, None]
    C = np.empty((m, m), np.float32)

    def finish(rows: slice, columns: slice, sums: np.ndarray) -> None:
        if rows.start == columns.start:
            square = np.tril(sums[: sums.shape[1]])
            sums[: sums.shape[1]] = square + np.tril(square, -1).T
        C[rows, columns] = sums + T[rows, columns] + T[columns, rows].T
        C[columns, rows] = C[rows, columns].T

    in_tiles(by_marker, by_marker, finish, lower=True)
    return C
