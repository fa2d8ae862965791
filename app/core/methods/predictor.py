"""Fitted methods as plain arrays: an intercept plus a weighted sum of a few kinds of part.

While a learner is tuned, a part's weights have one column for each grid point, and so do its predictions.
"""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from app.core.kernels.parallel import kernel, spans
from app.core.relationships.reference import Candidates, Reference, Scored

BATCH = 2048


@dataclass(frozen=True, eq=False)
class MarkerEffects:
    """Z · weights."""

    weights: np.ndarray

    def __call__(self, animals: Candidates) -> np.ndarray:
        return animals.z.times(self.weights)


@dataclass(frozen=True, eq=False)
class Relatives:
    """G[·, rows] · weights: the same as marker effects Z′weights / scale, and quicker while G is at hand."""

    rows: np.ndarray
    weights: np.ndarray

    def __call__(self, animals: Candidates) -> np.ndarray:
        return animals.relationships(self.rows) @ self.weights


@dataclass(frozen=True, eq=False)
class Gaussian:
    """exp(−gamma · d²) · weights, d being the distance to each animal of `rows`, whose squared `lengths` are kept.

    The features are the centred calls over √scale or, given `basis` = G[rows, rows], an animal's row of G.
    """

    rows: np.ndarray
    basis: np.ndarray | None
    lengths: np.ndarray
    gamma: float
    weights: np.ndarray

    def __call__(self, animals: Scored) -> np.ndarray:
        products = animals.relationships(self.rows).astype(float)
        lengths = animals.diagonal
        if self.basis is not None:
            lengths = np.einsum("ij,ij->i", products, products)
            products = products @ self.basis
        distances = self.lengths + lengths[:, None] - 2 * products
        return np.exp(-self.gamma * distances) @ self.weights


@dataclass(frozen=True, eq=False)
class Forest:
    """Trees as one list of nodes. A node goes left if its marker's centred call is at most its threshold."""

    roots: np.ndarray
    markers: np.ndarray
    thresholds: np.ndarray
    children: np.ndarray  # (n_nodes, 2); −1 at a leaf.
    weights: np.ndarray  # A leaf's share of the prediction.

    def __call__(self, animals: Scored) -> np.ndarray:
        used, columns = np.unique(self.markers, return_inverse=True)
        leaves = _leaves(animals.sampled(used)[0], self.roots, columns, self.thresholds, self.children)
        return self.weights[leaves].sum(axis=1)


@kernel
def _leaves(
    Z: np.ndarray, roots: np.ndarray, columns: np.ndarray, thresholds: np.ndarray, children: np.ndarray
) -> np.ndarray:
    leaves = np.empty((len(Z), len(roots)), np.int64)
    for i in range(len(Z)):
        for tree, node in enumerate(roots):
            while children[node, 0] >= 0:
                node = children[node, int(Z[i, columns[node]] > thresholds[node])]
            leaves[i, tree] = node
    return leaves


Part = MarkerEffects | Relatives | Gaussian | Forest
# These names, and the parts' fields, are the stored format.
KINDS: dict[str, type[Part]] = {
    "markers": MarkerEffects,
    "relatives": Relatives,
    "gaussian": Gaussian,
    "forest": Forest,
}


@dataclass(frozen=True, eq=False)
class Predictor:
    intercept: Any  # A number, or one for each grid point.
    parts: list[Part]

    def __call__(self, animals: Candidates) -> np.ndarray:
        return self.intercept + sum(part(animals) for part in self.parts)

    def of_rows(self, reference: Reference, rows: np.ndarray) -> np.ndarray:
        """Predict any number of reference animals, a batch at a time."""
        return np.concatenate([self(reference.candidates(rows[span])) for span in spans(len(rows), BATCH)])

    @property
    def rows(self) -> np.ndarray:
        """The reference animals that predictions are measured against."""
        rows = [part.rows for part in self.parts if isinstance(part, Relatives | Gaussian)]
        return np.unique(np.concatenate([np.empty(0, int), *rows]))

    @property
    def marker_effects(self) -> np.ndarray | None:
        return next((part.weights for part in self.parts if isinstance(part, MarkerEffects)), None)

    @property
    def curved(self) -> list[Gaussian | Forest]:
        """The parts that are not linear in the calls."""
        return [part for part in self.parts if isinstance(part, Gaussian | Forest)]

    def column(self, index: int) -> "Predictor":
        parts = [replace(part, weights=part.weights[:, index].copy()) for part in self.parts]
        return Predictor(float(self.intercept[index]), parts)

    def scaled(self, factor: float, *, about: float) -> "Predictor":
        """Multiply the predictions' distances from a value."""
        return combine((1 - factor) * about, [(factor, self)])

    def collapsed(self, reference: Reference) -> "Predictor":
        """Merge the linear parts into one set of marker effects."""
        effects = [part.weights for part in self.parts if isinstance(part, MarkerEffects)]
        for part in self.parts:
            if isinstance(part, Relatives):
                effects.append(reference.genomic(part.rows).z.transposed_times(part.weights) / reference.z.scale)
        linear = [MarkerEffects(np.sum(effects, axis=0))] if effects else []
        return Predictor(self.intercept, [*linear, *self.curved])

    def to_state(self) -> dict[str, Any]:
        names = {kind: name for name, kind in KINDS.items()}
        parts = [[names[type(part)], dict(vars(part))] for part in self.parts]
        return {"intercept": float(self.intercept), "parts": parts}

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> "Predictor":
        return cls(state["intercept"], [KINDS[name](**fields) for name, fields in state["parts"]])


def combine(intercept: float, weighted: Iterable[tuple[float, Predictor]]) -> Predictor:
    """Return intercept + Σ weight × predictor."""
    members = list(weighted)
    counted = [(weight, predictor) for weight, predictor in members if weight]
    parts: list[Part] = []
    for weight, predictor in counted or members[:1]:  # One part stays, to give results a shape.
        intercept += weight * predictor.intercept
        parts += [replace(part, weights=weight * part.weights) for part in predictor.parts]
    return Predictor(intercept, parts)


def from_relatives(reference: Reference, intercept: float, rows: np.ndarray, weights: np.ndarray) -> Predictor:
    """Return intercept + G[·, rows] · weights, in whichever form is quicker to evaluate."""
    predictor = Predictor(intercept, [Relatives(rows, weights)])
    return predictor if reference.covers(rows) else predictor.collapsed(reference)
