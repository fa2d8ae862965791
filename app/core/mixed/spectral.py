"""REML for one random term beside the residual, with no eigenvectors.

With θ the eigenvalues of MKM and V = σ²(h·K + (1 − h)·I), minus twice the profile log-likelihood is

    Σ log(hθ + 1 − h) + (n − p) · log y′(h·MKM + (1 − h)·I)⁻¹y.

Both parts are sums over a spectrum, and one Lanczos run gives a quadrature for them that serves every h
(Ubaru, Chen and Saad 2017). The same run yields Py.
"""

import numpy as np
from scipy import linalg, optimize

from app.core.mixed.marker_equations import MarkerEquations, Spectrum, few_markers
from app.core.mixed.system import Estimate, System, added

EXACT_SIZE = 2000  # Up to this size the first sum uses exact eigenvalues; past it, random probes.
BOUNDS = (1e-4, 0.995)
MAX_STEPS = 1000
BLOCK = 16


class _RecordEquations:
    """The equations as they stand. See `MarkerEquations` for what the methods do."""

    settled = 1e-2  # The residual at which the quadrature, whose error is its square, is good enough.
    solved = 1e-4

    def __init__(self, system: System) -> None:
        self._system = system
        self.side = system.residuals
        self.probes = system.probes

    def times(self, B: np.ndarray) -> np.ndarray:
        return self._system.terms[0].times(np.ones((1, 1)), B)

    def project(self, B: np.ndarray) -> np.ndarray:
        return self._system.project(B)

    def traces(self, of_probes: Spectrum) -> Spectrum:
        return of_probes

    def data(self, of_side: Spectrum) -> Spectrum:
        return of_side

    def solution(self, h: float, x: np.ndarray) -> np.ndarray:
        return x


