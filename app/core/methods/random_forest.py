"""A random forest (Breiman 2001), grown by scikit-learn and kept as arrays."""

from typing import Any

import numpy as np
from pydantic import Field

from app.core.kernels.parallel import in_parallel, spans
from app.core.methods.base import Fit, Method
from app.core.methods.predictor import Forest, Predictor
from app.core.mixed.animal_model import corrected
from app.core.phenotypes.records import Records
from app.core.relationships.reference import Reference

GROVE = 25  # Trees that share one sample of the markers, so that only the sample is ever held as floats.
GROVE_MARKERS = 2500


class RandomForest(Method):
    trees: int = Field(500, ge=1, le=5000)
    markers_per_split: int = Field(100, ge=1, le=GROVE_MARKERS)
    min_leaf: int = Field(5, ge=1, le=10_000, description="The fewest animals in a leaf.")

    @property
    def additive(self) -> bool:
        return False

    @property
    def needs_gram(self) -> bool:
        return True  # It does not, but its trees grow with the animals, so it shares that limit.

    def fit(self, reference: Reference, records: Records) -> Fit:
        from sklearn.ensemble import RandomForestRegressor  # A second to import, and no other method needs it.

        records = corrected(reference, records)
        z = reference.z.take(records.rows)
        mean = records.y.mean()
        unit = records.y.std() or 1.0

        def grow(grove: slice) -> list[tuple[Any, np.ndarray]]:
            rng = np.random.default_rng([records.seed, grove.start])
            markers = np.sort(rng.permutation(z.n_markers)[:GROVE_MARKERS])
            forest = RandomForestRegressor(
                grove.stop - grove.start,
                max_features=min(self.markers_per_split, len(markers)),
                min_samples_leaf=self.min_leaf,
                random_state=int(rng.integers(2**31)),
            )
            X = np.asfortranarray(z.on_markers(markers).dense())
            forest.fit(X, (records.y - mean) / unit, records.weights)
            return [(estimator.tree_, markers) for estimator in forest.estimators_]

        trees = [tree for grove in in_parallel(grow, spans(self.trees, GROVE)) for tree in grove]
        sizes = [tree.node_count for tree, _ in trees]
        roots = np.cumsum([0, *sizes[:-1]])
        children = np.vstack([np.column_stack([tree.children_left, tree.children_right]) for tree, _ in trees])
        forest = Forest(
            roots=roots,
            markers=np.concatenate([markers[tree.feature.clip(0)] for tree, markers in trees]),
            thresholds=np.concatenate([tree.threshold for tree, _ in trees]),
            children=np.where(children < 0, -1, children + np.repeat(roots, sizes)[:, None]),
            weights=np.concatenate([tree.value.ravel() for tree, _ in trees]) * unit / self.trees,
        )
        return Fit(Predictor(mean, [forest]), self.model_dump())
