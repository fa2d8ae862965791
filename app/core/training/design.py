"""From columns of a phenotype table to records with their weights and effects."""

from dataclasses import replace

import numpy as np

from app.contracts.notices import Notice
from app.core.errors import InputError
from app.core.mixed.multi_trait import MIN_HELPER_RECORDS
from app.core.phenotypes.records import Effect, Records
from app.core.phenotypes.table import Table
from app.core.training.spec import MIN_RECORDS, DataSpec, Effects

MAX_FIXED_LEVELS = 10_000  # Of all fixed effects together, apart from the one with most classes.
MAX_MAGNITUDE = 1e12


def records_of(spec: DataSpec, table: Table, owners: np.ndarray) -> tuple[Records, list[Notice]]:
    """Return the trait's records. `owners` has, for each row of the table, its animal's row or −1."""
    y = _numbers(table, spec.trait)
    notices = _doubts(table, [spec.trait, *spec.helper_traits, *spec.covariates])
    usable = ~np.isnan(y) & (owners >= 0)
    weights = _weights(spec, table, usable)
    gaps = {column: table.labels(column) == "" for column in spec.effect_columns}
    if spec.weight:
        gaps[spec.weight] = np.isnan(weights)
    for column, absent in gaps.items():
        lost = np.flatnonzero(usable & absent)
        usable &= ~absent
        if len(lost):
            text = f"{len(lost):,} records have no {column!r} and were left out (line {table.lines[lost[0]]})."
            notices.append(Notice("records_left_out", text))
    n_animals = len(np.unique(owners[usable]))
    if n_animals < MIN_RECORDS:
        causes = " ".join(notice.text for notice in notices)
        raise InputError(
            f"Too few records: {n_animals} animals have a usable record of {spec.trait!r}, and training needs at least "
            f"{MIN_RECORDS}. Without a pedigree, only genotyped animals that pass `qc` count. {causes}".strip()
        )
    records = _with_effects(spec, spec.trait, table, _in_order(owners, y, weights, usable))
    notices += _single_record_classes(records)
    if records.repeated:
        text = f"{len(records):,} records belong to {n_animals:,} animals, so a permanent-environment effect is fitted."
        notices.append(Notice("repeated_records", text))
    helpers = {table.name(column): _helper(spec, column, table, owners) for column in spec.helper_traits}
    return replace(records, helpers=helpers, seed=spec.seed), notices


def _in_order(owners: np.ndarray, y: np.ndarray, weights: np.ndarray, usable: np.ndarray) -> Records:
    """Order records by animal and value, so that no random draw depends on the order of the table."""
    table_rows = np.flatnonzero(usable)
    table_rows = table_rows[np.lexsort((y[table_rows], owners[table_rows]))]
    return Records(owners[table_rows], y[table_rows], weights[table_rows], table_rows=table_rows)


def _numbers(table: Table, column: str) -> np.ndarray:
    values = table.numbers(column)
    huge = np.flatnonzero(abs(values) > MAX_MAGNITUDE)
    if len(huge):
        line, value = table.lines[huge[0]], values[huge[0]]
        raise InputError(f"Column {column!r}, line {line}: {value:g} is too large to be a measurement.")
    return values


def _doubts(table: Table, columns: list[str]) -> list[Notice]:
    notices = []
    for column in columns:
        notices += [Notice("doubtful_values", text) for text in table.doubtful_codes(column) + table.far_values(column)]
        if table.is_yes_or_no(column):
            notices.append(Notice("yes_or_no", f"In column {table.name(column)!r}, yes was taken as 1 and no as 0."))
    return notices


def _weights(spec: DataSpec, table: Table, usable: np.ndarray) -> np.ndarray:
    if spec.weight is None:
        return np.ones(len(usable))
    weights = _numbers(table, spec.weight)
    wrong = np.flatnonzero(usable & (weights <= 0))
    if len(wrong):
        row = wrong[0]
        raise InputError(
            f"Column {spec.weight!r}, line {table.lines[row]} (animal {table.animals[row]}): the weight is "
            f"{weights[row]:g}. A weight must be positive; leave it empty to leave the record out."
        )
    return weights


def _helper(spec: DataSpec, column: str, table: Table, owners: np.ndarray) -> Records:
    """A helper has no weights, and the target's effects unless told. A missing value of one is a class of its own."""
    y = _numbers(table, column)
    usable = ~np.isnan(y) & (owners >= 0)
    if len(np.unique(owners[usable])) < MIN_HELPER_RECORDS:
        raise InputError(f"The helper trait {column!r} has records of under {MIN_HELPER_RECORDS} usable animals.")
    records = _in_order(owners, y, np.ones(len(y)), usable)
    return _with_effects(spec.helper_effects.get(column, spec), column, table, records)


def _with_effects(spec: Effects, trait: str, table: Table, records: Records) -> Records:
    if np.ptp(records.y) == 0:
        raise InputError(f"The trait {trait!r} is constant ({records.y[0]:g}), so there is nothing to learn from it.")
    rows = records.table_rows
    effects = [Effect.of_classes(table.name(column), "fixed", table.labels(column)[rows]) for column in spec.fixed]
    _check_sizes(effects, len(records))
    for column in spec.covariates:
        values = np.ma.masked_invalid(_numbers(table, column)[rows])
        effects.append(Effect.of_covariate(table.name(column), values.filled(values.mean() if values.count() else 0)))
    effects += [Effect.of_classes(table.name(column), "random", table.labels(column)[rows]) for column in spec.random]
    return replace(records, effects=tuple(effects))


def _check_sizes(fixed: list[Effect], n_records: int) -> None:
    n_levels = 0
    for place, effect in enumerate(sorted(fixed, key=lambda effect: -len(effect.levels))):
        if place > 0:
            n_levels += len(effect.levels)
        if len(effect.levels) > n_records - MIN_RECORDS / 2 or n_levels > MAX_FIXED_LEVELS:
            raise InputError(
                f"{_size(effect, n_records)}, which is too many (apart from the largest, all fixed effects together "
                f"may have {MAX_FIXED_LEVELS:,}). Declare it under `covariates` if it is a measurement, or under "
                "`random`."
            )


def _single_record_classes(records: Records) -> list[Notice]:
    notices = []
    for effect in records.effects:
        n_single = np.sum(effect.counts == 1)
        if effect.kind == "fixed" and n_single:
            text = (
                f"{_size(effect, len(records))}; {n_single:,} are classes of one record, which tell nothing of "
                "breeding values."
            )
            notices.append(Notice("single_record_classes", text))
    return notices


def _size(effect: Effect, n_records: int) -> str:
    return f"The fixed effect {effect.column!r} has {len(effect.levels):,} classes for {n_records:,} records"
