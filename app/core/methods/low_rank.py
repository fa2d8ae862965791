"""A Gaussian kernel among more animals than a matrix could hold.

The kernel is exp(−γd²) with d² = Gᵢᵢ + Gⱼⱼ − 2Gᵢⱼ. Most Gᵢⱼ are small, so its term that is linear in G carries most of
what animals tell of one another. That term has too high a rank to approximate, but the packed calls give it exactly:

    K ≈ slope·G + ΦΦ′ + diag(rest).

Φ is Nyström's approximation of K − slope·G from a sample of landmark animals (Williams and Seeger 2001), and `rest`
restores the diagonal. What is lost is the likeness, beyond G, of close relatives such as full sibs.
"""

from typing import NamedTuple

import numpy as np
from scipy import linalg

from app.core.genotypes.decoding import decode
from app.core.genotypes.sampling import evenly_spaced
from app.core.kernels.parallel import aligned_zeros, inlined, kernel, spans
from app.core.kernels.simd import LANES, load, splat, store, total
from app.core.methods import descent
from app.core.methods.descent import shuffle, soft_threshold
from app.core.methods.features import Features
from app.core.methods.predictor import MarkerEffects, Predictor
from app.core.relationships.relationship import Genomic

N_LANDMARKS = 1024
RANK = 256  # The rest of the landmarks' spectrum is their own diagonal, and some of it may be negative.
TOLERANCE = 1e-2  # Of the worst animal's gradient, in standard deviations of the trait.


class LowRankKernel:
    """Stands in for `features.kernel(gamma)`, less its constant part. It is a `Relationship`."""

    matrix = None

    def __init__(self, features: Features, gamma: float) -> None:
        self._gamma = gamma
        self._z = features.reference.z.take(features.rows)
        spaced = evenly_spaced(len(features.rows), N_LANDMARKS)
        self._landmarks = Features(features.reference, features.rows[spaced], "markers")
        self._slope = 2 / self._landmarks.mean_square_distance
        self._to_features = np.zeros((len(spaced), 0))
        self._Phi = np.zeros((len(self._z), 0), np.float32)
        self._rest = np.zeros(len(self._z))
        if gamma:
            self._slope *= gamma * np.exp(-gamma)
            self._to_features = self._whitening()
            self._Phi = np.vstack([self._features_of(features.rows[span]) for span in spans(len(self._z), 4096)])
            self._rest = (1 - self._slope * self._z.diagonal - _squares(self._Phi)).clip(0)
        self._means = self._Phi.mean(axis=0, dtype=float)
        self._Phi -= self._means  # The intercept does the constant's work, which would slow every solver.

    def times(self, B: np.ndarray) -> np.ndarray:
        curved = self._Phi @ (self._Phi.T @ B.astype(np.float32))
        return self._slope * Genomic(self._z).times(B) + curved + self._rest[:, None] * B

    def predictor(self, intercept: float, x: np.ndarray) -> Predictor:
        """Return intercept + K[·, rows] · x for new animals."""
        effects = self._z.transposed_times(x)
        if not self._gamma:
            return Predictor(intercept, [MarkerEffects(self._slope / self._z.scale * effects)])
        loadings = self._Phi.T @ x.astype(np.float32)
        weights = self._to_features @ loadings
        effects -= self._landmarks.reference.z.take(self._landmarks.rows).transposed_times(weights)
        linear = MarkerEffects(self._slope / self._z.scale * effects)
        return Predictor(intercept - self._means @ loadings, [linear, self._landmarks.part(self._gamma, weights)])

    def solve(self, y: np.ndarray, *, ridge: np.ndarray, l1: float, bounds: np.ndarray) -> tuple[Predictor, bool]:
        """Minimise x′(K + diag(ridge))x/2 − y′x + l1·|x|₁ over |x| ≤ bounds and Σx = 0; say whether it converged."""
        own = self._rest + ridge
        curvatures = self._slope * self._z.diagonal + _squares(self._Phi) + own
        slope = self._slope / self._z.scale
        factors = _Factors(self._z.calls.view(np.uint16), self._z.centres, slope, self._Phi, own, curvatures)
        effects = aligned_zeros(self._z.centres.shape, np.float32)
        x = np.zeros(len(y))
        intercept, converged = _descend(factors, y, l1, bounds, descent.MAX_SWEEPS, effects, x)
        return self.predictor(intercept, x), converged

    def _whitening(self) -> np.ndarray:
        """Return UΛ^−½ for the leading eigenvalues of K − slope·G among the landmarks."""
        remainder = self._landmarks.kernel(self._gamma) - self._slope * self._landmarks.G
        values, vectors = linalg.eigh(remainder.astype(float))
        kept = np.flatnonzero(values > 1e-6 * values[-1])[-RANK:]  # Below that is G's rounding.
        return vectors[:, kept] / np.sqrt(values[kept])

    def _features_of(self, rows: np.ndarray) -> np.ndarray:
        landmarks = self._landmarks
        animals = landmarks.reference.candidates(rows)
        G = animals.relationships(landmarks.rows)
        distances = animals.diagonal[:, None] + np.diag(landmarks.G) - 2 * G
        remainder = np.exp(-self._gamma / landmarks.mean_square_distance * distances) - self._slope * G
        return (remainder @ self._to_features).astype(np.float32)


