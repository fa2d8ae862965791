"""Blocks of a few long vectors, of shape (n, k), as the iterative solvers use them.

They use numpy alone: scipy has a BLAS of its own, and taking turns between the two stalls both.
"""

from collections.abc import Callable

import numpy as np

Operator = Callable[[np.ndarray], np.ndarray]


def lengths(vectors: np.ndarray) -> np.ndarray:
    return np.sqrt(np.einsum("ij,ij->j", vectors, vectors))


def orthonormal(vectors: np.ndarray, least: float) -> tuple[np.ndarray, np.ndarray]:
    """Return orthonormal Q and R with QR = `vectors`, but for directions shorter than `least`."""
    squares, rotation = np.linalg.eigh(vectors.T @ vectors)
    kept = squares > least**2
    roots = np.sqrt(squares[kept])
    return vectors @ (rotation[:, kept] / roots), (rotation[:, kept] * roots).T
