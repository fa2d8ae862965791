"""The checks of the links from calves to parents. Masks are (n_animals, 2), as `Population.parents` is."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from app.core.errors import InputError
from app.core.population.loops import Link, find_loops
from app.core.population.population import UNKNOWN, Population
from app.core.population.rows import PARENTS, Fault, Merged

SEXES = np.array(["M", "F"])  # Of a sire, and of a dam.
MAX_LOOPS = 1000
MAX_LOOP_ROUNDS = 20  # Each takes a pass over the pedigree.
_CLEAR_MAJORITY = 0.7  # Of an animal's calves, for them to settle whether it is a sire or a dam.
_RARE = 0.002  # The share of links within a year above which the species must breed that young.


class CutLinks(NamedTuple):
    cut: np.ndarray
    faults: Iterator[Fault]  # Worded only when read, since a refusal quotes few of what may be millions.


def calves_by_role(parents: np.ndarray) -> np.ndarray:
    """Count each animal's calves as a sire, and as a dam."""
    return np.column_stack([np.bincount(side[side != UNKNOWN], minlength=len(parents)) for side in parents.T])


def own_parents(merged: Merged) -> CutLinks:
    parents = merged.population.parents
    cut = parents == np.arange(len(parents))[:, None]
    return CutLinks(cut, _faults(merged, "own_parent", cut, lambda calf, side: f"it is its own {PARENTS[side]}."))


def wrong_sexes(merged: Merged) -> CutLinks:
    parents = merged.population.parents
    cut = (parents != UNKNOWN) & (merged.population.sex[parents] == SEXES[::-1])

    def describe(calf: int, side: int) -> str:
        return f"{_its_parent(merged, calf, side)} is recorded as {('female', 'male')[side]}."

    return CutLinks(cut, _faults(merged, "wrong_sex", cut, describe))


def in_both_roles(population: Population) -> np.ndarray:
    """Mark the animals of unstated sex that are named as a sire and as a dam."""
    return (population.sex == "") & (calves_by_role(population.parents) > 0).all(axis=1)


def double_roles(merged: Merged) -> CutLinks:
    """Such an animal keeps the role that it has for most of its calves, or neither."""
    parents = merged.population.parents
    counts = calves_by_role(parents)
    minor = counts < _CLEAR_MAJORITY * counts.sum(axis=1, keepdims=True)
    doubted = minor & in_both_roles(merged.population)[:, None]
    cut = (parents != UNKNOWN) & np.take_along_axis(doubted, parents, axis=0)

    def describe(calf: int, side: int) -> str:
        as_sire, as_dam = counts[parents[calf, side]]
        return f"{_its_parent(merged, calf, side)} is both a sire (of {as_sire:,}) and a dam (of {as_dam:,})."

    return CutLinks(cut, _faults(merged, "sire_and_dam", cut, describe))


def younger_parents(merged: Merged) -> CutLinks:
    population = merged.population
    cut = _between_two(population) & (population.birth_dates[population.parents] >= _last_days(population)[:, None])

    def describe(calf: int, side: int) -> str:
        parent = population.parents[calf, side]
        return (
            f"{_its_parent(merged, calf, side)}, born {population.born[parent]}, is younger than this calf, born "
            f"{population.born[calf]}, or no older."
        )

    return CutLinks(cut, _faults(merged, "parent_younger", cut, describe))


def same_year_parents(merged: Merged, cut: np.ndarray) -> Iterator[Fault]:
    """Doubt, but keep, a parent of its calf's year of birth, unless the pedigree has many: mice and hens do."""
    population = merged.population
    years = population.birth_years
    ages = np.where(_between_two(population) & ~cut, years[:, None] - years[population.parents], np.nan)
    if np.sum(ages == 0) > _RARE * np.sum(ages >= 0):
        return iter(())

    def describe(calf: int, side: int) -> str:
        return f"{_its_parent(merged, calf, side)} was born in the same year, {years[calf]:.0f}. The link was kept."

    return _faults(merged, "parent_of_same_year", ages == 0, describe)


def loops(merged: Merged, already_cut: np.ndarray) -> CutLinks:
    """Break every loop. Unless another check has, that takes all its links which birth dates do not bear out."""
    population = merged.population
    borne_out = _last_days(population)[population.parents] < population.birth_dates[:, None]
    parents = np.where(_between_two(population), population.parents, UNKNOWN)
    cut = np.zeros_like(already_cut)
    faults: list[Fault] = []
    for _ in range(MAX_LOOP_ROUNDS):
        n_before = len(faults)
        for loop in find_loops(parents, population.animals):
            suspects = [link for link in loop if already_cut[link]] or [link for link in loop if not borne_out[link]]
            for link in suspects:
                cut[link] = True
            faults.append(_loop_fault(merged, loop, suspects))
            if len(faults) > MAX_LOOPS:
                raise _too_many_loops(faults)
        if len(faults) == n_before:
            return CutLinks(cut, iter(faults))
        parents[cut | already_cut] = UNKNOWN
    raise _too_many_loops(faults)


def _too_many_loops(faults: list[Fault]) -> InputError:
    return InputError(
        f"The pedigree has too many loops to mend. Are IDs used again for other animals? {faults[0].text}"
    )


def _loop_fault(merged: Merged, loop: list[Link], suspects: list[Link]) -> Fault:
    start = loop.index(suspects[0])
    loop = loop[start:] + loop[:start]
    steps = [f"{PARENTS[side]} {merged.named(merged.population.parents[calf, side])}" for calf, side in loop[:30]]
    cuts = [f"the {PARENTS[side]} of {merged.population.animals[calf]}" for calf, side in suspects[:30]]
    text = f"it is its own ancestor, in a loop of {len(loop)}: {', then '.join(steps)}. In doubt: {', '.join(cuts)}."
    return merged.link_fault("loop", *loop[0], text)


def _between_two(population: Population) -> np.ndarray:
    """Mark the links to a known parent other than the animal itself."""
    return (population.parents != UNKNOWN) & (population.parents != np.arange(len(population))[:, None])


def _last_days(population: Population) -> np.ndarray:
    """Return the last day on which each animal can have been born."""
    year_ends = (population.birth_dates.astype("datetime64[Y]") + 1).astype("datetime64[D]") - 1
    return np.where(np.strings.str_len(population.born) == 4, year_ends, population.birth_dates)


def _its_parent(merged: Merged, calf: int, side: int) -> str:
    return f"its {PARENTS[side]} {merged.named(merged.population.parents[calf, side])}"


def _faults(merged: Merged, code: str, links: np.ndarray, describe: Callable[[int, int], str]) -> Iterator[Fault]:
    for calf, side in np.argwhere(links):
        yield merged.link_fault(code, calf, side, describe(calf, side))
