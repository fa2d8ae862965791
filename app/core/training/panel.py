"""The genotyped animals and the markers that a model is trained on."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from app.contracts.notices import Notice
from app.core.genotypes import packed
from app.core.genotypes.alleles import FULL_COVERAGE, MIN_SHARED
from app.core.genotypes.centred import Centred
from app.core.genotypes.chips import split_by_chip
from app.core.genotypes.duplicates import duplicate_pairs
from app.core.genotypes.filters import Selection, Thresholds, select, tally
from app.core.genotypes.joining import Joined, join
from app.core.genotypes.parentage import parent_conflicts
from app.core.genotypes.sets import Genotypes, Markers
from app.core.imputation.filling import Filler, Phaser, phase_pool
from app.core.imputation.pool import MIN_POOL_SIZE, Pool, pool_rows
from app.core.imputation.target import ABOUT_AS_DENSE, candidate_targets
from app.core.names import examples, index_of
from app.core.population.population import UNKNOWN, Population
from app.core.training.imputed import Imputation

MIN_PROGENY = 5  # A parent of this many is likely to have more.
MAX_LEFT_OUT = 0.1  # Of the animals, for a chip with too few of the target's markers to impute from.


@dataclass(frozen=True, eq=False)
class Panel:
    """The sets joined, and what passed quality control.

    Animals that passed are in the order of their IDs, so that no fold or draw depends on how they were uploaded.
    """

    genotypes: Genotypes
    selection: Selection
    joined_on: str | None  # "target_panel" or "shared_markers", if there are several chips.
    pool: np.ndarray  # Among the animals that passed, the rows that others are imputed from.
    notices: list[Notice]
    imputation: Imputation | None = None
    imputed: Centred | None = None  # The calls that passed, if any were imputed. Those in `genotypes` never are.

    @property
    def markers(self) -> Markers:
        return self.genotypes.markers.take(self.selection.markers)

    def population(self) -> Population:
        rows, parents = self.selection.animals, self.genotypes.parents
        return Population.of_genotyped(self.genotypes.animals[rows], None if parents is None else parents[rows])

    def centred(self) -> Centred:
        return self.imputed or Centred(self.passed_calls(), self.selection.frequencies)

    def passed_calls(self) -> np.ndarray:
        """Return a copy of the calls that passed, none of them imputed."""
        return packed.take(self.genotypes.calls, self.selection.animals, self.selection.markers)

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


@dataclass(frozen=True)
class Imputing:
    """What `make_panel` needs to impute. The `recorded` animals are those that the choice of markers must serve."""

    recorded: np.ndarray
    phaser: Phaser = phase_pool
    progress: Callable[[float, str], None] = lambda share, stage: None


def make_panel(
    sets: list[Genotypes], limits: Thresholds, imputing: Imputing | None, pedigree: Population | None
) -> Panel:
    """Take the markers of the densest chip that is worth imputing to, or else those that all chips share.

    Without `imputing`, the densest possible chip is taken and nothing is imputed: enough to check a request quickly.
    """
    numbered = [(number, part) for number, one in enumerate(sets, 1) for part in split_by_chip(one)]
    numbers = [number for number, _ in numbered]
    parts = [part for _, part in numbered]
    passed_over: list[int] = []
    for target in candidate_targets(parts):
        joined = join(parts, target=target, numbers=numbers)
        if not _can_be_target(joined, limits):
            continue
        panel = _panel_of(joined, limits, pedigree, "target_panel", _widths_notice(parts, joined, passed_over))
        imputed = _imputed(panel, joined, imputing) if imputing else panel
        if imputed:
            return imputed
        passed_over.append(len(joined.genotypes.markers))
    joined = join(parts, numbers=numbers)
    return _panel_of(joined, limits, pedigree, "shared_markers", _widths_notice(parts, joined, passed_over))


def _can_be_target(joined: Joined, limits: Thresholds) -> bool:
    """Enough dense animals must pass quality control, and most of all animals must have enough of the markers."""
    coverage = joined.chip_markers.mean(axis=1)[joined.chips]
    if coverage.min() >= FULL_COVERAGE:
        return True
    n_dense = np.sum((coverage >= FULL_COVERAGE) & (joined.call_rates >= limits.min_animal_call_rate))
    return bool(n_dense >= MIN_POOL_SIZE and np.mean(coverage < MIN_SHARED) <= MAX_LEFT_OUT)


def _panel_of(
    joined: Joined, limits: Thresholds, pedigree: Population | None, joined_on: str, notices: list[Notice]
) -> Panel:
    genotypes = joined.genotypes
    selection = select(joined, limits)
    by_id = np.argsort(genotypes.animals[selection.animals], kind="stable")
    selection = replace(selection, animals=selection.animals[by_id])
    notices = notices + [Notice("joined_sets", text) for text in joined.warnings]
    notices += _exclusions(selection) + _conflicts(genotypes)
    is_dense = joined.chip_markers.mean(axis=1) >= FULL_COVERAGE
    dense = np.flatnonzero(is_dense[joined.chips[selection.animals]])
    pool = dense[pool_rows(genotypes.animals[selection.animals[dense]], _proven_parents(genotypes, pedigree))]
    if joined.chip_markers.all():
        joined_on = "shared_markers"
    return Panel(genotypes, selection, joined_on if len(joined.chip_markers) > 1 else None, pool, notices)


def _proven_parents(genotypes: Genotypes, pedigree: Population | None) -> np.ndarray:
    """Return the IDs of the parents of several, by the genotype files or by the pedigree."""
    named, n_progeny = np.unique(genotypes.parents_or_blanks(), return_counts=True)
    proven = named[n_progeny >= MIN_PROGENY]
    if pedigree is None:
        return proven
    n_progeny = np.bincount(pedigree.parents[pedigree.parents != UNKNOWN], minlength=len(pedigree))
    return np.r_[proven, pedigree.animals[n_progeny >= MIN_PROGENY]]


def _imputed(panel: Panel, joined: Joined, imputing: Imputing) -> Panel | None:
    """Return the panel with its sparse animals imputed, or None if fewer markers would serve better."""
    selection = panel.selection
    chips = joined.chips[selection.animals]
    chip_markers = joined.chip_markers[:, selection.markers]
    is_sparse = chip_markers.mean(axis=1)[chips] < FULL_COVERAGE
    if not is_sparse.any():
        return panel
    calls = panel.passed_calls()
    pool = Pool.of(panel.markers, packed.take_rows(calls, panel.pool))
    filler = Filler(pool, imputing.phaser, lambda share: imputing.progress(0.4 * share, "phasing the dense animals"))
    recorded = index_of(panel.genotypes.animals[selection.animals], imputing.recorded) >= 0
    imputation = Imputation.tried(filler, calls, np.where(is_sparse, chips, -1), chip_markers, recorded)
    if not imputation.is_worthwhile:
        return None
    imputation.fill(calls, lambda share: imputing.progress(0.4 + 0.6 * share, "imputing the sparse animals"))
    return replace(panel, imputation=imputation, imputed=Centred(calls, selection.frequencies))


def _widths_notice(parts: list[Genotypes], joined: Joined, passed_over: list[int]) -> list[Notice]:
    """Say which markers were taken, if the chips differ. `passed_over` are the widths that measured worse."""
    widths = sorted({len(part.markers) for part in parts}, reverse=True)
    n_markers = len(joined.genotypes.markers)
    if widths == [n_markers]:
        return []
    sizes = ", ".join(f"{width:,}" for width in widths[:10])
    taken = f"the {n_markers:,} shared markers" if joined.chip_markers.all() else f"the chip of {n_markers:,}"
    text = f"The genotype sets have {sizes} markers, and were joined on {taken}."
    if passed_over:
        text += f" In held-out animals that did better than imputing to {passed_over[0]:,} markers."
    elif n_markers < ABOUT_AS_DENSE * widths[0]:
        text += f" The chip of {widths[0]:,} has too few animals to impute from, or too few markers of the others."
    return [Notice("joined_sets", text)]


def _exclusions(selection: Selection) -> list[Notice]:
    notices = []
    left_out, markers = selection.excluded["animals"], selection.excluded["markers"]
    animals = left_out["names"][left_out["reasons"] != "samples_disagree"]  # Joining has named those.
    if len(animals):
        too_sparse = "coverage" in selection.excluded["animals"]["reasons"]
        cause = (
            f"a low call rate or a chip with under {MIN_SHARED:.0%} of the markers" if too_sparse else "a low call rate"
        )
        text = f"{len(animals):,} animals were left out for {cause}: {examples(animals)}."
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
