"""Block conjugate gradients, in the form that survives dependent directions (Ji and Li 2017).

The right-hand sides share their search directions, which about halves the steps. scipy's solver takes one at a time.
"""

import numpy as np

from app.core.kernels.bases import Operator, lengths, orthonormal

MAX_STEPS = 5000
DEPENDENT = 1e-5  # What is left of a direction, beside the others, when it adds nothing.


def solve(
    times: Operator,
    B: np.ndarray,
    *,
    tolerance: float,
    start: np.ndarray | None = None,
    preconditioner: Operator | None = None,
) -> tuple[np.ndarray, bool]:
    """Return X with `times(X)` = B, both (n, k), and whether each residual fell under `tolerance` times its side."""
    X = np.zeros(B.shape) if start is None else start.copy()
    residual = B.astype(float) if start is None else B - times(X)
    goals = (tolerance * lengths(B)).clip(1e-150)
    directions = images = np.zeros((len(B), 0))
    curvature = np.zeros((0, 0))
    for _ in range(MAX_STEPS):
        if (lengths(residual) <= goals).all():
            return X, True
        descent = residual if preconditioner is None else preconditioner(residual)
        directions = descent - directions @ np.linalg.solve(curvature, images.T @ descent)
        # Far below its goal, a side's direction is rounding error, and must not be scaled up to count as one.
        directions /= np.maximum(lengths(directions), goals)
        directions, _ = orthonormal(directions, DEPENDENT)
        images = times(directions)
        curvature = directions.T @ images
        steps = np.linalg.solve(curvature, directions.T @ residual)
        X += directions @ steps
        residual -= images @ steps
    return X, False
