"""A Cholesky factor in half the space: panels of rows, each with its diagonal block inverted.

Solves are then matrix products, which run on every core and let the server's other threads run too.
"""

from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor

import numpy as np
from scipy import linalg

from app.core.kernels.parallel import N_CORES, in_parallel, one_blas_thread, spans

PANEL = 256  # Part of the stored format.

Panel = tuple[slice, np.ndarray, np.ndarray]  # Its rows, what is left of the diagonal block, and that block's inverse.


def factorise(V: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
    """Return L, with LL′ = V + diag(diagonal), in V's precision. V is neither copied nor changed."""
    factor = np.empty(sum((rows.stop - rows.start) * rows.stop for rows in spans(len(V), PANEL)), V.dtype)
    panels = list(_panels(factor, len(V)))
    finished: list[Future[None]] = []

    def fill(k: int) -> None:
        """Each thread has a panel, and waits only when it catches up with the one above."""
        rows, left, inverse = panels[k]
        for above in range(k):
            finished[above].result()
            _substitute(panels[above], V[rows], left)
        block = linalg.cholesky(V[rows, rows] + np.diag(diagonal[rows]) - left @ left.T, lower=True)
        inverse[:] = linalg.lapack.dtrtri(block, lower=1)[0]

    with one_blas_thread(), ThreadPoolExecutor(N_CORES) as pool:
        for k in range(len(panels)):
            finished.append(pool.submit(fill, k))
        for future in finished:
            future.result()
    return factor


def _substitute(panel: Panel, vectors: np.ndarray, solved: np.ndarray) -> None:
    """Find a panel's columns of the `solved` vectors, whose earlier columns are known."""
    rows, left, inverse = panel
    solved[:, rows] = (vectors[:, rows] - solved[:, : rows.start] @ left.T) @ inverse.T


def _panels(factor: np.ndarray, size: int) -> Iterator[Panel]:
    for rows in spans(size, PANEL):
        length = (rows.stop - rows.start) * rows.stop
        panel, factor = factor[:length].reshape(-1, rows.stop), factor[length:]
        yield rows, panel[:, : rows.start], panel[:, rows.start :]


def forward(factor: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Return L⁻¹ applied to each row."""
    vectors = vectors.astype(factor.dtype, copy=False)
    out = np.empty(vectors.shape, factor.dtype)

    def solve(share: slice) -> None:
        for panel in _panels(factor, vectors.shape[1]):
            _substitute(panel, vectors[share], out[share])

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
