"""Fixed effects: their design X, and least squares on it without a dense X′X for the largest effect."""

from typing import NamedTuple

import numpy as np
from scipy import linalg, sparse

from app.core.phenotypes.records import Effect

DEPENDENT = 1e-10  # A column is, if no more than this share of it is left once the others are fitted.


class FixedDesign(NamedTuple):
    X: sparse.csr_array  # (n_records, n_columns), of any rank.
    absorbed: np.ndarray  # Marks columns of which a record has at most one, so that their X′X is diagonal.

    @classmethod
    def of(cls, effects: tuple[Effect, ...], n_records: int) -> "FixedDesign":
        """The mean, then each fixed effect and covariate. A class's first level is its baseline, and is 0."""
        fixed = [effect for effect in effects if effect.kind != "random"]
        largest = max((e for e in fixed if e.kind == "fixed"), key=lambda e: len(e.levels), default=None)
        blocks = [sparse.csr_array(np.ones((n_records, 1)))]
        absorbed = [np.array([False])]
        for effect in fixed:
            estimated = np.ones(len(effect.levels))
            if effect.kind == "fixed":
                estimated[np.argmax(effect.counts > 0)] = 0
            blocks.append(effect.design @ sparse.diags_array(estimated))
            absorbed.append(np.full(len(effect.levels), effect is largest))
        return cls(sparse.hstack(blocks, format="csr"), np.concatenate(absorbed))

    @classmethod
    def stacked(cls, designs: list["FixedDesign"]) -> "FixedDesign":
        """For several traits' records, one after another, each trait with effects of its own."""
        X = sparse.block_diag([design.X for design in designs], format="csr")
        return cls(X, np.concatenate([design.absorbed for design in designs]))


def n_dense_levels(effects: tuple[Effect, ...]) -> int:
    """Return the side of the part of X′X that is held dense."""
    sizes = [len(effect.levels) for effect in effects if effect.kind != "random"]
    return sum(sizes) - max(sizes, default=0)


class LeastSquares:
    """Regression on X = [C R], with C the absorbed columns. It factorises only R′R − R′C(C′C)⁻¹C′R."""

    def __init__(self, X: sparse.csr_array, absorbed: np.ndarray) -> None:
        by_column = X.tocsc()
        squares = (X * X).sum(axis=0)
        classes = np.flatnonzero(absorbed & (squares > 0))
        rest = np.flatnonzero(~absorbed)
        C, R = by_column[:, classes], by_column[:, rest]
        RtC = (R.T @ C).tocsr()
        self._class_squares = squares[classes, None]
        reduced = (R.T @ R - RtC @ sparse.diags_array(1 / squares[classes]) @ RtC.T).toarray()
        explained = np.diag(reduced) <= DEPENDENT * squares[rest]
        reduced[explained] = 0
        reduced[:, explained] = 0
        kept, self._factor = independent_columns(reduced)
        self._RtC = RtC[kept]
        self.columns = np.r_[classes, rest[kept]]  # An independent set of X's columns,
        self.X = by_column[:, self.columns].tocsr()  # and those columns.

    def regress(self, B: np.ndarray) -> np.ndarray:
        """Return (X′X)⁻¹X′B."""
        return self.solve(self.X.T @ B)

    def solve(self, XtB: np.ndarray) -> np.ndarray:
        """Return (X′X)⁻¹XtB."""
        CtB, RtB = np.split(XtB, [len(self._class_squares)])
        means = CtB / self._class_squares
        rest = linalg.cho_solve((self._factor, True), RtB - self._RtC @ means, check_finite=False)
        return np.vstack([means - self._RtC.T @ rest / self._class_squares, rest])

    def project(self, B: np.ndarray) -> np.ndarray:
        """Return MB, with M = I − X(X′X)⁻¹X′."""
        return B - self.X @ self.regress(B)


def independent_columns(XtX: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a largest independent set of columns, earlier ones winning ties, and the Cholesky factor of their X′X."""
    lengths = np.sqrt(np.diag(XtX).clip(1e-300)) * np.linspace(1, 1.001, len(XtX))
    factor, pivots, rank, _ = linalg.lapack.dpstrf(XtX / lengths / lengths[:, None], tol=DEPENDENT, lower=1)
    columns = pivots[:rank] - 1
    return columns, np.asfortranarray(np.tril(factor[:rank, :rank]) * lengths[columns, None])
