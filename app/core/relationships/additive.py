"""A, the relationships that a pedigree implies, without ever forming it.

An animal's value is its share of its parents' values plus a term of its own: u = Pu + m, with Var(m) = D diagonal. So
A = (I − P)⁻¹D(I − P)′⁻¹, a product with it takes two passes over the pedigree (Colleau 2002), and A⁻¹ is sparse.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse

from app.core.kernels import conjugate_gradients
from app.core.kernels.parallel import in_parallel, kernel, spans
from app.core.population.groups import Groups
from app.core.population.order import generations
from app.core.population.population import UNKNOWN, Population

TOLERANCE = 1e-8  # Of solves that stand inside other solvers.


@dataclass(frozen=True, eq=False)
class Additive:
    """Rows are animals, and then any groups of unknown parents."""

    parents: np.ndarray  # (n, 2)
    variances: np.ndarray  # D.
    shares: np.ndarray  # What each takes of a parent's value: a half, unless this stands for an approximate factor.

    def __len__(self) -> int:
        return len(self.parents)

    @classmethod
    def of(cls, population: Population, inbreeding: np.ndarray, groups: Groups) -> "Additive":
        explained = np.where(population.parents == UNKNOWN, 0, (1 + inbreeding[population.parents]) / 4)
        mendelian = (1 - explained.sum(axis=1)).clip(1e-6)  # Long selfing leaves next to none.
        return cls(groups.parents, np.r_[mendelian, groups.variances], np.full(len(groups.parents), 0.5))

    @cached_property
    def order(self) -> np.ndarray:
        """The rows, with parents before their offspring."""
        return np.argsort(generations(self.parents), kind="stable")

    def times(self, B: np.ndarray, rows: np.ndarray | slice | None = None) -> np.ndarray:
        """Return A[:, rows] @ B. By default B is for the first rows."""
        values = np.zeros((len(self), B.shape[1]))
        values[slice(len(B)) if rows is None else rows] = B
        _pass_up(self.order, self.parents, self.shares, values)
        _pass_down(self.order, self.parents, self.shares, self.variances, values)
        return values

    def inherited(self, own: np.ndarray) -> np.ndarray:
        """Return (I − P)⁻¹ @ own: each row's own terms, and its part of every ancestor's."""
        values = own.astype(float)
        _pass_down(self.order, self.parents, self.shares, np.ones(len(self)), values)
        return values

    def block(self, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
        """Return A[rows, columns]. The work is in proportion to the columns."""
        ancestry, places = self.ancestry(np.union1d(rows, columns))
        block = np.empty((len(rows), len(columns)))

        def fill(span: slice) -> None:
            block[:, span] = ancestry.times(np.eye(span.stop - span.start), places[columns[span]])[places[rows]]

        in_parallel(fill, spans(len(columns), 32))
        return block

    def ancestry(self, rows: np.ndarray) -> tuple["Additive", np.ndarray]:
        """Return the pedigree of some animals and their ancestors, in the same order, and every row's place in it."""
        wanted = np.zeros(len(self), bool)
        wanted[rows] = True
        _mark_ancestors(self.order, self.parents, wanted)
        places = np.where(wanted, np.cumsum(wanted) - 1, UNKNOWN)
        parents = np.where(self.parents[wanted] == UNKNOWN, UNKNOWN, places[self.parents[wanted]])
        return Additive(parents, self.variances[wanted], self.shares[wanted]), places

    def inverse(self) -> sparse.csr_array:
        offspring, sides = np.nonzero(self.parents != UNKNOWN)
        P = sparse.csr_array((self.shares[offspring], (offspring, self.parents[offspring, sides])), (len(self),) * 2)
        L = sparse.eye_array(len(self)) - P
        return (L.T @ sparse.diags_array(1 / self.variances) @ L).tocsr()


class GenotypedBlock:
    """A₂₂, among a pedigree's first rows, from their ancestors alone.

    With 1 for those ancestors, A₂₂⁻¹ = A²² − A²¹(A¹¹)⁻¹A¹². A factor of A¹¹ would fill in among the sires, so it is
    solved by conjugate gradients, preconditioned by a factor that leaves out the links between mates.
    """

    def __init__(self, additive: Additive, n_genotyped: int) -> None:
        n = n_genotyped
        self.ancestry = additive.ancestry(np.arange(n))[0]
        inverse = self.ancestry.inverse()
        self._own, self._between, self._others = inverse[:n, :n], inverse[n:, :n], inverse[n:, n:]
        pivots = _pivots(self.ancestry.order, self.ancestry.parents, self.ancestry.variances, n)[n:]
        parents = (self.ancestry.parents[n:] - n).clip(UNKNOWN)
        self._rough_inverse = Additive(parents, 1 / pivots, 0.5 / (self.ancestry.variances[n:] * pivots))

    def times(self, B: np.ndarray) -> np.ndarray:
        return self.ancestry.times(B)[: len(B)]

    def inverse_times(self, B: np.ndarray) -> np.ndarray:
        imputed, _ = conjugate_gradients.solve(
            self._others.dot, self._between @ B, tolerance=TOLERANCE, preconditioner=self._rough_inverse.times
        )
        return self._own @ B - self._between.T @ imputed


@kernel
def _pass_up(order: np.ndarray, parents: np.ndarray, shares: np.ndarray, values: np.ndarray) -> None:
    """values = (I − P)′⁻¹ @ values."""
    for animal in order[::-1]:
        for side in range(2):
            parent = parents[animal, side]
            if parent != UNKNOWN:
                for k in range(values.shape[1]):
                    values[parent, k] += shares[animal] * values[animal, k]


@kernel
def _pass_down(
    order: np.ndarray, parents: np.ndarray, shares: np.ndarray, variances: np.ndarray, values: np.ndarray
) -> None:
    """values = (I − P)⁻¹ @ D @ values."""
    for animal in order:
        for k in range(values.shape[1]):
            values[animal, k] *= variances[animal]
        for side in range(2):
            parent = parents[animal, side]
            if parent != UNKNOWN:
                for k in range(values.shape[1]):
                    values[animal, k] += shares[animal] * values[parent, k]


@kernel
def _mark_ancestors(order: np.ndarray, parents: np.ndarray, marked: np.ndarray) -> None:
    for animal in order[::-1]:
        for side in range(2):
            if marked[animal] and parents[animal, side] != UNKNOWN:
                marked[parents[animal, side]] = True


@kernel
def _pivots(order: np.ndarray, parents: np.ndarray, variances: np.ndarray, n_genotyped: int) -> np.ndarray:
    """Eliminate A¹¹'s rows from the youngest up, keeping only what falls on the diagonal."""
    from_offspring = np.zeros(len(parents))
    for animal in order[::-1]:
        passed = 1 / (variances[animal] + (0.0 if animal < n_genotyped else 1 / from_offspring[animal]))
        sire, dam = parents[animal, 0], parents[animal, 1]
        for parent in (sire, dam):
            if parent != UNKNOWN:
                from_offspring[parent] += passed / (2 if sire == dam else 4)
    return from_offspring + 1 / variances
