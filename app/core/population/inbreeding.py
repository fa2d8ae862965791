"""Exact inbreeding coefficients, by the indirect method (Colleau 2002; Sargolzaei, Iwaisaki and Colleau 2005).

A calf's F is half of A[sire, dam]. With A = L D L′, a sire's column of A takes one pass up the pedigree (L′), over his
ancestors alone, and one pass down it (L), over those and his mates' ancestors. D is needed for his own ancestors only,
so sires are taken generation by generation. Those of one generation share most ancestors, and go through the passes
together.
"""

from functools import partial

import numpy as np

from app.core.errors import InputError
from app.core.kernels.parallel import N_CORES, in_parallel, kernel
from app.core.population.order import generations
from app.core.population.population import UNKNOWN

MAX_VISITS = 2_000_000_000  # Of an ancestor by a batch of sires, in all.
SIRES_A_BATCH = 16
_SAMPLED_BATCHES = 32


def inbreeding(parents: np.ndarray) -> np.ndarray:
    """Return each animal's F, from 0 to 1. An unknown parent is unrelated to all, and not inbred.

    `parents` is (n_animals, 2), in any order of rows, and has no loop.
    """
    generation = generations(parents)
    order = np.argsort(generation, kind="stable")
    places = np.full(len(parents) + 1, UNKNOWN, np.int32)  # The extra entry is where UNKNOWN points.
    places[order] = np.arange(len(parents))
    ordered = places[parents[order]]
    coefficients = np.zeros(len(parents))
    levels = _batches_by_generation(ordered, generation[order])
    _refuse_too_much_work(ordered, [batch for level in levels for batch in level])
    slots = np.empty((N_CORES, len(parents)), np.int32)
    for level in levels:
        in_parallel(partial(_run_share, ordered, level, coefficients, slots), range(min(N_CORES, len(level))))
    return coefficients[places[:-1]]


def _batches_by_generation(parents: np.ndarray, generation: np.ndarray) -> list[list[np.ndarray]]:
    """Group the calves with two known parents by their sires' generation, then in batches, each sorted by sire."""
    calves = np.flatnonzero((parents != UNKNOWN).all(axis=1))
    calves = calves[np.argsort(parents[calves, 0], kind="stable")]
    sires = parents[calves, 0]
    levels = []
    for level in np.split(calves, np.flatnonzero(np.diff(generation[sires])) + 1):
        next_sires = np.flatnonzero(np.diff(parents[level, 0])) + 1
        levels.append(np.split(level, next_sires[SIRES_A_BATCH - 1 :: SIRES_A_BATCH]))
    return levels if len(calves) else []


def _refuse_too_much_work(parents: np.ndarray, batches: list[np.ndarray]) -> None:
    if len(batches) * len(parents) <= MAX_VISITS:
        return
    sample = np.random.default_rng(0).choice(len(batches), _SAMPLED_BATCHES)
    visits = len(batches) * np.mean([len(_ancestors(parents, batches[index])) for index in sample])
    if visits > MAX_VISITS:
        raise InputError(
            f"This pedigree has too many sires with too many ancestors: its inbreeding would take about {visits:,.0f} "
            f"steps, and the limit is {MAX_VISITS:,}. Leave out the oldest generations, or animals that have neither "
            "records nor descendants."
        )


def _run_share(
    parents: np.ndarray, batches: list[np.ndarray], coefficients: np.ndarray, slots: np.ndarray, core: int
) -> None:
    for calves in batches[core::N_CORES]:
        _fill_batch(parents, calves, coefficients, slots[core])


@kernel
def _ancestors(parents: np.ndarray, calves: np.ndarray) -> np.ndarray:
    """Return the rows of all the calves' ancestors, youngest first. Parents come before their offspring."""
    youngest = parents[calves].max()
    marks = np.zeros((youngest // 8 + 2) * 8, np.uint8)  # Row r is at r + 1, so that UNKNOWN has a place.
    eights = marks.view(np.uint64)
    for calf in calves:
        marks[parents[calf, 0] + 1] = 1
        marks[parents[calf, 1] + 1] = 1
    found = np.empty(youngest + 1, np.int32)
    count = 0
    for eight in range(len(eights) - 1, -1, -1):
        if eights[eight] == 0:
            continue
        for animal in range(8 * eight + 6, max(8 * eight - 2, -1), -1):
            if marks[animal + 1]:
                found[count] = animal
                count += 1
                marks[parents[animal, 0] + 1] = 1
                marks[parents[animal, 1] + 1] = 1
    return found[:count]


@kernel
def _fill_batch(parents: np.ndarray, calves: np.ndarray, coefficients: np.ndarray, slots: np.ndarray) -> None:
    """Set the calves' F to A[sire, dam] / 2. `slots` is scratch, one entry an animal."""
    ancestors = _ancestors(parents, calves)
    nobody = len(ancestors)  # The slot of an unknown parent.
    for slot in range(nobody):
        slots[ancestors[slot]] = slot
    columns = np.zeros((nobody + 1, SIRES_A_BATCH))  # Of A, one a sire.
    above_a_sire = np.zeros(nobody + 1, np.bool_)
    column_of = np.zeros(len(calves), np.int64)
    for index in range(len(calves)):
        sire = parents[calves[index], 0]
        if index > 0:
            column_of[index] = column_of[index - 1] + (sire != parents[calves[index - 1], 0])
        columns[slots[sire], column_of[index]] = 1.0
        above_a_sire[slots[sire]] = True

    parent_slots = np.full((nobody, 2), nobody, np.int32)
    for slot in range(nobody):
        mendelian = 1.0
        for side in range(2):
            parent = parents[ancestors[slot], side]
            if parent == UNKNOWN:
                continue
            above = slots[parent]
            parent_slots[slot, side] = above
            if above_a_sire[slot]:
                above_a_sire[above] = True
                mendelian -= 0.25 * (1.0 + coefficients[parent])
                for column in range(SIRES_A_BATCH):
                    columns[above, column] += 0.5 * columns[slot, column]
        if above_a_sire[slot]:
            for column in range(SIRES_A_BATCH):
                columns[slot, column] *= mendelian

    for slot in range(nobody - 1, -1, -1):
        sire = parent_slots[slot, 0]
        dam = parent_slots[slot, 1]
        for column in range(SIRES_A_BATCH):
            columns[slot, column] += 0.5 * (columns[sire, column] + columns[dam, column])

    for index in range(len(calves)):
        calf = calves[index]
        coefficients[calf] = 0.5 * columns[slots[parents[calf, 1]], column_of[index]]
