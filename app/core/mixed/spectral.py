"""REML for one random term beside the residual, with no eigenvectors.

With θ the eigenvalues of MKM and V = σ²(h·K + (1 − h)·I), minus twice the profile log-likelihood is

    Σ log(hθ + 1 − h) + (n − p) · log y′(h·MKM + (1 − h)·I)⁻¹y.

Both parts are sums over a spectrum, and one Lanczos run gives a quadrature for them that serves every h
(Ubaru, Chen and Saad 2017). The same run yields Py.
"""

import numpy as np
from scipy import linalg, optimize

from app.core.kernels import conjugate_gradients
from app.core.kernels.lanczos import Lanczos
from app.core.mixed.marker_equations import MarkerEquations, Spectrum, few_markers
from app.core.mixed.system import Estimate, System

EXACT_SIZE = 2000  # Up to this size the first sum uses exact eigenvalues; past it, random probes.
BOUNDS = (1e-4, 0.995)
MAX_SIZE = 1500  # Of the Krylov space.
CLOSE = 1e-2  # The residual at which a run that was cut short still counts as converged.


class _RecordEquations:
    """The equations as they stand. See `MarkerEquations` for what the methods do."""

    settled = 3e-3  # The relative residual at which the quadrature, whose error is its square, is good enough.
    solved = 1e-4

    def __init__(self, system: System) -> None:
        self._system = system
        self.is_held = system.has_matrices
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
    exact = _exact_spectrum(system)
    starts = equations.side if exact else np.hstack([equations.side, equations.probes()])
    run = Lanczos(equations.times, equations.project, starts)
    # Where K is held, a step with y alone is far cheaper than one with the probes, so they stop once h is known.
    goal = equations.settled if equations.is_held and not exact else equations.solved
    h = 0.5
    while True:
        for _ in range(6 + run.n_steps // 2):
            run.step()
            if run.solve(h)[1] < goal:
                break
        nodes, weights = run.spectra()
        traces = exact or equations.traces((nodes, weights[:, 1:].mean(axis=1)))
        h, scale = _maximise(traces, equations.data((nodes, weights[:, 0])), system.freedom)
        coordinates, residual = run.solve(h)
        if residual < goal or run.size > MAX_SIZE:
            break

    def V_times(B: np.ndarray) -> np.ndarray:
        return h * equations.project(equations.times(B)) + (1 - h) * B

    x, converged = run.vector(coordinates), True
    if residual > equations.solved:
        x, converged = conjugate_gradients.solve(V_times, equations.side, tolerance=equations.solved, start=x)
    nodes, weights = traces
    derivatives = np.array([nodes, np.ones_like(nodes)]) / (scale * (h * nodes + 1 - h))
    information = (derivatives * weights) @ derivatives.T / 2
    variances = [np.array([[scale * share]]) for share in (h, 1 - h)]
    return Estimate(variances, information, equations.solution(h, x) / scale, converged and residual < CLOSE)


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
