"""Score animals from a second chip by projection through the reference population.

An animal with calls z at the markers S is written as a blend of pool animals, w = (Z_S Z_S′ + λI)⁻¹Z_S z. Its own calls
meet the marker effects β directly, and the blend supplies the rest:

    GEBV = z′β_S + w′(Zβ − Z_S β_S),

the best linear prediction of the full-chip GEBV. Kernels and trees are evaluated on the blend itself: the pool's GEBVs
from them fit their own records too closely to be blended.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import linalg

from app.core.genotypes import packed
from app.core.genotypes.centred import Centred
from app.core.imputation.imputing import Imputed
from app.core.imputation.large_genes import LargeGeneImputer
from app.core.kernels.parallel import in_parallel, spans
from app.core.methods.predictor import Predictor
from app.core.mixed.cholesky import backward, factorise, forward
from app.core.relationships.gram import gram
from app.core.relationships.reference import Candidates

TUNING_SIZE = 1500
USUAL_HERITABILITY = 0.4  # For what must serve every trait.
RIDGES = np.geomspace(3e-3, 30, 61)  # In units of G.
# Calves are a generation further from the pool than its own members are, and need more shrinkage. So the ridge is the
# largest whose error is within this share of the least.
CAUTION = 0.03
# Animals share a factorisation if none lacks more than MAX_GAP of their joint markers, and the markers that any of them
# lacks, times the pool's size, stay under MAX_CELLS.
MAX_GAP = 600
MAX_CELLS = 2**26


@dataclass(frozen=True, eq=False)
class Blends:
    """Projected animals: their own calls, and the blend of the pool at the other markers."""

    z: Centred
    called: np.ndarray  # (n_animals, n_markers)
    weights: np.ndarray  # w, (n_animals, n_pool)
    ridges: np.ndarray
    pool: Candidates
    pool_rows: np.ndarray

    @cached_property
    def diagonal(self) -> np.ndarray:
        variances = 2 * self.z.frequencies * (1 - self.z.frequencies)
        return self.z.diagonal * self.z.scale / np.array([variances[row].sum() for row in self.called])

    def relationships(self, rows: np.ndarray) -> np.ndarray:
        """Own calls in place of the blend's add Z_S z − Z_S Z_S′w = λw; rows outside the pool go without it."""
        G = self.weights @ self.pool.relationships(rows)
        inside = np.isin(rows, self.pool_rows)
        own = self.weights[:, np.searchsorted(self.pool_rows, rows[inside])]
        G[:, inside] += own * self.ridges[:, None] / self.z.scale
        return G

    def sampled(self, markers: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        blend = self.pool.z.on_markers(markers).transposed_times(self.weights.T).T.astype(np.float32)
        return np.where(self.called[:, markers], self.z.on_markers(markers).dense(), blend), self.diagonal


class Projector:
    """`rows` are the pool's reference rows, in order, and `heritability` is that of the records behind `predictor`."""

    def __init__(self, pool: Candidates, rows: np.ndarray, predictor: Predictor, heritability: float) -> None:
        self.pool = pool
        self.rows = rows
        self.predictor = predictor
        self.heritability = heritability
        effects = predictor.marker_effects
        self.effects = np.zeros(pool.z.n_markers) if effects is None else effects.copy()
        self.large_genes = LargeGeneImputer(pool.z, self.effects)
        self.effects[self.large_genes.markers] = 0
        self.gebvs = pool.z.times(self.effects)
        self._ridges: dict[int, float] = {}

    def project(self, z: Centred) -> tuple[np.ndarray, Blends]:
        """Return the animals' GEBVs and blends. Each depends on that animal's calls alone."""
        called = packed.unpack(z.calls, z.n_markers) != packed.MISSING
        bands = coverage_bands(called.mean(axis=1))
        gebvs = np.empty(len(z))
        ridges = np.empty(len(z))
        weights = np.empty((len(z), len(self.rows)), np.float32)
        for band in np.unique(bands).tolist():
            if band not in self._ridges:
                self._ridges[band] = tuned_ridge(self.pool.z, typical_coverage(band), self.heritability)
            ridge = self._ridges[band]
            ridges[bands == band] = ridge
            for group in self._groups(called, np.flatnonzero(bands == band)):
                gebvs[group], weights[group] = self._project_group(z.take(group), called[group], ridge)
        blends = Blends(z, called, weights, ridges, self.pool, self.rows)
        gebvs += self.predictor.intercept + self.large_genes(z, called)
        return gebvs + sum(part(blends) for part in self.predictor.curved), blends

    def _groups(self, called: np.ndarray, animals: np.ndarray) -> Iterator[np.ndarray]:
        """Yield animals that can share a factorisation, each group led by the one with most calls."""
        bits = np.packbits(called, axis=1)
        n_called = called.sum(axis=1)
        waiting = animals[np.argsort(-n_called[animals], kind="stable")].tolist()
        while waiting:
            group = waiting[:1]
            rest = []
            in_any = in_all = bits[waiting[0]]  # The markers that any of the group has, and that all have.
            for animal in waiting[1:]:
                union = in_any | bits[animal]
                common = in_all & bits[animal]
                n_joint = int(np.bitwise_count(union).sum())
                n_varying = int(np.bitwise_count(union ^ common).sum())
                if n_joint - n_called[animal] <= MAX_GAP and n_varying * len(self.gebvs) <= MAX_CELLS:
                    group.append(animal)
                    in_any, in_all = union, common
                else:
                    rest.append(animal)
            yield np.array(group)
            waiting = rest

    def _project_group(self, z: Centred, called: np.ndarray, ridge: float) -> tuple[np.ndarray, np.ndarray]:
        """Factorise once for the group's joint markers, and take out each animal's no-calls by Woodbury's identity."""
        joint = np.flatnonzero(called.any(axis=0))
        varying = np.flatnonzero(called.any(axis=0) & ~called.all(axis=0))
        pool, animals = self.pool.z.on_markers(joint), z.on_markers(joint)
        L = factorise(pool.scale * gram(pool, dtype=np.float64), np.full(len(pool), ridge))
        rest = forward(L, (self.gebvs - pool.times(self.effects[joint]))[None])[0]
        T = forward(L, pool.scale * gram(animals, pool, dtype=np.float64))
        gebvs = z.times(self.effects)
        H = np.empty((len(varying), len(pool)))
        for span in spans(len(varying), 1024):
            H[span] = forward(L, np.ascontiguousarray(self.pool.z.on_markers(varying[span]).dense().T))

        def finish(i: int) -> None:
            gaps = np.flatnonzero(~called[i, varying])
            rows, t = H[gaps], T[i]
            t += np.linalg.solve(np.eye(len(gaps)) - rows @ rows.T, rows @ t) @ rows
            gebvs[i] += t @ rest + (rows @ t) @ self.effects[varying[gaps]]

        in_parallel(finish, range(len(z)))
        return gebvs, backward(L, T)


def coverage_bands(coverage: np.ndarray) -> np.ndarray:
    """Number the coverages by powers of two: −1 from a half up, −2 from a quarter, and so on."""
    return np.floor(np.log2(coverage)).astype(int)


def typical_coverage(band: int) -> float:
    return 1.4 * 2.0**band


def tuned_ridge(pool: Centred, coverage: float, heritability: float) -> float:
    """Return the λ that best projects onto a random chip of this coverage, for animals that a model has not seen.

    The pool's own GEBVs cannot judge that: they fit their records' noise, which would pass for linkage. So GBLUP is
    fitted to simulated records of most of a sample of the pool, and the others are projected.
    """
    rng = np.random.default_rng(0)
    n_markers = pool.n_markers
    z = pool.take(rng.permutation(len(pool))[:TUNING_SIZE])
    chip = z.on_markers(np.sort(rng.permutation(n_markers)[: int(np.ceil(coverage * n_markers))]))
    n = len(z) * 4 // 5
    G = gram(z, dtype=np.float64)[:, :n]
    G_chip = gram(chip, dtype=np.float64)[:, :n]
    root = linalg.cholesky(G[:n] + (1 / heritability - 1) * np.eye(n))
    rest = (G - G_chip * chip.scale / z.scale) @ linalg.solve_triangular(root, rng.normal(size=(n, 64)))
    values, vectors = np.linalg.eigh(G_chip[:n])
    unseen, seen = G_chip[n:] @ vectors, vectors.T @ rest[:n]
    errors = np.array([np.sum((rest[n:] - unseen / (values + ridge) @ seen) ** 2) for ridge in RIDGES])
    return float(RIDGES[errors <= (1 + CAUTION) * errors.min()].max() * chip.scale)


class ChipProjection:
    """Projects the calls themselves, for animals of one `chip`, which lists its markers. No-calls count as means."""

    def __init__(self, pool: Centred, chip: np.ndarray) -> None:
        self._pool = pool
        self._chip = chip
        self._on_chip = pool.on_markers(chip)
        ridge = tuned_ridge(pool, len(chip) / pool.n_markers, USUAL_HERITABILITY)
        self._factor = factorise(self._on_chip.scale * gram(self._on_chip), np.full(len(pool), ridge))

    def impute(self, calls: np.ndarray) -> Imputed:
        """Each call is the nearest to the blend of 0, 1, 2 and a no-call, which stands for the marker's mean."""
        means = 2 * self._pool.frequencies
        animals = Centred(calls, self._pool.frequencies).on_markers(self._chip)
        products = self._on_chip.scale * gram(animals, self._on_chip)
        weights = backward(self._factor, forward(self._factor, products))
        dosages = (self._pool.transposed_times(weights.T).T + means).astype(np.float32)
        nearest = dosages.round().clip(0, 2)
        codes = np.where(abs(dosages - means) < abs(dosages - nearest), packed.MISSING, nearest)
        own = packed.unpack(calls, len(means))
        called = own != packed.MISSING
        return Imputed(packed.pack(np.where(called, own, codes)), np.where(called, own, dosages))
