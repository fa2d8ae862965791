"""One population from a pedigree, the genotyped animals and the recorded ones."""

from dataclasses import replace

import numpy as np

from app.contracts.notices import Notice
from app.core.errors import InputError
from app.core.genotypes.parentage import MAX_OPPOSING, opposing_rates
from app.core.names import examples, index_of
from app.core.population.inbreeding import inbreeding
from app.core.population.pedigree import Pedigree
from app.core.population.population import UNKNOWN, Population
from app.core.training.matching import check_in_pedigree
from app.core.training.panel import Panel

MAX_DISPROVED = 0.5  # Of the links that can be checked. With more, it is the IDs that are wrong.
FEW_LINKS = 20


def whole_herd(
    pedigree: Pedigree, panel: Panel | None, recorded_ids: np.ndarray, trait: str
) -> tuple[Pedigree, list[Notice]]:
    """Return every animal, the genotyped first and each part in order of ID, less the links that calls disprove."""
    known = pedigree.population
    genotyped = panel.genotypes.animals[panel.selection.animals] if panel else recorded_ids[:0]
    notices = check_in_pedigree(known.animals, genotyped, "genotyped animals")
    ungenotyped = recorded_ids[index_of(recorded_ids, genotyped) < 0]
    listed = np.r_[known.animals, genotyped]
    notices += check_in_pedigree(listed, recorded_ids, f"animals with a record of {trait!r}")

    newcomers = np.unique(np.r_[genotyped, ungenotyped])
    newcomers = newcomers[index_of(newcomers, known.animals) < 0]
    everyone = _extended(known, newcomers, panel)
    is_genotyped = index_of(everyone.animals, genotyped) >= 0
    order = np.argsort(everyone.animals, kind="stable")
    order = order[np.argsort(~is_genotyped[order], kind="stable")]
    population = replace(everyone.take(order), n_genotyped=len(genotyped))
    unchanged = (everyone.parents[len(known) :] == UNKNOWN).all()
    if panel:
        population, cut = _without_disproved(population, panel)
        notices += cut
        unchanged &= not cut
    if unchanged:
        return Pedigree(population, np.r_[pedigree.inbreeding, np.zeros(len(newcomers))][order]), notices
    return Pedigree(population, inbreeding(population.parents)), notices


def _extended(known: Population, newcomers: np.ndarray, panel: Panel | None) -> Population:
    """Add animals at the end, with those of their parents in the pedigree that a genotype file names."""
    added = Population.unrelated(newcomers)
    if panel and panel.genotypes.parents is not None and len(newcomers):
        rows = index_of(newcomers, panel.genotypes.animals)
        parent_ids = np.where(rows[:, None] < 0, "", panel.genotypes.parents[rows])
        added = replace(added, parents=index_of(parent_ids.ravel(), known.animals).reshape(-1, 2))
    return known.followed_by(added)


def _without_disproved(population: Population, panel: Panel) -> tuple[Population, list[Notice]]:
    n = population.n_genotyped
    offspring, sides = np.nonzero((population.parents[:n] != UNKNOWN) & (population.parents[:n] < n))
    parents = population.parents[offspring, sides]
    rows = panel.selection.animals
    wrong = opposing_rates(panel.genotypes, rows[offspring], rows[parents]) > MAX_OPPOSING
    if not wrong.any():
        return population, []
    names = population.animals
    pairs = zip(names[offspring[wrong][:6]], names[parents[wrong][:6]], strict=True)
    found = (
        f"The genotypes disprove {wrong.sum():,} of the {len(wrong):,} parents in the pedigree that they can check: "
        f"{examples([f'{parent} for {animal}' for animal, parent in pairs])}."
    )
    if wrong.sum() > max(FEW_LINKS, MAX_DISPROVED * len(wrong)):
        raise InputError(f"{found} Check that the two files use the same IDs for the same animals.")
    kept = population.parents.copy()
    kept[offspring[wrong], sides[wrong]] = UNKNOWN
    return replace(population, parents=kept), [Notice("parents_disproved", f"{found} Those links were cut.")]
