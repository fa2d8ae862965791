"""Coordinate descent on a quadratic with an L1 penalty, which is both SVR's dual and the elastic net."""

import numpy as np

from app.core.kernels.parallel import inlined, kernel

MAX_SWEEPS = 3000


@inlined
def soft_threshold(value: float, threshold: float) -> float:
    return max(value - threshold, 0.0) + min(value + threshold, 0.0)


@kernel
def descend(
    H: np.ndarray, c: np.ndarray, l1: float, l2: float, bounds: np.ndarray, pull: float, tolerance: float, x: np.ndarray
) -> float:
    """Minimise x′Hx/2 − c′x + l1·|x|₁ + l2·|x|²/2 over |x| ≤ bounds, in place and starting from x.

    With `pull` above 0, also hold Σx = 0 by an augmented Lagrangian of that strength, and return its multiplier.
    Stops when no coordinate's gradient is off by more than `tolerance`.
    """
    n, order, state = len(x), np.arange(len(x)), 1
    slope = (c - H @ x.astype(np.float32)).astype(np.float32)
    multiplier, total = 0.0, x.sum()
    for _ in range(MAX_SWEEPS):
        worst = 0.0
        for k in range(n):
            state = state * 48271 % 2147483647  # A new order each sweep: a fixed one crawls on correlated columns.
            pick = k + (state * (n - k) >> 31)
            order[k], order[pick] = order[pick], order[k]
            i = order[k]
            curvature = H[i, i] + pull + 1e-12
            free = soft_threshold(slope[i] - multiplier - pull * total + curvature * x[i], l1) / (curvature + l2)
            change = min(max(free, -bounds[i]), bounds[i]) - x[i]
            size = abs(change) * (curvature + l2)
            if size > tolerance / 4:
                x[i], total, worst = x[i] + change, total + change, max(worst, size)
                row, step = H[i], np.float32(change)
                for j in range(n):
                    slope[j] -= step * row[j]
        multiplier += pull * total
        if max(worst, abs(pull * total)) < tolerance:
            break
    return multiplier
