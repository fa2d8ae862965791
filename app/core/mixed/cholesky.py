"""A Cholesky factor in half the space: panels of rows, each with its diagonal block inverted.

Solves are then matrix products, which run on every core and let the server's other threads run too.
"""

from collections.abc import Iterator

import numpy as np
from scipy import linalg

from app.core.kernels.parallel import N_CORES, in_parallel, one_blas_thread, spans

PANEL = 256  # Part of the stored format.


def factorise(V: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    """Return L, with LL′ = V + diag(diagonal), in V's precision. V is neither copied nor changed."""
    factor = np.empty(sum((rows.stop - rows.start) * rows.stop for rows in spans(len(V), PANEL)), V.dtype)
    with one_blas_thread():
        for rows, left, inverse in _panels(factor, len(V)):
            left[:] = forward(factor, V[rows, : rows.start])
            block = linalg.cholesky(V[rows, rows] + np.diag(diagonal[rows]) - left @ left.T, lower=True)
            inverse[:] = linalg.lapack.dtrtri(block, lower=1)[0]
    return factor


def _panels(factor: np.ndarray, size: int) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    for rows in spans(size, PANEL):
        length = (rows.stop - rows.start) * rows.stop
        panel, factor = factor[:length].reshape(-1, rows.stop), factor[length:]
        yield rows, panel[:, : rows.start], panel[:, rows.start :]


def forward(factor: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Return L⁻¹ applied to each row."""
    vectors, out = vectors.astype(factor.dtype, copy=False), np.empty(vectors.shape, factor.dtype)

    def solve(share: slice) -> None:
        for rows, left, inverse in _panels(factor, vectors.shape[1]):
            out[share, rows] = (vectors[share, rows] - out[share, : rows.start] @ left.T) @ inverse.T

    in_parallel(solve, _shares(len(vectors)))
    return out


def backward(factor: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Return L′⁻¹ applied to each row."""
    out = vectors.astype(factor.dtype)

    def solve(share: slice) -> None:
        for rows, left, inverse in reversed(list(_panels(factor, vectors.shape[1]))):
            out[share, rows] = out[share, rows] @ inverse
            out[share, : rows.start] -= out[share, rows] @ left

    in_parallel(solve, _shares(len(vectors)))
    return out


def _shares(n_vectors: int) -> list[slice]:
    return spans(n_vectors, max(64, -(-n_vectors // N_CORES)))
