"""How much a pedigree's records tell of each animal, in time linear in the animals.

Information passes between each animal and its two parents as if the pedigree had no loops: Gaussian belief
propagation, which in this field is the method of effective record contributions (Harris and Johnson 1998). All
quantities are precisions, in units that make σ²g 1.
"""

import numpy as np

from app.core.kernels.parallel import kernel
from app.core.population.population import UNKNOWN
from app.core.relationships.additive import Additive

KNOWN = 1e12  # The precision of an animal whose value is given.
N_ROUNDS = 4


def precision_from_relatives(additive: Additive, own: np.ndarray) -> np.ndarray:
    """Return what each animal gains from its parents, mates and offspring, given every animal's `own` precision.

    It includes the prior, so an animal's PEV is 1 / (own + this).
    """
    downwards, upwards = _propagate(additive.order, additive.parents, additive.variances, own)
    return downwards + upwards


def through_offspring(additive: Additive, own: np.ndarray, *, ignored: np.ndarray) -> np.ndarray:
    """Return what each animal gains from its offspring alone, apart from the `ignored` ones and their descendants."""
    parents = np.where(ignored[:, None], UNKNOWN, additive.parents)
    return _propagate(additive.order, parents, additive.variances, own)[1]


@kernel
def _propagate(
    order: np.ndarray, parents: np.ndarray, mendelian: np.ndarray, own: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    from_parents = np.ones(len(parents))
    from_offspring = np.zeros(len(parents))
    to_parents = np.zeros((len(parents), 2))
    doubts = np.zeros(2)  # A quarter of each parent's PEV, leaving out what this animal told it.
    for sweep in range(2 * N_ROUNDS + 1):
        downwards = sweep % 2 == 0
        for step in range(len(order)):
            animal = order[step] if downwards else order[len(order) - 1 - step]
            for side in range(2):
                parent = parents[animal, side]
                doubts[side] = 0.0
                if parent != UNKNOWN:
                    others = max(from_offspring[parent] - to_parents[animal, side], 0.0)
                    doubts[side] = 0.25 / (own[parent] + from_parents[parent] + others)
            from_parents[animal] = 1 / (mendelian[animal] + doubts[0] + doubts[1])
            if downwards:
                continue
            noise = mendelian[animal] + 1 / (own[animal] + from_offspring[animal])
            for side in range(2):
                parent = parents[animal, side]
                if parent != UNKNOWN:
                    told = 0.25 / (noise + doubts[1 - side])
                    from_offspring[parent] += told - to_parents[animal, side]
                    to_parents[animal, side] = told
    return from_parents, from_offspring
