"""The block Lanczos recurrence (Golub and Underwood 1977), for a symmetric K that is known by its products.

All the starting vectors share one Krylov space, so each gains from the eigenvectors that the others find. That takes
about half the steps of separate recurrences.
"""

import numpy as np

from app.core.kernels.bases import Operator, lengths, orthonormal

NOISE = 1e-6  # A new direction this much shorter than the product that it came from is rounding error.
PAGE = 64  # Vectors of the basis that are allocated at a time, so that it is never copied.


class Lanczos:
    """`project` takes a vector back to the subspace in which K works."""

    def __init__(self, times: Operator, project: Operator, starts: np.ndarray) -> None:
        self._times = times
        self._project = project
        norms = lengths(starts).clip(1e-150)
        self._current, coordinates = orthonormal(starts / norms, NOISE)
        self._starts = coordinates * norms
        self._previous = starts[:, :0]
        self._below = np.zeros((self._current.shape[1], 0))  # What joins the current block to the one before.
        self._pages: list[np.ndarray] = []
        self._T = np.zeros((0, 0))  # K in the basis.
        self.n_steps = 0

    @property
    def size(self) -> int:
        return len(self._T)

    def step(self) -> None:
        current = self._current
        if not current.shape[1]:
            return  # The space is whole.
        self.n_steps += 1
        self._keep(current)
        product = self._times(current)
        diagonal = current.T @ product
        self._extend(diagonal)
        following = product - current @ diagonal - self._previous @ self._below.T
        single = following.T.astype(np.float32)
        for page in self._pages:  # Rounding brings back directions already found, and they would cost steps.
            single -= (single @ page.T) @ page
        self._previous = current
        self._current, self._below = orthonormal(self._project(single.T.astype(float)), NOISE * np.linalg.norm(product))

    def spectra(self) -> tuple[np.ndarray, np.ndarray]:
        """Return Gauss quadrature's nodes θ, and weights w of shape (n_nodes, n_starts): s′f(K)s ≈ Σ w·f(θ)."""
        nodes, vectors = np.linalg.eigh(self._T)
        return nodes.clip(0), (vectors[: len(self._starts)].T @ self._starts) ** 2

    def solve(self, h: float) -> tuple[np.ndarray, float]:
        """Return (h·K + (1 − h)·I)⁻¹ times the first start as coordinates in the basis, and its relative residual."""
        side = np.zeros(self.size)
        side[: len(self._starts)] = self._starts[:, 0]
        coordinates = np.linalg.solve(h * self._T + (1 - h) * np.eye(self.size), side)
        residual = h * self._below @ coordinates[self.size - self._below.shape[1] :]
        return coordinates, float(np.linalg.norm(residual) / (np.linalg.norm(side) or 1))

    def vector(self, coordinates: np.ndarray) -> np.ndarray:
        """Return it as (n, 1)."""
        vector = np.zeros(len(self._previous))
        for k, page in enumerate(self._pages):
            part = coordinates[PAGE * k : PAGE * (k + 1)]
            vector += part.astype(np.float32) @ page[: len(part)]
        return vector[:, None]

    def _keep(self, block: np.ndarray) -> None:
        for place, vector in enumerate(block.T, self.size):
            if place % PAGE == 0:
                self._pages.append(np.zeros((PAGE, len(vector)), np.float32))
            self._pages[-1][place % PAGE] = vector

    def _extend(self, diagonal: np.ndarray) -> None:
        size = self.size
        self._T = np.pad(self._T, (0, len(diagonal)))
        self._T[size:, size:] = diagonal
        previous = slice(size - self._below.shape[1], size)
        self._T[size:, previous] = self._below
        self._T[previous, size:] = self._below.T
