"""The order of descent: parents before their offspring."""

import numpy as np

from app.core.kernels.parallel import kernel
from app.core.population.population import UNKNOWN

_UNSEEN = -1
_ON_PATH = -2


def generations(parents: np.ndarray) -> np.ndarray:
    """Return 0 for each founder, and for any other animal 1 + the generation of its deeper parent.

    `parents` is (n_animals, 2), in any order of rows, and has no loop.
    """
    return _generations(np.ascontiguousarray(parents, np.int64))


@kernel
def _generations(parents: np.ndarray) -> np.ndarray:
    generation = np.full(len(parents), _UNSEEN)
    path = np.empty(len(parents), np.int64)  # Each entry is a parent of the one before.
    for start in range(len(parents)):
        if generation[start] != _UNSEEN:
            continue
        path[0] = start
        top = 0
        while top >= 0:
            animal = path[top]
            generation[animal] = _ON_PATH
            deepest = -1
            unseen = UNKNOWN
            for side in range(2):
                parent = parents[animal, side]
                if parent == UNKNOWN:
                    continue
                if generation[parent] == _ON_PATH:
                    raise ValueError("An animal is its own ancestor.")
                if generation[parent] == _UNSEEN:
                    unseen = parent
                deepest = max(deepest, generation[parent])
            if unseen == UNKNOWN:
                generation[animal] = deepest + 1
                top -= 1
            else:
                top += 1
                path[top] = unseen
    return generation
