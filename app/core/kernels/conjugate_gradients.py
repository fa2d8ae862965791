"""Conjugate gradients for many right-hand sides at once. scipy's solver takes one at a time."""

from collections.abc import Callable

import numpy as np

from app.core.kernels.parallel import kernel

MAX_STEPS = 5000

Operator = Callable[[np.ndarray], np.ndarray]


def solve(
    times: Operator,
    B: np.ndarray,
    *,
    tolerance: float,
    start: np.ndarray | None = None,
    preconditioner: Operator | None = None,
) -> tuple[np.ndarray, bool]:
    """Return X with `times(X)` = B, both (n, k), and whether each residual fell under `tolerance` times its side."""
    B = np.ascontiguousarray(B, float)
    X = np.zeros_like(B) if start is None else start.copy()
    residual = B.copy() if start is None else B - times(X)
    goal = tolerance**2 * _dots(B, B)
    direction = np.zeros_like(B)
    previous = np.ones(B.shape[1])
    for _ in range(MAX_STEPS):
        squares = _dots(residual, residual)
        if (squares <= goal).all():
            return X, True
        descent = residual if preconditioner is None else preconditioner(residual)
        current = squares if preconditioner is None else _dots(residual, descent)
        _turn(direction, current / previous.clip(1e-300), descent)
        image = np.ascontiguousarray(times(direction))
        _advance(X, residual, current / _dots(direction, image).clip(1e-300), direction, image)
        previous = current
    return X, False


@kernel
def _dots(A: np.ndarray, B: np.ndarray) -> np.ndarray:
    """(A * B).sum(axis=0)."""
    sums = np.zeros(A.shape[1])
    for i in range(len(A)):
        for k in range(A.shape[1]):
            sums[k] += A[i, k] * B[i, k]
    return sums


@kernel
def _turn(direction: np.ndarray, kept: np.ndarray, descent: np.ndarray) -> None:
    """direction = kept * direction + descent."""
    for i in range(len(direction)):
        for k in range(direction.shape[1]):
            direction[i, k] = kept[k] * direction[i, k] + descent[i, k]


@kernel
def _advance(X: np.ndarray, residual: np.ndarray, step: np.ndarray, direction: np.ndarray, image: np.ndarray) -> None:
    """X += step * direction, and residual −= step * image."""
    for i in range(len(X)):
        for k in range(X.shape[1]):
            X[i, k] += step[k] * direction[i, k]
            residual[i, k] -= step[k] * image[i, k]
