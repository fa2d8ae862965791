"""The Gibbs sampler for y = mean + Zβ + e where each effect comes from a mixture of a spike at 0 and normals."""

from dataclasses import dataclass
from typing import NamedTuple, Self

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


class Chain(NamedTuple):
    """The posterior mean effects, and two values for each iteration after the burn-in."""

    effects: np.ndarray
    residual_variances: np.ndarray
    shares_with_effect: np.ndarray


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
        effects = np.array([chain.effects for chain in chains])
        residual_variances = np.array([chain.residual_variances for chain in chains])

        fitted = np.array([z.times(chain) for chain in effects])
        agreement = float(np.corrcoef(fitted)[0, 1])
        r_hat = _split_r_hat(residual_variances)
        converged = bool(r_hat < MAX_R_HAT and agreement > MIN_AGREEMENT)
        details = {
            "iterations": self.iterations,
            "converged": converged,
            "r_hat": r_hat,
            "chain_agreement": agreement,
            "residual_variance": float(unit**2 * residual_variances.mean()),
            "share_with_effect": float(np.mean([chain.shares_with_effect for chain in chains])),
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

    def _chain(self, columns: Columns, y: np.ndarray, seed: list[int]) -> Chain:
        rng = np.random.default_rng(seed)
        n = len(y)
        n_markers = len(columns.squares)
        burn_in = self.iterations // 3 if self.burn_in is None else self.burn_in
        total = 0.4 * n / max(columns.squares.mean(), 1e-9)  # Starts from a heritability of 0.4.
        prior = self.start(n_markers, total)
        residual_variance = 0.6
        weights = columns.weights[:n]
        effects = np.zeros(n_markers)
        sums = np.zeros(n_markers)
        classes = np.zeros(n_markers, np.int64)
        residuals = padded(weights * y)
        residual_variances = np.empty(self.iterations)
        shares_with_effect = np.empty(self.iterations)
        for iteration in range(self.iterations):
            if iteration == burn_in:
                sums[:] = 0
            mixture = prior.shares, prior.variances, prior.scales
            _sweep(columns, *mixture, residual_variance, rng, residuals, effects, classes, sums)
            self.update(prior, total, effects, classes, rng)
            shift_of_mean = rng.normal(residuals.sum() / n, np.sqrt(residual_variance / n))
            residuals[:n] -= weights * shift_of_mean
            squares = float(np.sum(residuals[:n] ** 2 / weights))
            residual_variance = (squares + 0.6 * PRIOR_FREEDOM) / rng.chisquare(n + PRIOR_FREEDOM)
            residual_variances[iteration] = residual_variance
            shares_with_effect[iteration] = 1 - prior.shares[0]
        return Chain(sums / (self.iterations - burn_in), residual_variances[burn_in:], shares_with_effect[burn_in:])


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
    odds = np.zeros(len(shares))
    spreads = np.zeros(len(shares))
    q = min(max(VISITS * (1 - shares[0]), MIN_VISITED), 1.0)
    for j in range(len(effects)):
        if classes[j] == 0 and rng.random() > q:
            continue
        evidence = (dot(bits, j, centres[j], residuals) + squares[j] * effects[j]) / residual_variance
        all_odds = 1e-300
        expected = 0.0
        for c in range(1, len(shares)):
            variance = variances[c] * scales[j]
            shrinkage = residual_variance / (residual_variance + squares[j] * variance)
            spreads[c] = variance * shrinkage
            odds[c] = shares[c] * np.sqrt(shrinkage) * np.exp(min(0.5 * evidence**2 * spreads[c], 200.0 + 50 * c))
            all_odds += odds[c]
            expected += odds[c] * spreads[c]
        ratio = all_odds / (q * shares[0])
        chance = max(1 - 1 / ratio, 0.0) if classes[j] else min(ratio, 1.0)
        sums[j] += chance * evidence * expected / all_odds
        drawn = 0
        pick = rng.random() / chance * all_odds
        if pick < all_odds:
            while drawn < len(shares) - 1 and pick >= odds[drawn]:
                pick -= odds[drawn]
                drawn += 1
        effect = 0.0
        if drawn:
            effect = evidence * spreads[drawn] + np.sqrt(spreads[drawn]) * rng.standard_normal()
        if effect != effects[j]:
            subtract(bits, j, centres[j], effect - effects[j], weights, residuals)
        effects[j] = effect
        classes[j] = drawn
