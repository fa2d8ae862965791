"""Samples of animals or markers that need no random draw."""

import numpy as np


def evenly_spaced(n_items: int, most: int) -> np.ndarray:
    """Return up to `most` indices from the first item to the last, rounded down."""
    return np.unique(np.linspace(0, n_items - 1, most).astype(int))
