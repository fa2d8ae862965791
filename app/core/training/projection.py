"""Score animals from a second chip by projection through the reference population.

An animal with calls z at the markers S is written as a blend of pool animals, w = (Z_S Z_S′ + λI)⁻¹Z_S z. Its own calls
meet the marker effects β directly, and the blend supplies the rest:

    GEBV = z′β_S + w′(ĝ − Z_S β_S),

with ĝ the pool's full-chip GEBVs. This is the best linear prediction of the full-chip GEBV, for any method.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from scipy import linalg

from app.core.genotypes import packed
from app.core.genotypes.centred import Centred
from app.core.genotypes.gram import gram
from app.core.genotypes.reference import Candidates

POOL_SIZE = 5000
TUNING_SIZE = 1500
RIDGES = np.geomspace(3e-3, 3, 13)  # In units of G.
# Animals share a factorisation if none lacks more than MAX_GAP of their joint markers, and the markers that any of them
# lacks, times the pool's size, stay under MAX_CELLS.
MAX_GAP = 600
MAX_CELLS = 2**26


@dataclass(frozen=True, eq=False)
class Blends:
    """Projected animals, as reliabilities see them."""

    weights: np.ndarray  # (n_animals, n_pool)
    pool: Candidates
    diagonal: np.ndarray

    def relationships(self, rows: np.ndarray) -> np.ndarray:
        return self.weights @ self.pool.relationships(rows)

    def dense(self, markers: np.ndarray) -> np.ndarray:
        return self.weights @ self.pool.dense(markers)


class Projector:
    def __init__(self, pool: Candidates, gebvs: np.ndarray, effects: np.ndarray | None) -> None:
        self.pool, self.effects = pool, np.zeros(pool.z.n_markers) if effects is None else effects
        self.centre = np.mean(gebvs - pool.z.times(self.effects))  # The GEBV of an animal with average calls.
        self.gebvs = gebvs - self.centre
        self._ridges: dict[int, float] = {}

    def project(self, z: Centred) -> tuple[np.ndarray, Blends]:
        """Return the animals' GEBVs and blends. Each depends on that animal's calls alone."""
        called = packed.unpack(z.calls, z.n_markers) != packed.MISSING
        bands = np.floor(np.log2(called.mean(axis=1))).astype(int)
        gebvs, weights = np.empty(len(z)), np.empty((len(z), len(self.gebvs)), np.float32)
        for band in np.unique(bands).tolist():
            for group in self._groups(called, np.flatnonzero(bands == band)):
                gebvs[group], weights[group] = self._project_group(z.take(group), called[group], self._ridge(band))
        variances = 2 * z.frequencies * (1 - z.frequencies)
        diagonal = z.diagonal * z.scale / np.array([variances[row].sum() for row in called])
        return gebvs, Blends(weights, self.pool, diagonal)

    def _ridge(self, band: int) -> float:
        """Return λ for a coverage from 2^band to twice that, by leave-one-out error on a random chip of that size."""
        if band not in self._ridges:
            rng, n_markers = np.random.default_rng(-band), self.pool.z.n_markers
            markers = np.sort(rng.permutation(n_markers)[: int(np.ceil(1.4 * 2.0**band * n_markers))])
            rows = np.sort(rng.permutation(len(self.gebvs))[:TUNING_SIZE])
            z = self.pool.z.take(rows).on_markers(markers)
            # The added 1 is an intercept: without it, centring would give away each left-out value.
            values, vectors = linalg.eigh(gram(z, dtype=np.float64) + 1, driver="evd")
            inverse = 1 / (values[:, None] + RIDGES)
            rotated = vectors.T @ (self.gebvs[rows] - z.times(self.effects[markers]))
            errors = vectors @ (inverse * rotated[:, None]) / (vectors**2 @ inverse)
            self._ridges[band] = RIDGES[np.argmin(np.sum(errors**2, axis=0))] * z.scale
        return self._ridges[band]

    def _groups(self, called: np.ndarray, animals: np.ndarray) -> Iterator[np.ndarray]:
        bits, counts = np.packbits(called, axis=1), called.sum(axis=1)
        waiting = animals[np.argsort(-counts[animals], kind="stable")].tolist()
        while waiting:
            group, rest, some, every = waiting[:1], [], bits[waiting[0]], bits[waiting[0]]
            for animal in waiting[1:]:
                union, common = some | bits[animal], every & bits[animal]
                size, varying = int(np.bitwise_count(union).sum()), int(np.bitwise_count(union ^ common).sum())
                if size - counts[animal] <= MAX_GAP and varying * len(self.gebvs) <= MAX_CELLS:
                    group, some, every = [*group, animal], union, common
                else:
                    rest.append(animal)
            yield np.array(group)
            waiting = rest

    def _project_group(self, z: Centred, called: np.ndarray, ridge: float) -> tuple[np.ndarray, np.ndarray]:
        """Factorise once for the group's joint markers, and take out each animal's no-calls by Woodbury's identity."""
        joint, varying = np.flatnonzero(called.any(axis=0)), np.flatnonzero(called.any(axis=0) & ~called.all(axis=0))
        pool, animals = self.pool.z.on_markers(joint), z.on_markers(joint)
        A = gram(pool, dtype=np.float64)
        A *= pool.scale
        A[np.diag_indices_from(A)] += ridge
        L = linalg.cholesky(A.T, lower=True, overwrite_a=True, check_finite=False)

        def whiten(rows: np.ndarray) -> np.ndarray:
            return linalg.solve_triangular(L, rows.T, lower=True, overwrite_b=True, check_finite=False).T

        rest = whiten(self.gebvs - pool.times(self.effects[joint]))
        T = whiten(pool.scale * gram(animals, pool, dtype=np.float64))
        gebvs = self.centre + z.times(self.effects)
        H = whiten(self.pool.z.on_markers(varying).dense().T.astype(float, order="C")) if len(varying) else T[:0]
        for i, t in enumerate(T):
            gaps = np.flatnonzero(~called[i, varying])
            rows = H[gaps]
            t += np.linalg.solve(np.eye(len(gaps)) - rows @ rows.T, rows @ t) @ rows
            gebvs[i] += t @ rest + (rows @ t) @ self.effects[varying[gaps]]
        return gebvs, linalg.solve_triangular(L, T.T, lower=True, trans="T", check_finite=False).T
