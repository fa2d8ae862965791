"""The peer for single-step: H⁻¹ formed in numpy and scipy, and Henderson's equations solved by conjugate gradients."""

import numpy as np
from scipy import linalg, sparse
from scipy.sparse.linalg import LinearOperator, cg, spsolve_triangular

from app.core.genotypes import packed
from app.core.kernels.parallel import spans
from app.core.population.pedigree import Pedigree


def single_step(
    pedigree: Pedigree,
    genotyped: np.ndarray,
    G: np.ndarray,
    rows: np.ndarray,
    y: np.ndarray,
    X: sparse.csr_array,
    *,
    ratio: float,
    polygenic_share: float = 0.1,
) -> tuple[np.ndarray, np.ndarray]:
    """Return every animal's BLUP, and b. Parents come before their offspring, and `ratio` is σ²e / σ²g."""
    parents, n = pedigree.population.parents, len(pedigree)
    offspring, sides = np.nonzero(parents >= 0)
    P = sparse.csr_array((np.full(len(offspring), 0.5), (offspring, parents[offspring, sides])), (n, n))
    L = (sparse.eye_array(n) - P).tocsr()
    mendelian = 1 - P @ (1 + pedigree.inbreeding) / 2
    A22 = _among(L, mendelian, genotyped)
    a, b = np.linalg.solve([[1, np.diag(G).mean()], [1, G.mean()]], [np.diag(A22).mean(), A22.mean()])
    genomic = _inverse((1 - polygenic_share) * (a + b * G) + polygenic_share * A22) - _inverse(A22)

    W = sparse.hstack([sparse.csr_array((np.ones(len(y)), (np.arange(len(y)), rows)), (len(y), n)), X], format="csr")
    prior = sparse.block_diag(
        [ratio * L.T @ sparse.diags_array(1 / mendelian) @ L, 1e-9 * sparse.eye_array(X.shape[1])]
    )
    C = (W.T @ W + prior).tocsr()
    diagonal = C.diagonal()
    diagonal[genotyped] += ratio * np.diag(genomic)

    def times(x: np.ndarray) -> np.ndarray:
        product = C @ x
        product[genotyped] += ratio * (genomic @ x[genotyped])
        return product

    solution, _ = cg(LinearOperator(C.shape, times), W.T @ y, rtol=1e-7, M=sparse.diags_array(1 / diagonal))
    return solution[:n], solution[n:]


def plain_g(calls: np.ndarray, n_markers: int) -> np.ndarray:
    """VanRaden's G by float32 BLAS, a block of markers at a time."""
    codes = packed.unpack(calls, n_markers)
    G, scale = np.zeros((len(codes), len(codes)), np.float32), 0.0
    for span in spans(n_markers, 4096):
        called = codes[:, span] != packed.MISSING
        Z = codes[:, span].astype(np.float32) * called
        means = Z.sum(axis=0) / called.sum(axis=0, dtype=np.float32).clip(1)
        Z = (Z - means) * called
        G += Z @ Z.T
        scale += float(np.sum(means * (1 - means / 2)))
    return G.astype(float) / scale


def _among(L: sparse.csr_array, mendelian: np.ndarray, animals: np.ndarray) -> np.ndarray:
    """A₂₂ by Colleau's two triangular solves, over the animals' ancestors."""
    wanted = np.isin(np.arange(L.shape[0]), animals)
    while (more := abs(L.T) @ wanted > 0).sum() > wanted.sum():
        wanted = more
    L, places = L[wanted][:, wanted], (np.cumsum(wanted) - 1)[animals]
    block = np.empty((len(animals), len(animals)))
    for span in spans(len(animals), 512):
        columns = np.zeros((L.shape[0], span.stop - span.start))
        columns[places[span], np.arange(columns.shape[1])] = 1
        upwards = spsolve_triangular(L.T, columns, lower=False, unit_diagonal=True)
        block[:, span] = spsolve_triangular(L, mendelian[wanted, None] * upwards, unit_diagonal=True)[places]
    return block


def _inverse(matrix: np.ndarray) -> np.ndarray:
    lower = linalg.lapack.dpotri(linalg.cholesky(matrix, lower=True), lower=1)[0]
    return lower + np.tril(lower, -1).T
