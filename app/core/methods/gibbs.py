"""The Gibbs sampler for y = mean + Zβ + e where each effect comes from a mixture of a spike at 0 and normals."""

from dataclasses import dataclass
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from app.contracts.notices import NOT_CONVERGED, Notice
from app.core.kernels.parallel import in_parallel, kernel
from app.core.methods.base import Fit, Method
from app.core.methods.columns import Columns, columns_of, dot, padded, subtract
from app.core.methods.predictor import MarkerEffects, Predictor
from app.core.mixed.animal_model import corrected
from app.core.phenotypes.records import Records
from app.core.relationships.reference import Reference

N_CHAINS = 2
PRIOR_FREEDOM = 5
VISITS = 2  # Of markers without an effect, for each marker with one, in a sweep.
MIN_VISITED = 0.2  # The least share of them, so that an effect can still move between linked markers.
MAX_R_HAT = 1.1
MIN_AGREEMENT = 0.98


@dataclass
class Prior:
    """Marker j's effect is N(0, variances[c] × scales[j]) with probability shares[c]; variances[0] is 0."""

    shares: np.ndarray
    variances: np.ndarray
    scales: np.ndarray


class Sampler(Method):
    """Runs two chains side by side on the standardised trait. A subclass supplies the prior."""

    iterations: int = Field(1500, ge=20, le=200_000, description="Of each chain.")
    burn_in: int | None = Field(None, ge=0, description="A third of the iterations unless given.")

    @model_validator(mode="after")
    def _leaves_samples(self) -> Self:
        if (self.burn_in or 0) > self.iterations - 10:
            raise ValueError("burn_in must be at least 10 below iterations")
        return self

    def start(self, n_markers: int, total: float) -> Prior:
        """Return a prior under which the squared effects are expected to add up to `total`."""
        raise NotImplementedError

    def update(
        self, prior: Prior, total: float, effects: np.ndarray, classes: np.ndarray, rng: np.random.Generator
    ) -> None:
        """Draw the prior's own parameters, given the effects and the class that each came from."""
        raise NotImplementedError

    def fit(self, reference: Reference, records: Records) -> Fit:
        records = corrected(reference, records)
        z = reference.z.take(records.rows)
        weights = records.weights / records.weights.mean()
        mean = np.average(records.y, weights=weights)
        unit = np.sqrt(np.average((records.y - mean) ** 2, weights=weights)) or 1.0
        columns = columns_of(z, weights)
        y = (records.y - mean) / unit
        chains = in_parallel(lambda c: self._chain(columns, y, [records.seed, c]), range(N_CHAINS))
        effects, traces = (np.array(part) for part in zip(*chains, strict=True))

        fitted = np.array([z.times(chain) for chain in effects])
        agreement = float(np.corrcoef(fitted)[0, 1])
        r_hat = _split_r_hat(traces[:, :, 0])
        converged = bool(r_hat < MAX_R_HAT and agreement > MIN_AGREEMENT)
        details = {
            "iterations": self.iterations,
            "converged": converged,
            "r_hat": r_hat,
            "chain_agreement": agreement,
            "residual_variance": float(unit**2 * traces[:, :, 0].mean()),
            "share_with_effect": float(traces[:, :, 1].mean()),
        }
        notices = []
        if not converged:
            text = (
                f"The sampler's chains have not converged (R-hat {r_hat:.2f}, GEBVs of the chains correlate "
                f"{agreement:.3f}); train again with more `iterations`."
            )
            notices.append(Notice.for_all(NOT_CONVERGED, text))
        intercept = mean - unit * np.average(fitted.mean(axis=0), weights=weights)
        return Fit(Predictor(intercept, [MarkerEffects(unit * effects.mean(axis=0))]), details, notices)

    def _chain(self, columns: Columns, y: np.ndarray, seed: list[int]) -> tuple[np.ndarray, np.ndarray]:
        """Return the posterior mean effects, and (σ²e, share of markers with an effect) after the burn-in."""
        rng = np.random.default_rng(seed)
        n, n_markers = len(y), len(columns.squares)
        burn_in = self.iterations // 3 if self.burn_in is None else self.burn_in
        total = 0.4 * n / max(columns.squares.mean(), 1e-9)  # Starts from a heritability of 0.4.
        prior = self.start(n_markers, total)
        residual_variance = 0.6
        weights = columns.weights[:n]
        effects, sums = np.zeros((2, n_markers))
        classes = np.zeros(n_markers, np.int64)
        residuals = padded(weights * y)
        trace = []
        for iteration in range(self.iterations):
            if iteration == burn_in:
                sums[:] = 0
            mixture = prior.shares, prior.variances, prior.scales
            _sweep(columns, *mixture, residual_variance, rng, residuals, effects, classes, sums)
            self.update(prior, total, effects, classes, rng)
            residuals[:n] -= weights * rng.normal(residuals.sum() / n, np.sqrt(residual_variance / n))
            squares = float(np.sum(residuals[:n] ** 2 / weights))
            residual_variance = (squares + 0.6 * PRIOR_FREEDOM) / rng.chisquare(n + PRIOR_FREEDOM)
            trace.append((residual_variance, 1 - prior.shares[0]))
        return sums / (self.iterations - burn_in), np.array(trace[burn_in:])


