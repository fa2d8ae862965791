"""Everything that is settled before a job starts. Whatever can be refused is refused here."""

from dataclasses import dataclass, replace

import numpy as np

from app.contracts.notices import Notice
from app.core.errors import InputError
from app.core.evaluation.schemes import Fold, Recorded
from app.core.genotypes.sets import Genotypes
from app.core.mixed.fixed import n_dense_levels
from app.core.mixed.reliability import N_MARKERS
from app.core.names import index_of
from app.core.phenotypes.records import Records
from app.core.phenotypes.table import Table
from app.core.population.population import Population
from app.core.relationships.reference import Reference
from app.core.relationships.structure import distinct_populations
from app.core.training.checks import check_fits
from app.core.training.confounding import fixed_part, without_confounded
from app.core.training.design import records_of
from app.core.training.matching import check_ids
from app.core.training.memory import peak_bytes
from app.core.training.panel import Panel, make_panel
from app.core.training.spec import DataSpec

MAX_GRAM_ANIMALS = 15_000  # Past this, G is never formed and the work is done in marker space.
# What can be examined while a request waits: animals for duplicates, and fixed levels for confounding.
QUICK_ANIMALS = 5000
QUICK_LEVELS = 1000


@dataclass(frozen=True, eq=False)
class Plan:
    spec: DataSpec
    trait: str
    better: str | None
    panel: Panel
    population: Population
    records: Records
    folds: list[Fold]
    covered: np.ndarray  # The animals that G is formed for.
    table_bytes: int
    notices: list[Notice]

    def reference(self) -> Reference:
        return Reference(self.panel.centred(), self.covered)

    def populations(self, reference: Reference) -> np.ndarray:
        """Label each recorded animal with its breed or line, from 0, and the other animals −1."""
        labels = np.full(len(self.population), -1)
        labels[self.records.animals] = distinct_populations(reference.z.take(self.records.animals))
        return labels

    @property
    def memory_bytes(self) -> int:
        """A generous estimate of the job's peak."""
        inputs = self.table_bytes + 3 * self.panel.genotypes.calls.nbytes
        return inputs + peak_bytes(self.spec.estimators, self.records, len(self.covered))


def make_plan(spec: DataSpec, sets: list[Genotypes], table: Table, *, check_only: bool = False) -> Plan:
    """With `check_only`, the slow checks of large data are left to the job, which has the memory for them."""
    trait = table.name(spec.trait)
    panel = make_panel(sets, spec.qc)
    population = panel.population()
    recorded_ids = table.animals[~np.isnan(table.numbers(trait))]
    notices = panel.notices + check_ids(panel.genotypes.animals, recorded_ids, trait)

    owners = index_of(table.animals, population.animals)
    records, record_notices = records_of(spec, table, owners)
    notices += record_notices
    traits = [records, *records.helpers.values()]
    checks_effects = not check_only or max(n_dense_levels(part.effects) for part in traits) <= QUICK_LEVELS
    if checks_effects:
        records, confounded = without_confounded(records)
        notices += confounded

    measured = np.unique(np.concatenate([part.rows for part in traits]))
    searched = measured[:0] if check_only and len(measured) > QUICK_ANIMALS else measured
    groups, duplicates = panel.duplicate_groups(searched)
    folds, groups = spec.validation.divide(Recorded(table, owners, records.animals, groups, spec.seed))
    unrecorded = np.flatnonzero(index_of(population.animals, recorded_ids) < 0)
    unrecorded = np.random.default_rng([spec.seed, 2]).permutation(unrecorded)
    records = replace(records, groups=groups, unrecorded=unrecorded)
    covered = _covered(spec, measured, unrecorded, len(panel.selection.markers))
    notices += duplicates + check_fits(spec, records, folds)
    if checks_effects:
        for fold in folds:
            fixed_part(fold.split(records)[0])
    better = spec.better or table.better.get(trait)
    table_bytes = table.animals.nbytes + sum(cells.nbytes for cells in table.cells.values())
    return Plan(spec, trait, better, panel, population, records, folds, covered, table_bytes, notices)


def _covered(spec: DataSpec, measured: np.ndarray, unrecorded: np.ndarray, n_markers: int) -> np.ndarray:
    methods = spec.estimators
    rows = np.union1d(measured, unrecorded[: max(method.n_pseudo_labelled for method in methods)])
    if not any(method.needs_gram for method in methods):
        few_markers = n_markers <= N_MARKERS < len(rows)  # Marker space is then quicker, and as exact.
        return rows[:0] if few_markers or len(rows) > MAX_GRAM_ANIMALS else rows
    if len(rows) > MAX_GRAM_ANIMALS:
        raise InputError(
            f"This method trains on at most {MAX_GRAM_ANIMALS:,} animals, and there are {len(rows):,}. There is "
            "no such limit for auto with its default options, or for gblup, bayes_b and bayes_r: alone, self-trained "
            "or stacked."
        )
    return rows
