"""One genomic term's equations among the markers, which are the smaller system when markers are few.

With W = MAZ / √scale, the records' MKM is WW′. C = W′W has the same eigenvalues but for zeros, and with b = W′y,

    (h·WW′ + (1 − h)·I)⁻¹y = (y − h·Wu) / (1 − h),    where (h·C + (1 − h)·I)u = b.
"""

import numpy as np

from app.core.mixed import solvers
from app.core.mixed.system import System, n_probes
from app.core.relationships.cross import sparse_times
from app.core.relationships.relationship import Dense, Genomic

MAX_MARKERS = 5000
RECORDS_A_MARKER = 3  # At least. With fewer, forming C takes longer than it saves.
MAX_FIXED_COLUMNS = 5000
POLISHED = 1e-4

Spectrum = tuple[np.ndarray, np.ndarray]  # Nodes and weights.


def few_markers(system: System) -> Genomic | None:
    """Return the first term's K, if its equations are better solved among the markers."""
    K = system.terms[0].K
    if not isinstance(K, Genomic) or len(system.fixed.columns) > MAX_FIXED_COLUMNS:
        return None
    return K if K.z.n_markers <= min(MAX_MARKERS, system.freedom / RECORDS_A_MARKER) else None


class MarkerEquations:
    # The residuals are less than for the records, as y′Py is here what is left of a difference.
    settled = 3e-4
    solved = 1e-6
    is_held = True

    def __init__(self, system: System, G: Genomic) -> None:
        z = G.z
        A = system.terms[0].designs[0]
        self._system = system
        self._z = z
        self._A = A / np.sqrt(z.scale)
        C = G.cross((A * A).sum(axis=0))  # A record has one animal, so A′A is diagonal.
        XtAZ = sparse_times((system.fixed.X.T @ self._A).tocsr(), z)
        C -= XtAZ.T.astype(np.float32) @ system.fixed.solve(XtAZ).astype(np.float32)
        self.times = Dense(C).times
        self.side = z.transposed_times(self._A.T @ system.residuals)

    def project(self, B: np.ndarray) -> np.ndarray:
        """C has the fixed effects taken out already."""
        return B

    def probes(self) -> np.ndarray:
        shape = self._z.n_markers, n_probes(len(self._system.y), has_matrices=True)
        return np.random.default_rng(0).choice([-1.0, 1.0], shape)

    def traces(self, of_probes: Spectrum) -> Spectrum:
        """Turn C's spectrum into MKM's."""
        nodes, weights = of_probes
        return np.r_[nodes, 0], np.r_[weights, self._system.freedom - self._z.n_markers]

    def data(self, of_side: Spectrum) -> Spectrum:
        """Turn b's spectrum into y's: |b|² = θ|y|² along an eigenvector, and the rest of y has the eigenvalue 0."""
        nodes, weights = of_side
        nodes = nodes.clip(1e-9)
        weights = weights / nodes
        return np.r_[nodes, 0], np.r_[weights, np.sum(self._system.residuals**2) - weights.sum()]

    def solution(self, h: float, u: np.ndarray) -> np.ndarray:
        """Return (h·MKM + (1 − h)·I)⁻¹My. It is checked on the records, as C is held in single precision."""
        system = self._system
        start = (system.residuals - h * system.project(self._A @ self._z.times(u))) / (1 - h)
        variances = [np.array([[h]]), np.array([[1 - h]])]
        return solvers.solve(system, variances, system.residuals, tolerance=POLISHED, start=start)[0]
