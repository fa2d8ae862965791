"""Markers of large effect that a second chip lacks, imputed one by one from the markers in linkage with them.

A blend of whole animals suits many small effects. Where one marker carries much of a GEBV, its own neighbours say more.
"""

import numpy as np
from scipy.ndimage import uniform_filter1d

from app.core.genotypes.centred import Centred

MAX_GENES = 20
MIN_SHARE = 0.005  # Of the markers' summed variances,
MIN_RATIO = 30  # and as a multiple of the average marker's, which normally distributed effects do not reach.
N_PARTNERS = 60
REGION = 101  # Markers, in the reference's order. If that is not the map's, the region's mean is about constant.
RIDGE = 5.0
BANDWIDTH = 1.5  # Of the squared distance over the partners: in effect, the animals with nearly the same calls.


class LargeGeneImputer:
    def __init__(self, pool: Centred, effects: np.ndarray) -> None:
        variances = 2 * pool.frequencies * (1 - pool.frequencies)
        parts = variances * effects**2
        largest = np.argsort(-parts)[:MAX_GENES]
        self.markers = largest[parts[largest] > max(MIN_SHARE * parts.sum(), MIN_RATIO * parts.mean())]
        self.pool = pool
        self.effects = effects[self.markers]
        self.calls = pool.on_markers(self.markers).dense().astype(float)
        linkage = pool.transposed_times(self.calls).T ** 2 / variances
        # A marker in the linked region tells haplotypes apart even if it is itself uncorrelated with the gene.
        self.partners = np.argsort(-linkage - 3 * uniform_filter1d(linkage, REGION), kind="stable")

    def __call__(self, z: Centred, called: np.ndarray) -> np.ndarray:
        """Return these markers' part of each animal's GEBV."""
        calls = z.on_markers(self.markers).dense().astype(float)
        for gene, order in enumerate(self.partners):
            sharing: dict[tuple[int, ...], list[int]] = {}
            for animal in np.flatnonzero(~called[:, self.markers[gene]]).tolist():
                best_called = order[called[animal, order]][:N_PARTNERS]
                sharing.setdefault(tuple(best_called.tolist()), []).append(animal)
            used = np.array(sorted({marker for partners in sharing for marker in partners}), int)
            known = np.ascontiguousarray(self.pool.on_markers(used).dense().T)
            own = np.ascontiguousarray(z.on_markers(used).dense().T)
            for partners, animals in sharing.items():
                rows = np.searchsorted(used, partners)
                calls[animals, gene] = _impute(known[rows], self.calls[:, gene], own[rows][:, animals])
        return calls @ self.effects


def _impute(known: np.ndarray, y: np.ndarray, new: np.ndarray) -> np.ndarray:
    """Ridge regression on the partners, plus the mean residual of the nearest animals. Columns are animals."""
    A, B = known.astype(float), new.T.astype(float)
    slopes = np.linalg.solve(A @ A.T + RIDGE * np.eye(len(A)), A @ y)
    distances = np.sum(A**2, axis=0) - 2 * B @ A + np.sum(B**2, axis=1)[:, None]
    weights = np.exp((distances.min(axis=1)[:, None] - distances) / BANDWIDTH)
    return B @ slopes + weights @ (y - slopes @ A) / (weights.sum(axis=1) + 1)
