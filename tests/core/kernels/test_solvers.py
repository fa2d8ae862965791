"""The iterative solvers against dense algebra, on matrices whose Krylov spaces run out."""

import numpy as np
import pytest

from app.core.kernels import conjugate_gradients
from app.core.kernels.lanczos import Lanczos

N = 150
SPECTRA = {
    "falling": 300 / np.arange(1, N + 1),
    "low rank": np.r_[np.arange(1.0, 8), np.zeros(N - 7)],
    "two values": np.r_[1e4, np.ones(N - 1)],
    "zero": np.zeros(N),
}


def problem(spectrum):
    """The last sides are a copy, a tiny one and zero."""
    rng = np.random.default_rng(0)
    rotation = np.linalg.qr(rng.normal(size=(N, N))).Q
    B = rng.normal(size=(N, 5))
    return rotation * spectrum @ rotation.T, np.column_stack([B, B[:, 0], 1e-9 * rng.normal(size=N), np.zeros(N)])


@pytest.mark.parametrize("preconditioned", [False, True])
@pytest.mark.parametrize("spectrum", SPECTRA.values(), ids=SPECTRA)
def test_conjugate_gradients_solve_each_side_to_its_own_tolerance(spectrum, preconditioned):
    K, B = problem(spectrum)
    V = K + np.eye(N)
    preconditioner = (lambda R: R / np.diag(V)[:, None]) if preconditioned else None
    X, converged = conjugate_gradients.solve(V.dot, B, tolerance=1e-8, preconditioner=preconditioner)
    assert converged
    assert (np.linalg.norm(V @ X - B, axis=0) <= 2e-8 * np.linalg.norm(B, axis=0)).all()


@pytest.mark.parametrize("spectrum", SPECTRA.values(), ids=SPECTRA)
def test_lanczos_gives_the_solution_and_each_starts_quadratic_form(spectrum):
    K, B = problem(spectrum)
    run = Lanczos(K.dot, lambda vectors: vectors, B)
    for _ in range(22):
        run.step()
    expected = np.linalg.solve(0.3 * K + 0.7 * np.eye(N), B)
    coordinates, residual = run.solve(0.3)
    assert residual < 1e-6
    np.testing.assert_allclose(run.vector(coordinates)[:, 0], expected[:, 0], atol=1e-4)
    nodes, weights = run.spectra()
    np.testing.assert_allclose(1 / (0.3 * nodes + 0.7) @ weights, np.sum(B * expected, axis=0), rtol=1e-5)


def test_lanczos_reports_its_true_residual():
    K, B = problem(SPECTRA["falling"])
    run = Lanczos(K.dot, lambda vectors: vectors, B)
    for _ in range(5):
        run.step()
    coordinates, residual = run.solve(0.3)
    x = run.vector(coordinates)[:, 0]
    assert residual == pytest.approx(
        np.linalg.norm(0.3 * K @ x + 0.7 * x - B[:, 0]) / np.linalg.norm(B[:, 0]), rel=1e-3
    )
