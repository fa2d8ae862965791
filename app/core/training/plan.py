"""Everything that is settled before a job starts. Whatever can be refused is refused here."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import cast

import numpy as np

from app.contracts.notices import Notice
from app.contracts.summaries import Better
from app.core.errors import InputError
from app.core.evaluation.schemes import Fold, Forward, Recorded, Scheme
from app.core.genotypes.sets import Genotypes
from app.core.imputation.filling import Phaser, phase_pool
from app.core.mixed.fixed import n_dense_levels
from app.core.mixed.reliability import N_MARKERS
from app.core.names import index_of
from app.core.phenotypes.records import Records
from app.core.phenotypes.table import Table
from app.core.population.groups import Groups, unknown_parent_groups
from app.core.population.pedigree import Pedigree
from app.core.population.population import Population
from app.core.relationships.herd import HerdKinship
from app.core.relationships.reference import Kinship, Reference
from app.core.relationships.structure import distinct_populations
from app.core.training.breeds import without_breed_effect
from app.core.training.checks import base_animals, check_fits, check_inputs, given_variances
from app.core.training.confounding import fixed_part, without_confounded
from app.core.training.design import records_of
from app.core.training.herd import whole_herd
from app.core.training.matching import check_recorded
from app.core.training.memory import peak_bytes
from app.core.training.panel import Imputing, Panel, make_panel
from app.core.training.spec import DataSpec

MAX_GRAM_ANIMALS = 15_000  # Past this, G is never formed and the work is done in marker space.
# What can be examined while a request waits: animals for duplicates, and fixed levels for confounding.
QUICK_ANIMALS = 5000
QUICK_LEVELS = 1000


@dataclass(frozen=True, eq=False)
class Plan:
    spec: DataSpec  # With its default validation chosen.
    trait: str
    better: Better | None
    panel: Panel | None  # None for pedigree BLUP.
    population: Population
    pedigree: Population | None  # As it was given, before calls disproved any link.
    inbreeding: np.ndarray | None  # None without a pedigree.
    groups: Groups
    base: np.ndarray  # The animals whose mean GEBV is 0.
    records: Records
    scheme: Scheme
    folds: list[Fold]
    covered: np.ndarray  # The animals that G is formed for.
    input_bytes: int
    notices: list[Notice]

    def kinship(self) -> tuple[Kinship, Reference | None]:
        """Return how all the animals are related, and the genotyped ones' own reference."""
        reference = Reference(self.panel.centred(), self.covered) if self.panel else None
        if self.inbreeding is None:
            assert reference is not None
            return reference, reference
        herd = HerdKinship(self.population, self.inbreeding, self.groups, reference, self.spec.polygenic_share)
        return herd, reference

    def populations(self, reference: Reference | None) -> np.ndarray:
        """Label the recorded animals from 0, by breed if the pedigree has several, or else by calls; others −1."""
        labels = np.full(len(self.population), -1)
        animals = self.records.animals
        genotyped = animals[animals < self.population.n_genotyped]
        if self.groups.breeds:
            labels[animals] = np.unique(self.population.breed_in_capitals[animals], return_inverse=True)[1]
        elif reference is not None and len(genotyped):
            labels[genotyped] = distinct_populations(reference.z.take(genotyped))
        return labels

    @property
    def memory_bytes(self) -> int:
        """A generous estimate of the job's peak."""
        n_in_pedigree = 0 if self.inbreeding is None else len(self.population)
        n_covered = len(self.covered) if self.panel else None
        return self.input_bytes + peak_bytes(self.spec.estimators, self.records, n_covered, n_in_pedigree)


