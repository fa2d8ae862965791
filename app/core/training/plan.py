"""Everything that is settled before a job starts. Whatever can be refused is refused here."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from app.core.errors import InputError
from app.core.evaluation.schemes import Fold, Layout
from app.core.evaluation.validation import MIN_TESTED, scorable
from app.core.genotypes import packed
from app.core.genotypes.centred import Centred
from app.core.genotypes.filters import Selection, select, tally
from app.core.genotypes.joining import join
from app.core.genotypes.quality import duplicate_pairs, parent_conflicts
from app.core.genotypes.sets import Genotypes
from app.core.mixed.reliability import N_MARKERS
from app.core.names import examples, index_of
from app.core.phenotypes.records import Records
from app.core.phenotypes.table import Table
from app.core.relationships.reference import Reference
from app.core.training.design import fixed_part, records_of
from app.core.training.matching import check_ids
from app.core.training.spec import MAX_STUDY_FITS, MIN_RECORDS, DataSpec, StudySpec

MAX_GRAM_ANIMALS = 15_000  # Past this, G is never formed and the work is done in marker space.
QUICK_SEARCH = 5000  # Animals that can be searched for duplicates while a request waits.


@dataclass(frozen=True, eq=False)
class Plan:
    spec: DataSpec
    trait: str
    better: str | None
    genotypes: Genotypes
    n_sets: int
    selection: Selection
    records: Records
    folds: list[Fold]
    covered: np.ndarray  # The reference rows that G is formed for.
    warnings: list[str]

    def reference(self) -> Reference:
        calls = packed.take(self.genotypes.calls, self.selection.animals, self.selection.markers)
        return Reference(Centred(calls, self.selection.frequencies), self.covered)

    def split(self, fold: Fold) -> tuple[Records, Records]:
        return self.records.without(fold.hidden), self.records.only(fold.test)

    @property
    def memory_bytes(self) -> int:
        """A generous estimate of the job's peak."""
        copies = 10 if any(method.needs_gram for method in self.spec.estimators) else 5
        side = max(len(self.covered) * (1 + len(self.records.helpers)), 0 if len(self.covered) else 2 * N_MARKERS)
        levels = sum(len(effect.levels) for effect in self.records.effects if effect.kind == "fixed")
        return 400 * 2**20 + 3 * self.genotypes.calls.nbytes + 4 * copies * side**2 + 32 * levels * (levels + side)


def make_plan(spec: DataSpec, sets: list[Genotypes], table: Table, *, check_only: bool = False) -> Plan:
    """With `check_only`, a large reference is not searched for duplicates: that is slow, and the job does it."""
    trait, joined = table.name(spec.trait), join(sets)
    genotypes, warnings = joined.genotypes, list(joined.warnings)
    recorded = table.animals[~np.isnan(table.numbers(trait))]
    warnings += check_ids(genotypes.animals, recorded, trait)
    selection = select(genotypes, joined.call_rates, joined.chips, spec.qc)
    warnings += _exclusion_warnings(selection)
    names = genotypes.animals[selection.animals]
    table_rows = index_of(table.animals, names)
    records, record_warnings = records_of(spec, table, table_rows)
    measured = np.unique(np.concatenate([part.rows for part in (records, *records.helpers.values())]))
    searched = measured[:0] if check_only and len(measured) > QUICK_SEARCH else measured
    groups, identity_warnings = _identities(genotypes, selection.animals, searched)
    folds, groups = spec.validation.divide(Layout(table, table_rows, records.animals, groups, spec.seed))
    unrecorded = np.random.default_rng([spec.seed, 2]).permutation(np.flatnonzero(index_of(names, recorded) < 0))
    records = replace(records, groups=groups, unrecorded=unrecorded)
    covered = _covered(spec, measured, unrecorded, len(selection.markers))
    warnings += record_warnings + identity_warnings
    better = spec.better or table.better.get(trait)
    plan = Plan(spec, trait, better, genotypes, len(sets), selection, records, folds, covered, warnings)
    _check_fits(plan)
    return plan


