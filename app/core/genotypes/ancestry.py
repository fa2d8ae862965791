"""The allele frequencies to expect of an animal, given where it stands among the reference's breeds and families."""

import numpy as np
from scipy import linalg

from app.core.genotypes.centred import Centred
from app.core.genotypes.sampling import evenly_spaced

MAX_COMPONENTS = 16
MARKERS_A_COMPONENT = 64  # With fewer, the components would fit an animal's own calls and hide their faults.
ANIMALS_A_COMPONENT = 8
N_MARKERS = 5000  # That the components are found on. Those that stand out show on these, and the others do not matter.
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
            Z = sample.on_markers(evenly_spaced(sample.n_markers, N_MARKERS)).dense()
            components = linalg.eigh(Z @ Z.T, subset_by_index=[n_animals - n_components, n_animals - 1])[1]
            self.axes = sample.transposed_times(components, np.float32)
            lengths = np.sqrt(np.einsum("ij,ij->j", self.axes, self.axes)).clip(1e-3)
            self.axes /= lengths
            self.bounds = OVERSHOOT * lengths * np.array([components.min(axis=0), components.max(axis=0)])

    def expected(self, observed: np.ndarray, markers: np.ndarray) -> np.ndarray:
        """Return the frequencies at `markers` for an animal, or a batch, that has the `observed` ones there."""
        axes = self.axes.take(markers, axis=0)
        deviations = 2 * (observed - self.frequencies[markers])
        # A slight ridge, for a chip too sparse to place the animal.
        ridge = 8 / len(self.frequencies) * np.eye(axes.shape[1])
        scores = np.linalg.solve(axes.T @ axes + ridge, deviations.astype(np.float32) @ axes)
        shift = axes @ scores.clip(*self.bounds).astype(np.float32)
        return (self.frequencies[markers] + shift / 2).clip(0, 1)