def fit_one_term(system: System) -> Estimate:
    G = few_markers(system)
    equations = _RecordEquations(system) if G is None else MarkerEquations(system, G)
    traces = _exact_spectrum(system)
    traces_are_final = traces is not None
    run = _Lanczos(equations, equations.side if traces_are_final else np.hstack([equations.side, equations.probes()]))
    while True:
        for _ in range(3 + run.n_steps // 32):
            run.step()
        if traces is None or not traces_are_final:
            traces = equations.traces(run.probe_spectrum())
        h, scale = _maximise(traces, equations.data(run.spectrum(0)), system.freedom)
        coordinates, residual = run.solve(h)
        if residual < equations.solved or run.n_steps > MAX_STEPS:
            break
        if residual < equations.settled and not traces_are_final:
            traces_are_final = True
            run.drop_probes()
    nodes, weights = traces
    derivatives = np.array([nodes, np.ones_like(nodes)]) / (scale * (h * nodes + 1 - h))
    information = (derivatives * weights) @ derivatives.T / 2
    variances = [np.array([[scale * share]]) for share in (h, 1 - h)]
    Py = equations.solution(h, run.vector(coordinates)) / scale
    return Estimate(variances, information, Py, converged=residual < equations.settled)


def _exact_spectrum(system: System) -> Spectrum | None:
    term = system.terms[0]
    A = term.designs[0]
    if term.K is None and A.shape[1] <= EXACT_SIZE:  # A′MA has the nonzero eigenvalues of MAA′M.
        nodes = linalg.eigvalsh((A.T @ A).toarray() - (A.T @ system.fixed.X) @ system.fixed.regress(A.toarray()))
    elif system.has_matrices and len(system.y) <= EXACT_SIZE:
        nodes = linalg.eigvalsh(system.project(system.project(term.dense()).T).astype(np.float32), check_finite=False)
    else:
        return None
    nodes = nodes[-system.freedom :].astype(float).clip(0)
    return np.r_[nodes, 0], np.r_[np.ones(len(nodes)), system.freedom - len(nodes)]


def _maximise(traces: Spectrum, data: Spectrum, freedom: int) -> tuple[float, float]:
    """Return h and σ². A coarse search comes first, as small data can have two peaks."""

    def deviance(h: float) -> float:
        log_determinant = traces[1] @ np.log(h * traces[0] + 1 - h) * freedom / traces[1].sum()
        return log_determinant + freedom * np.log(data[1] @ (1 / (h * data[0] + 1 - h)))

    grid = np.linspace(*BOUNDS, 12)
    best = int(np.argmin([deviance(h) for h in grid]))
    bracket = grid[max(best - 1, 0)], grid[min(best + 1, len(grid) - 1)]
    h = optimize.minimize_scalar(deviance, bounds=bracket, method="bounded", options={"xatol": 1e-7}).x
    return h, data[1] @ (1 / (h * data[0] + 1 - h)) / freedom


class _Lanczos:
    """Lanczos recurrences on MKM, side by side from y (column 0) and from each probe."""

    def __init__(self, equations: _RecordEquations | MarkerEquations, starts: np.ndarray) -> None:
        self.equations = equations
        self.norms = np.linalg.norm(starts, axis=0)
        self.current = starts / self.norms
        self.previous = np.zeros_like(starts)
        self.diagonal: list[np.ndarray] = []
        self.below = [np.zeros(starts.shape[1])]
        self.n_steps = 0
        self.blocks: list[np.ndarray] = []  # The basis from y, in blocks of rows so that it is never copied.

    def step(self) -> None:
        if self.n_steps % BLOCK == 0:
            self.blocks.append(np.zeros((BLOCK, len(self.current))))
        self.blocks[-1][self.n_steps % BLOCK] = self.current[:, 0]
        self.n_steps += 1
        following = self.equations.times(self.current) - self.below[-1] * self.previous
        self.diagonal.append(np.einsum("ij,ij->j", following, self.current))
        following = self.equations.project(following - self.diagonal[-1] * self.current)
        from_y = following[:, 0].copy()
        for block in self.blocks:  # Rounding brings back directions already found, and they would cost steps.
            from_y -= (block @ from_y) @ block
        following[:, 0] = from_y
        self.below.append(np.sqrt(np.einsum("ij,ij->j", following, following)))
        self.previous = self.current
        self.current = following / np.where(self.below[-1] > 1e-9, self.below[-1], np.inf)

    def drop_probes(self) -> None:
        self.current = self.current[:, :1]
        self.previous = self.previous[:, :1]
        self.diagonal = [row[:1] for row in self.diagonal]
        self.below = [row[:1] for row in self.below]

    def _eigen(self, column: int) -> tuple[np.ndarray, np.ndarray]:
        diagonal = np.array(self.diagonal)[:, column]
        below = np.array(self.below)[1:-1, column]
        nodes, vectors = linalg.eigh_tridiagonal(diagonal, below, check_finite=False)
        return nodes.clip(0), vectors

    def spectrum(self, column: int) -> Spectrum:
        nodes, vectors = self._eigen(column)
        return nodes, (self.norms[column] * vectors[0]) ** 2

    def probe_spectrum(self) -> Spectrum:
        nodes, weights = np.hstack([self.spectrum(column) for column in range(1, len(self.norms))])
        return nodes, weights / (len(self.norms) - 1)

    def solve(self, h: float) -> tuple[np.ndarray, float]:
        """Return (h·MKM + (1 − h)·I)⁻¹My as coordinates in the basis, and its relative residual."""
        nodes, vectors = self._eigen(0)
        coordinates = vectors @ (vectors[0] / (h * nodes + 1 - h))
        return self.norms[0] * coordinates, abs(h * self.below[-1][0] * coordinates[-1])

    def vector(self, coordinates: np.ndarray) -> np.ndarray:
        parts = np.split(coordinates, range(BLOCK, len(coordinates), BLOCK))
        return added(part @ block[: len(part)] for part, block in zip(parts, self.blocks, strict=True))[:, None]
