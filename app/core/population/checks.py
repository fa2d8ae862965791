"""From rows to a pedigree that can be true. A few impossible links are cut and listed; many are refused."""

from collections import Counter
from dataclasses import dataclass, replace
from itertools import chain, islice

import numpy as np

from app.contracts.notices import Notice
from app.core.errors import InputError
from app.core.names import examples
from app.core.population import links
from app.core.population.order import generations
from app.core.population.pedigree import Pedigree
from app.core.population.population import UNKNOWN, Population
from app.core.population.rows import NO_ROW, Fault, Merged, PedigreeRows, merge_rows

MAX_CUT_SHARE = 0.02  # Of all links.
FEW_LINKS = 20  # So many may be cut from a small pedigree too, up to a quarter of its links.
MAX_GENERATIONS = 1000
MAX_FAULTS = 200_000  # Listed. It is above the most links that the largest pedigree may lose.
NOTICES_A_KIND = 50


@dataclass(frozen=True)
class CheckedPedigree:
    pedigree: Pedigree
    notices: list[Notice]  # With the first faults of each kind.
    faults: list[Fault]
    n_cut: int  # Links.


def check_pedigree(rows: PedigreeRows, *, monoecious: bool | None = None) -> CheckedPedigree:
    """Merge each animal's rows, cut the links that cannot be true, and infer unstated sexes from parenthood.

    `monoecious` says whether an individual may be both a sire and a dam, as most plants may. By default it may if many
    are.
    """
    merged = merge_rows(rows)
    population = merged.population
    notices = []
    if monoecious is None and _many_in_both_roles(population):
        monoecious = True
        notices.append(_monoecious_notice(population))

    checks = [links.own_parents(merged), links.wrong_sexes(merged), links.younger_parents(merged)]
    if not monoecious:
        checks.append(links.double_roles(merged))
    cut = np.logical_or.reduce([check.cut for check in checks])
    _refuse_many(merged, checks, cut)
    loops = links.loops(merged, cut)
    checks.insert(0, loops)
    cut |= loops.cut
    _refuse_many(merged, checks, cut)

    parents = np.where(cut, UNKNOWN, population.parents)
    _refuse_too_deep(merged, parents)
    pedigree = Pedigree.of(replace(population, parents=parents, sex=_sexes(population.sex, parents)))
    found = chain(*(check.faults for check in checks), merged.conflicts, links.same_year_parents(merged, cut))
    faults = list(islice(found, MAX_FAULTS))
    n_cut = int(cut.sum()) + merged.n_disputed_links
    notices += _fault_notices(faults, n_cut) + _near_misses(merged)
    return CheckedPedigree(pedigree, notices, faults, n_cut)


def _many_in_both_roles(population: Population) -> bool:
    n_sires, n_dams = (links.calves_by_role(population.parents) > 0).sum(axis=0)
    return bool(links.in_both_roles(population).sum() >= max(3, 0.1 * max(n_sires, n_dams)))


def _monoecious_notice(population: Population) -> Notice:
    both = population.animals[links.in_both_roles(population)]
    return Notice(
        "monoecious",
        f"{len(both):,} parents are both sires and dams, as plants can be, and were kept so: {examples(both)}. "
        "If they are animals, some rows have sire and dam swapped; `monoecious` set to false names those.",
    )


def _refuse_many(merged: Merged, checks: list[links.CutLinks], cut: np.ndarray) -> None:
    n_links = np.sum(merged.population.parents != UNKNOWN) + merged.n_disputed_links
    n_cut = cut.sum() + merged.n_disputed_links
    allowed = int(max(MAX_CUT_SHARE * n_links, min(FEW_LINKS, n_links / 4)))
    if n_cut <= allowed:
        return
    kinds = [*(check.faults for check in checks), merged.conflicts]
    quoted = " ".join(fault.text for faults in kinds for fault in islice(faults, 5))
    raise InputError(
        f"{n_cut:,} of the pedigree's {n_links:,} links to parents cannot be true, and at most {allowed:,} would be "
        "cut. Correct them, and check that each column is what it was taken for, that no ID stands for two animals, "
        f"and that any code for an unknown parent is declared in `missing`. {quoted}"
    )


def _refuse_too_deep(merged: Merged, parents: np.ndarray) -> None:
    depths = generations(parents)
    if depths.max() > MAX_GENERATIONS:
        raise InputError(
            f"Animal {merged.named(int(depths.argmax()))} has {depths.max():,} generations of ancestors, and the limit "
            f"is {MAX_GENERATIONS:,}. Check the parents' columns, or leave out the oldest generations."
        )


def _sexes(stated: np.ndarray, parents: np.ndarray) -> np.ndarray:
    is_sire, is_dam = (links.calves_by_role(parents) > 0).T
    return np.select([stated != "", is_sire & ~is_dam, is_dam & ~is_sire], [stated, "M", "F"], "")


def _fault_notices(faults: list[Fault], n_cut: int) -> list[Notice]:
    notices = []
    if n_cut:
        text = f"Links to parents that cannot be true were cut, and those parents count as unknown: {n_cut:,} in all."
        notices.append(Notice("links_cut", text))
    counts: Counter[str] = Counter()
    for fault in faults:
        counts[fault.code] += 1
        if counts[fault.code] <= NOTICES_A_KIND:
            notices.append(Notice(fault.code, fault.text))
    if unshown := sum(max(count - NOTICES_A_KIND, 0) for count in counts.values()):
        notices.append(Notice("more_faults", f"The pedigree's list of faults has {unshown:,} more."))
    return notices


def _near_misses(merged: Merged) -> list[Notice]:
    """Warn of parents without a row whose IDs are others' but for letter case, spaces or leading zeros."""
    has_row = merged.first_rows != NO_ROW
    ids = merged.population.animals
    rowless = {loose_id(animal): animal for animal in ids[~has_row].tolist()}
    if not rowless:
        return []
    pairs = [f"{rowless[key]} and {animal}" for animal in ids[has_row].tolist() if (key := loose_id(animal)) in rowless]
    if not pairs:
        return []
    text = (
        f"Some parents have no row, but nearly the ID of one that has ({len(pairs):,} in all): {examples(pairs)}. "
        "They count as different animals. If they are the same, spell them alike."
    )
    return [Notice("similar_ids", text)]


def loose_id(animal: str) -> str:
    """Return an ID without what files often spell differently: letter case, spaces, leading zeros and ".0"."""
    return animal.casefold().replace(" ", "").removesuffix(".0").lstrip("0")
