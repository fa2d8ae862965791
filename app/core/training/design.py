"""From columns of a phenotype table to records with their weights and effects."""

from dataclasses import replace

import numpy as np

from app.core.errors import InputError
from app.core.mixed.animal_model import fixed_design
from app.core.mixed.multi_trait import MIN_HELPER_RECORDS
from app.core.mixed.system import System, Term
from app.core.phenotypes.records import Effect, Records
from app.core.phenotypes.table import Table
from app.core.training.spec import MIN_RECORDS, DataSpec

MAX_FIXED_LEVELS = 10_000
MAX_MAGNITUDE = 1e12


def records_of(spec: DataSpec, table: Table, table_rows: np.ndarray) -> tuple[Records, list[str]]:
    """Return the trait's records and warnings. `table_rows` is each table row's reference row, or −1."""
    y, measurements = _numbers(table, spec.trait), [spec.trait, *spec.helper_traits, *spec.covariates]
    warnings = [doubt for column in measurements for doubt in table.doubtful_codes(column) + table.far_values(column)]
    usable = ~np.isnan(y) & (table_rows >= 0)
    weights = np.ones(len(y)) if spec.weight is None else _numbers(table, spec.weight)
    for row in np.flatnonzero(usable & (weights <= 0))[:1]:
        raise InputError(
            f"Column {spec.weight!r}, line {table.lines[row]} (animal {table.animals[row]}): the weight is "
            f"{weights[row]:g}. A weight must be positive; leave it empty to leave the record out."
        )
    gaps = {column: table.labels(column) == "" for column in [*spec.fixed, *spec.random, *spec.covariates]}
    for column, absent in (gaps | ({spec.weight: np.isnan(weights)} if spec.weight else {})).items():
        lost, usable = np.flatnonzero(usable & absent), usable & ~absent
        if len(lost):
            warnings.append(
                f"{len(lost):,} records have no {column!r} and were left out (line {table.lines[lost[0]]})."
            )
    n_animals = len(np.unique(table_rows[usable]))
    if n_animals < MIN_RECORDS:
        raise InputError(
            f"Too few records: {n_animals} genotyped animals that pass quality control have a usable record of "
            f"{spec.trait!r}, and training needs at least {MIN_RECORDS}. {' '.join(warnings)}".strip()
        )
    records = _with_effects(
        spec, spec.trait, table, usable, Records(table_rows[usable], y[usable], weights[usable]), warnings
    )
    if records.repeated:
        warnings.append(
            f"{len(records):,} records belong to {n_animals:,} animals, so a permanent-environment effect is fitted."
        )
    helpers = {table.name(column): _helper(spec, column, table, table_rows) for column in spec.helper_traits}
    return replace(records, helpers=helpers, seed=spec.seed), warnings


def fixed_part(records: Records) -> System:
    """Return the model without its random terms. Raises InputError if the fixed effects leave nothing to learn."""
    return System(records.y, fixed_design(records.effects, len(records)), [Term.residual(records.weights)])


def _numbers(table: Table, column: str) -> np.ndarray:
    values = table.numbers(column)
    for row in np.flatnonzero(abs(values) > MAX_MAGNITUDE)[:1]:
        raise InputError(
            f"Column {column!r}, line {table.lines[row]}: {values[row]:g} is too large to be a measurement."
        )
    return values


def _helper(spec: DataSpec, column: str, table: Table, table_rows: np.ndarray) -> Records:
    """A helper has the target's effects and no weights. A missing value of an effect is a class of its own."""
    y = _numbers(table, column)
    usable = ~np.isnan(y) & (table_rows >= 0)
    if len(np.unique(table_rows[usable])) < MIN_HELPER_RECORDS:
        raise InputError(f"The helper trait {column!r} has records of under {MIN_HELPER_RECORDS} genotyped animals.")
    return _with_effects(spec, column, table, usable, Records(table_rows[usable], y[usable], np.ones(usable.sum())), [])


def _with_effects(
    spec: DataSpec, trait: str, table: Table, usable: np.ndarray, records: Records, warnings: list[str]
) -> Records:
    if np.ptp(records.y) == 0:
        raise InputError(f"The trait {trait!r} is constant ({records.y[0]:g}), so there is nothing to learn from it.")
    fixed = [Effect.of_classes(table.name(column), "fixed", table.labels(column)[usable]) for column in spec.fixed]
    for effect in fixed:
        size = f"The fixed effect {effect.column!r} has {len(effect.levels):,} classes for {len(records):,} records"
        if len(effect.levels) > len(records) - MIN_RECORDS / 2 or sum(len(e.levels) for e in fixed) > MAX_FIXED_LEVELS:
            raise InputError(
                f"{size}, which is too many (all fixed effects together may have {MAX_FIXED_LEVELS:,}). "
                "Declare it under `covariates` if it is a measurement, or under `random`."
            )
        if n_single := np.sum(effect.counts == 1):
            warnings.append(f"{size}; {n_single:,} are classes of one record, which tell nothing of breeding values.")
    for column in spec.covariates:
        values = np.ma.masked_invalid(_numbers(table, column)[usable])
        fixed.append(Effect.of_covariate(table.name(column), values.filled(values.mean() if values.count() else 0)))
    system = fixed_part(replace(records, effects=tuple(fixed)))
    random: list[Effect] = []
    for column in spec.random:
        effect = Effect.of_classes(table.name(column), "random", table.labels(column)[usable])
        if twin := _confounder(effect, records, system, random):
            warnings.append(f"The random effect {effect.column!r} is confounded with {twin}, and was left out.")
        else:
            random.append(effect)
    return replace(records, effects=(*fixed, *random))


def _confounder(effect: Effect, records: Records, system: System, others: list[Effect]) -> str | None:
    """Name what a random effect's variance cannot be told apart from."""
    if len(effect.levels) == len(records):
        return "the residual, as each class has one record"
    designs = {"the animals' permanent environment": records.by_animal} | {repr(e.column): e.design for e in others}
    for name, design in designs.items():
        if (design.T @ effect.design).nnz == design.shape[1] == len(effect.levels):
            return name
    pattern = (system.scaling * (effect.design @ np.random.default_rng(0).normal(size=len(effect.levels))))[:, None]
    return (
        "the mean or the fixed effects" if np.sum(system.project(pattern) ** 2) < 1e-12 * np.sum(pattern**2) else None
    )
