"""The training animals that were imputed. Sent again with the same calls, they get what training gave them."""

import hashlib
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from app.core.names import index_of


@dataclass(frozen=True, eq=False)
class ImputedAnimals:
    rows: np.ndarray  # In training.
    digests: np.ndarray  # Of their own calls.
    gebv: np.ndarray  # Without a polygenic part.
    reliability: np.ndarray

    def find(self, calls: np.ndarray) -> np.ndarray:
        """Return the entry for each row of packed calls, or −1."""
        return index_of(digests_of(calls), self.digests)


def digests_of(calls: Iterable[np.ndarray]) -> np.ndarray:
    return np.array([hashlib.blake2b(row.tobytes(), digest_size=10).hexdigest() for row in calls])
