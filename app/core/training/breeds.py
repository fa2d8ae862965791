"""Fixed effects that would take the differences between breeds out of the GEBVs."""

from dataclasses import replace

import numpy as np

from app.contracts.notices import Notice
from app.core.phenotypes.records import Effect, Records

ALIKE = 0.95  # The share of records on which two classifications must agree.


def without_breed_effect(records: Records, breeds: np.ndarray) -> tuple[Records, list[Notice]]:
    """For a pedigree with groups for its breeds: drop a fixed effect that is the breed. `breeds` is by animal."""
    kept = []
    notices = []
    for effect in records.effects:
        if effect.kind == "fixed" and _is_breed(effect, breeds[records.rows]):
            text = (
                f"The fixed effect {effect.column!r} is the animals' breed, which the pedigree has too. It is fitted "
                "as genetic groups instead, so the differences between breeds are part of the GEBVs."
            )
            notices.append(Notice("breed_as_groups", text))
        else:
            kept.append(effect)
    helpers = {name: without_breed_effect(helper, breeds)[0] for name, helper in records.helpers.items()}
    return replace(records, effects=tuple(kept), helpers=helpers), notices


def breeds_left_out(records: Records, populations: np.ndarray) -> list[Notice]:
    """Say which fixed effects take up the differences between `populations`, which is by animal or −1."""
    notices = []
    labels = populations[records.rows]
    known = labels >= 0
    for effect in records.effects:
        if effect.kind != "fixed":
            continue
        nested = populations.max() > 0 and _determines(effect.codes[known], labels[known])
        if nested or (effect.column.casefold() == "breed" and len(effect.levels) > 1):
            text = (
                f"The fixed effect {effect.column!r} takes up the differences between breeds, so they are left out of "
                "the GEBVs: compare animals only within a breed. To have them in, give breeds in a pedigree."
            )
            notices.append(Notice.for_all("within_breed", text))
    return notices


def _is_breed(effect: Effect, breeds: np.ndarray) -> bool:
    known = breeds != ""
    codes = np.unique(breeds[known], return_inverse=True)[1]
    if len(codes) < ALIKE * len(breeds) or not codes.any():
        return effect.column.casefold() == "breed"
    return _determines(effect.codes[known], codes) and _determines(codes, effect.codes[known])


def _determines(classes: np.ndarray, labels: np.ndarray) -> bool:
    """Whether nearly every record has the commonest label of its class, and far more often than by chance."""
    cells, counts = np.unique(np.column_stack([classes, labels]), axis=0, return_counts=True)
    commonest = np.zeros(classes.max() + 1, int)
    np.maximum.at(commonest, cells[:, 0], counts)
    by_chance = np.bincount(labels).max()
    return bool(commonest.sum() - by_chance >= ALIKE * (len(labels) - by_chance))