def _squares(Phi: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", Phi, Phi, dtype=float)


class _Factors(NamedTuple):
    """H = slope·ZZ′ + ΦΦ′ + diag(own), whose diagonal is `curvatures`."""

    bits: np.ndarray
    centres: np.ndarray
    slope: float
    Phi: np.ndarray
    own: np.ndarray
    curvatures: np.ndarray


@kernel
def _descend(
    factors: _Factors, y: np.ndarray, l1: float, bounds: np.ndarray, max_sweeps: int, effects: np.ndarray, x: np.ndarray
) -> tuple[float, bool]:
    """As `descent.descend` from x = 0, keeping Z′x and Φ′x in place of the gradient (Hsieh et al. 2008)."""
    bits, centres, slope, Phi, own, curvatures = factors
    loadings = np.zeros(Phi.shape[1])
    order = np.arange(len(x))
    state = 1
    pull = 0.05 * curvatures.mean()
    multiplier = 0.0
    total_x = 0.0
    for _ in range(max_sweeps):
        worst = 0.0
        state = shuffle(order, state)
        for i in order:
            fitted = slope * _row_times(bits, i, centres, effects) + (Phi[i] * loadings).sum() + own[i] * x[i]
            curvature = curvatures[i] + pull
            free = soft_threshold(y[i] - fitted - multiplier - pull * total_x + curvature * x[i], l1) / curvature
            change = min(max(free, -bounds[i]), bounds[i]) - x[i]
            size = abs(change) * curvature
            if size > TOLERANCE / 4:
                x[i] += change
                total_x += change
                worst = max(worst, size)
                _add_row(bits, i, centres, change, effects)
                loadings += change * Phi[i]
        multiplier += pull * total_x
        if max(worst, abs(pull * total_x)) < TOLERANCE:
            return multiplier, True
    return multiplier, False


@inlined
def _row_times(bits: np.ndarray, animal: int, centres: np.ndarray, effects: np.ndarray) -> float:
    """Return Z[animal] @ effects."""
    zero = splat(0.0)
    sums = zero
    for k in range(bits.shape[2]):
        calls = decode(bits[animal, 0, k], bits[animal, 1, k], load(centres, k * LANES), zero)
        sums = sums + calls * load(effects, k * LANES)
    return total(sums)


@inlined
def _add_row(bits: np.ndarray, animal: int, centres: np.ndarray, amount: float, effects: np.ndarray) -> None:
    """effects += amount · Z[animal]."""
    zero = splat(0.0)
    step = splat(amount)
    for k in range(bits.shape[2]):
        calls = decode(bits[animal, 0, k], bits[animal, 1, k], load(centres, k * LANES), zero)
        store(effects, k * LANES, load(effects, k * LANES) + step * calls)