def _split_r_hat(traces: np.ndarray) -> float:
    """Gelman and Rubin's ratio over the halves of each chain; near 1 once they agree."""
    halves = traces[:, : traces.shape[1] // 2 * 2].reshape(2 * len(traces), -1)
    return float(np.sqrt(1 + halves.mean(axis=1).var(ddof=1) / halves.var(axis=1).mean()))


@kernel
def _sweep(
    columns: Columns,
    shares: np.ndarray,
    variances: np.ndarray,
    scales: np.ndarray,
    residual_variance: float,
    rng: np.random.Generator,
    residuals: np.ndarray,
    effects: np.ndarray,
    classes: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Draw each marker's class and effect given the rest. `sums` gains the draws' means, which are less noisy.

    Most markers have no effect and would keep none, so such a marker is visited only with a probability q. With O the
    odds of an effect, it then gains one with probability O / q, and any other loses its own with probability q / O.
    This Metropolis step has the same posterior as Gibbs's, and as many markers come and go in a sweep.
    """
    bits, centres, weights, squares = columns
    odds, spreads = np.zeros(len(shares)), np.zeros(len(shares))
    q = min(max(VISITS * (1 - shares[0]), MIN_VISITED), 1.0)
    for j in range(len(effects)):
        if classes[j] == 0 and rng.random() > q:
            continue
        evidence = (dot(bits, j, centres[j], residuals) + squares[j] * effects[j]) / residual_variance
        all_odds, expected = 1e-300, 0.0
        for c in range(1, len(shares)):
            variance = variances[c] * scales[j]
            shrinkage = residual_variance / (residual_variance + squares[j] * variance)
            spreads[c] = variance * shrinkage
            odds[c] = shares[c] * np.sqrt(shrinkage) * np.exp(min(0.5 * evidence**2 * spreads[c], 200.0 + 50 * c))
            all_odds, expected = all_odds + odds[c], expected + odds[c] * spreads[c]
        ratio = all_odds / (q * shares[0])
        chance = max(1 - 1 / ratio, 0.0) if classes[j] else min(ratio, 1.0)
        sums[j] += chance * evidence * expected / all_odds
        drawn, pick = 0, rng.random() / chance * all_odds
        if pick < all_odds:
            while drawn < len(shares) - 1 and pick >= odds[drawn]:
                pick, drawn = pick - odds[drawn], drawn + 1
        effect = evidence * spreads[drawn] + np.sqrt(spreads[drawn]) * rng.standard_normal() if drawn else 0.0
        if effect != effects[j]:
            subtract(bits, j, centres[j], effect - effects[j], weights, residuals)
        effects[j], classes[j] = effect, drawn