def make_plan(
    spec: DataSpec,
    sets: list[Genotypes],
    table: Table,
    pedigree: Pedigree | None = None,
    *,
    check_only: bool = False,
    phaser: Phaser = phase_pool,
    progress: Callable[[float, str], None] = lambda share, stage: None,
) -> Plan:
    """With `check_only`, imputation and the slow checks of large data are left to the job."""
    check_inputs(spec, has_genotypes=bool(sets), has_pedigree=pedigree is not None)
    trait = table.name(spec.trait)
    recorded_ids = table.animals[~np.isnan(table.numbers(trait))]
    imputing = None if check_only else Imputing(recorded_ids, phaser, progress)
    panel = make_panel(sets, spec.qc, imputing, pedigree.population if pedigree else None) if sets else None
    population, inbreeding, notices = _population(panel, pedigree, recorded_ids, trait)
    groups = unknown_parent_groups(population) if pedigree and spec.groups else Groups.none(population)

    owners = index_of(table.animals, population.animals)
    records, record_notices = records_of(spec, table, owners)
    notices += record_notices
    if groups.breeds:
        records, replaced = without_breed_effect(records, population.breed_in_capitals)
        notices += replaced
    traits = [records, *records.helpers.values()]
    checks_effects = not check_only or max(n_dense_levels(part.effects) for part in traits) <= QUICK_LEVELS
    if checks_effects:
        records, confounded = without_confounded(records)
        notices += confounded

    genotyped = np.arange(population.n_genotyped)
    measured = genotyped[np.isin(genotyped, np.concatenate([part.rows for part in traits]))]
    twins = np.arange(len(population))
    if panel:
        searched = measured[:0] if check_only and len(measured) > QUICK_ANIMALS else measured
        twins[genotyped], duplicates = panel.duplicate_groups(searched)
        notices += duplicates
    recorded = Recorded(population, table, owners, records.animals, twins, spec.seed)
    spec = _with_default_validation(spec, recorded)
    folds, together = spec.validation.divide(recorded)
    unrecorded = np.flatnonzero(index_of(population.animals[genotyped], recorded_ids) < 0)
    unrecorded = np.random.default_rng([spec.seed, 2]).permutation(unrecorded)
    records = replace(records, groups=together, unrecorded=unrecorded, given=given_variances(spec, table, records))
    notices += check_fits(spec, records, folds)
    if checks_effects:
        for fold in folds:
            fixed_part(fold.split(records)[0])

    n_markers = len(panel.selection.markers) if panel else 0
    return Plan(
        spec=spec,
        trait=trait,
        better=spec.better or cast(Better | None, table.better.get(trait)),
        panel=panel,
        population=population,
        pedigree=pedigree.population if pedigree else None,
        inbreeding=inbreeding,
        groups=groups,
        base=base_animals(spec, population, records),
        records=records,
        scheme=spec.validation.settled(recorded),
        folds=folds,
        covered=_covered(spec, genotyped if pedigree else measured, unrecorded, n_markers, pedigree is not None),
        input_bytes=_input_bytes(panel, table),
        notices=notices,
    )


def _population(
    panel: Panel | None, pedigree: Pedigree | None, recorded_ids: np.ndarray, trait: str
) -> tuple[Population, np.ndarray | None, list[Notice]]:
    """Return the animals, and their inbreeding if there is a pedigree."""
    if pedigree is None:
        assert panel is not None
        return panel.population(), None, panel.notices + check_recorded(panel.genotypes.animals, recorded_ids, trait)
    herd, notices = whole_herd(pedigree, panel, recorded_ids, trait)
    return herd.population, herd.inbreeding, (panel.notices if panel else []) + notices


def _with_default_validation(spec: DataSpec, recorded: Recorded) -> DataSpec:
    forward = Forward(scheme="forward")
    if "validation" in spec.model_fields_set or not forward.suits(recorded):
        return spec
    return spec.model_copy(update={"validation": forward})


def _input_bytes(panel: Panel | None, table: Table) -> int:
    calls = panel.genotypes.calls.nbytes if panel else 0
    return 3 * calls + table.animals.nbytes + sum(cells.nbytes for cells in table.cells.values())


def _covered(
    spec: DataSpec, measured: np.ndarray, unrecorded: np.ndarray, n_markers: int, has_pedigree: bool
) -> np.ndarray:
    methods = spec.estimators
    rows = np.union1d(measured, unrecorded[: max(method.n_pseudo_labelled for method in methods)])
    needs_gram = any(method.needs_gram for method in methods)
    if needs_gram and len(rows) > MAX_GRAM_ANIMALS:
        raise InputError(
            f"This method trains on at most {MAX_GRAM_ANIMALS:,} animals, and there are {len(rows):,}. Only "
            "random_forest and learners whose `features` are relationships have such a limit."
        )
    if len(rows) > MAX_GRAM_ANIMALS:
        return rows[:0]
    linear = not needs_gram and not any(method.uses_kernels for method in methods)
    # With few markers, marker space is as exact. So it is with a pedigree, whose reliabilities are approximate anyway.
    if linear and len(rows) > N_MARKERS and (n_markers <= N_MARKERS or has_pedigree):
        return rows[:0]
    return rows