def _exclusion_warnings(selection: Selection) -> list[str]:
    animals, markers = selection.excluded["animals"]["names"], selection.excluded["markers"]
    warnings = [f"{len(animals):,} animals were left out for a low call rate: {examples(animals)}."] * (
        len(animals) > 0
    )
    if len(markers["names"]) > len(selection.markers):
        reasons = ", ".join(f"{count:,} by {reason}" for reason, count in tally(markers).items())
        warnings.append(f"Quality control removed most markers ({reasons}); {len(selection.markers):,} remain.")
    return warnings


def _identities(genotypes: Genotypes, passed: np.ndarray, measured: np.ndarray) -> tuple[np.ndarray, list[str]]:
    """Return a group for each reference row, shared by measured duplicates, and warnings of doubtful identities."""
    names, warnings = genotypes.animals, []
    pairs = np.array([p[:2] for p in duplicate_pairs(genotypes.calls, len(genotypes.markers), passed[measured])], int)
    if len(pairs):
        listed = examples([f"{names[a]} and {names[b]}" for a, b in pairs[:6]])
        warnings.append(
            f"{len(pairs):,} pairs of animals are duplicates (twins, clones or one sample twice): {listed}."
        )
    if conflicts := parent_conflicts(genotypes):
        listed = examples([f"{names[animal]} with {names[parent]}" for animal, parent, _ in conflicts[:6]])
        warnings.append(f"{len(conflicts):,} recorded parents conflict with the genotypes: {listed}.")
    links = sparse.coo_array((np.ones(len(pairs)), pairs.reshape(-1, 2).T), shape=(len(names), len(names)))
    return connected_components(links, directed=False)[1][passed], warnings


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


def _check_fits(plan: Plan) -> None:
    """Refuse a fold, a study size or an option that some fit of the job could not meet."""
    trains = [plan.records]
    for fold in plan.folds:
        train, test = plan.split(fold)
        n_tested = len(scorable(train, test)[0].animals)
        if n_tested < MIN_TESTED or len(train.animals) < MIN_RECORDS:
            raise InputError(
                f"Validation fold {fold.label!r} of {len(plan.folds)} would train on {len(train.animals)} animals and "
                f"test {n_tested}, of {len(plan.records.animals)} with records. Every fold needs {MIN_RECORDS} to "
                f"train on and {MIN_TESTED} to test: use fewer folds, another split, or the scheme none."
            )
        if n_tested < len(fold.test):
            plan.warnings.append(
                f"Fold {fold.label!r} cannot score {len(fold.test) - n_tested} animals, each alone in a fixed class "
                "that its training animals lack."
            )
        fixed_part(train)
        trains.append(train)
    if plan.folds and (n_unused := len(plan.records.animals) - len(trains[1].animals) - len(plan.folds[0].test)):
        plan.warnings.append(
            f"{n_unused:,} recorded animals have no value in the validation column and are in no fold."
        )
    smallest = min(trains, key=lambda records: len(records.animals))
    if isinstance(plan.spec, StudySpec) and plan.spec.sizes:
        _check_study(plan.spec, smallest, len(plan.folds))
    else:
        for method in plan.spec.estimators:
            method.check(smallest)


def _check_study(spec: StudySpec, train: Records, n_folds: int) -> None:
    sizes, methods = spec.sizes or [], spec.estimators
    n_levels = sum(len(effect.levels) for effect in train.effects if effect.kind != "random")
    if max(sizes) > len(train.animals):
        raise InputError(
            f"sizes go up to {max(sizes):,}, but a training fold has only {len(train.animals):,} recorded animals."
        )
    if min(sizes) < n_levels + MIN_TESTED:
        raise InputError(f"sizes go down to {min(sizes)}, too few to estimate {n_levels} fixed levels and covariates.")
    if (n_fits := len(sizes) * len(methods) * (spec.replicates or 1) * n_folds) > MAX_STUDY_FITS:
        raise InputError(f"The study would take {n_fits:,} fits, and the limit is {MAX_STUDY_FITS:,}. Ask for fewer.")
    for size in min(sizes), max(sizes):
        for method in methods:
            method.check(train.sample(size, np.random.default_rng(0)))
