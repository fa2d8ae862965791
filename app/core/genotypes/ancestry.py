"""The allele frequencies to expect of an animal, given where it stands among the reference's breeds and families."""

import numpy as np

from app.core.genotypes.centred import Centred

MAX_COMPONENTS = 16
MARKERS_A_COMPONENT = 64  # With fewer, the components would fit an animal's own calls and hide their faults.
ANIMALS_A_COMPONENT = 8
POWER_STEPS = 3  # Axes that stand out are found at once (Halko et al. 2011), and the others do not matter.
OVERSHOOT = 1.2  # How much farther out than any reference animal a new one may stand.


class Ancestry:
    """Frequencies as p + Vs / 2, with V the reference's leading principal axes and s an animal's scores on them.

    These are the individual-specific allele frequencies of Hao, Song and Storey (2016).
    """

    def __init__(self, sample: Centred) -> None:
        self.frequencies = sample.frequencies
        n_animals = len(sample)
        n_components = min(MAX_COMPONENTS, sample.n_markers // MARKERS_A_COMPONENT, n_animals // ANIMALS_A_COMPONENT)
        self.axes = np.zeros((sample.n_markers, 0), np.float32)
        self.bounds = np.zeros((2, 0))
        if n_components:
            axes = np.random.default_rng(0).normal(size=(sample.n_markers, n_components))
            for _ in range(POWER_STEPS):
                basis = np.linalg.qr(sample.times(axes)).Q
                axes = sample.transposed_times(basis)
            values, rotation = np.linalg.eigh(axes.T @ axes)
            axes = axes @ rotation / np.sqrt(np.maximum(values, 1e-6))
            self.axes = axes.astype(np.float32)
            scores = sample.times(axes)
            self.bounds = OVERSHOOT * np.array([scores.min(axis=0), scores.max(axis=0)])

    def expected(self, observed: np.ndarray, markers: np.ndarray) -> np.ndarray:
        """Return the frequencies at `markers` for an animal, or a batch, that has the `observed` ones there."""
        axes = self.axes.take(markers, axis=0)
        deviations = 2 * (observed - self.frequencies[markers])
        # A slight ridge, for a chip too sparse to place the animal.
        ridge = 8 / len(self.frequencies) * np.eye(axes.shape[1])
        scores = np.linalg.solve(axes.T @ axes + ridge, deviations.astype(np.float32) @ axes)
        shift = axes @ scores.clip(*self.bounds).astype(np.float32)
        return (self.frequencies[markers] + shift / 2).clip(0, 1)
