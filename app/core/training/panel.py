"""The genotyped animals and the markers that a model is trained on."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from app.contracts.notices import Notice
from app.core.genotypes import packed
from app.core.genotypes.centred import Centred
from app.core.genotypes.duplicates import duplicate_pairs
from app.core.genotypes.filters import Selection, Thresholds, select, tally
from app.core.genotypes.joining import join
from app.core.genotypes.parentage import parent_conflicts
from app.core.genotypes.sets import Genotypes, Markers
from app.core.names import examples
from app.core.population.population import Population


@dataclass(frozen=True, eq=False)
class Panel:
    """The sets joined, and what passed quality control.

    Animals that passed are in the order of their IDs, so that no fold or draw depends on how they were uploaded.
    """

    genotypes: Genotypes
    selection: Selection
    n_chips: int
    notices: list[Notice]

    @property
    def markers(self) -> Markers:
        return self.genotypes.markers.take(self.selection.markers)

    def population(self) -> Population:
        rows, parents = self.selection.animals, self.genotypes.parents
        return Population.of_genotyped(self.genotypes.animals[rows], None if parents is None else parents[rows])

    def centred(self) -> Centred:
        calls = packed.take(self.genotypes.calls, self.selection.animals, self.selection.markers)
        return Centred(calls, self.selection.frequencies)

    def duplicate_groups(self, rows: np.ndarray) -> tuple[np.ndarray, list[Notice]]:
        """Return a group for each animal that passed; duplicates among `rows` share one."""
        names, passed = self.genotypes.animals, self.selection.animals
        found = duplicate_pairs(self.genotypes.calls, len(self.genotypes.markers), passed[rows])
        pairs = np.array([pair[:2] for pair in found], int).reshape(-1, 2)
        notices = []
        if len(pairs):
            listed = examples([f"{names[a]} and {names[b]}" for a, b in pairs[:6]])
            text = f"{len(pairs):,} pairs of animals are duplicates (twins, clones or one sample twice): {listed}."
            notices.append(Notice("duplicates", text))
        links = sparse.coo_array((np.ones(len(pairs)), pairs.T), shape=(len(names), len(names)))
        groups = connected_components(links.tocsr()[passed][:, passed], directed=False)[1]
        return groups, notices


def make_panel(sets: list[Genotypes], limits: Thresholds) -> Panel:
    joined = join(sets)
    genotypes = joined.genotypes
    selection = select(genotypes, joined.call_rates, joined.chips, limits)
    by_id = np.argsort(genotypes.animals[selection.animals], kind="stable")
    selection = replace(selection, animals=selection.animals[by_id])
    notices = [Notice("joined_sets", text) for text in joined.warnings]
    notices += _exclusions(selection) + _conflicts(genotypes)
    return Panel(genotypes, selection, len(np.unique(joined.chips)), notices)


def _exclusions(selection: Selection) -> list[Notice]:
    notices = []
    animals, markers = selection.excluded["animals"]["names"], selection.excluded["markers"]
    if len(animals):
        text = f"{len(animals):,} animals were left out for a low call rate: {examples(animals)}."
        notices.append(Notice("animals_excluded", text))
    if len(markers["names"]) > len(selection.markers):
        reasons = ", ".join(f"{count:,} by {reason}" for reason, count in tally(markers).items())
        text = f"Quality control removed most markers ({reasons}); {len(selection.markers):,} remain."
        notices.append(Notice("markers_excluded", text))
    return notices


def _conflicts(genotypes: Genotypes) -> list[Notice]:
    names, conflicts = genotypes.animals, parent_conflicts(genotypes)
    if not conflicts:
        return []
    listed = examples([f"{names[animal]} with {names[parent]}" for animal, parent, _ in conflicts[:6]])
    return [Notice("parent_conflicts", f"{len(conflicts):,} recorded parents conflict with the genotypes: {listed}.")]
