"""Coordinate descent on a quadratic with an L1 penalty, which is both SVR's dual and the elastic net."""

import numpy as np

from app.core.kernels.parallel import inlined, kernel

MAX_SWEEPS = 3000


@inlined
def soft_threshold(value: float, threshold: float) -> float:
    return max(value - threshold, 0.0) + min(value + threshold, 0.0)


@inlined
def shuffle(order: np.ndarray, state: int) -> int:
    """Permute in place, and return the generator's next state. A fixed order crawls on correlated coordinates."""
    for k in range(len(order)):
        state = state * 48271 % 2147483647  # Park and Miller's generator.
        pick = k + (state * (len(order) - k) >> 31)
        order[k], order[pick] = order[pick], order[k]
    return state


@kernel
def descend(
    H: np.ndarray,
    c: np.ndarray,
    l1: float,
    l2: float,
    bounds: np.ndarray,
    pull: float,
    tolerance: float,
    max_sweeps: int,
    x: np.ndarray,
) -> tuple[float, bool]:
    """Minimise x′Hx/2 − c′x + l1·|x|₁ + l2·|x|²/2 over |x| ≤ bounds, in place and starting from x.

    With `pull` above 0, also hold Σx = 0 by an augmented Lagrangian of that strength. Returns its multiplier, and
    whether a sweep was reached in which no coordinate's gradient was off by more than `tolerance`.
    """
    order = np.arange(len(x))
    state = 1
    slope = (c - H @ x.astype(np.float32)).astype(np.float32)
    multiplier = 0.0
    total = x.sum()
    for _ in range(max_sweeps):
        worst = 0.0
        state = shuffle(order, state)
        for i in order:
            curvature = H[i, i] + pull + 1e-12
            free = soft_threshold(slope[i] - multiplier - pull * total + curvature * x[i], l1) / (curvature + l2)
            change = min(max(free, -bounds[i]), bounds[i]) - x[i]
            size = abs(change) * (curvature + l2)
            if size > tolerance / 4:
                x[i] += change
                total += change
                worst = max(worst, size)
                row = H[i]
                step = np.float32(change)
                for j in range(len(x)):
                    slope[j] -= step * row[j]
        multiplier += pull * total
        if max(worst, abs(pull * total)) < tolerance:
            return multiplier, True
    return multiplier, False
