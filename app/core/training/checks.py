"""Refuse what a request asks for and its data cannot give."""

import numpy as np

from app.contracts.notices import Notice
from app.contracts.summaries import Variances
from app.core.errors import InputError
from app.core.evaluation.schemes import Fold
from app.core.evaluation.validation import MIN_TESTED, scorable
from app.core.methods.auto import Auto
from app.core.methods.gblup import Gblup
from app.core.mixed.components import check_given
from app.core.phenotypes.records import Records
from app.core.phenotypes.table import Table
from app.core.population.population import Population
from app.core.training.spec import MAX_STUDY_FITS, MIN_RECORDS, DataSpec, ModelSpec, StudySpec


def check_inputs(spec: DataSpec, *, has_genotypes: bool, has_pedigree: bool) -> None:
    if not has_genotypes and not has_pedigree:
        raise InputError("Training needs genotypes, a pedigree, or both.")
    if not has_genotypes and not all(isinstance(method, Auto | Gblup) for method in spec.estimators):
        raise InputError("Without genotypes the method is pedigree BLUP. Leave `method` out, or add genotypes.")


def given_variances(spec: DataSpec, table: Table, records: Records) -> Variances | None:
    """Return the request's variances, with random effects under their columns' stored names."""
    if spec.variances is None:
        return None
    random = {table.name(column): variance for column, variance in spec.variances.random.items()}
    if unused := sorted(set(random) - {table.name(column) for column in spec.random}):
        raise InputError(f"`variances.random` has {unused[0]!r}, which is not a random effect. Add it to `random`.")
    given = spec.variances.model_copy(update={"random": random})
    check_given(given, records)
    return given


def base_animals(spec: DataSpec, population: Population, records: Records) -> np.ndarray:
    base = spec.base if isinstance(spec, ModelSpec) else None
    wanted = base.model_dump(exclude_none=True) if base else {}
    if not wanted:
        return records.animals
    known = {"born": population.birth_years, "sex": population.sex, "herd": population.herd}
    if "breed" in wanted:
        known["breed"] = population.breed_in_capitals
        wanted["breed"] = wanted["breed"].upper()
    animals = np.flatnonzero(np.all([known[field] == value for field, value in wanted.items()], axis=0))
    if not len(animals):
        raise InputError(f"No animal belongs to the base ({base}). It is looked for in the pedigree's columns.")
    return animals


def check_fits(spec: DataSpec, records: Records, folds: list[Fold]) -> list[Notice]:
    """Refuse a fold, a study size or an option that some fit of the job could not meet."""
    notices = []
    smallest = records
    for fold in folds:
        train, test = fold.split(records)
        n_tested = len(scorable(train, test)[0].animals)
        if n_tested < MIN_TESTED or len(train.animals) < MIN_RECORDS:
            raise InputError(
                f"Validation fold {fold.label!r} of {len(folds)} would train on {len(train.animals)} animals and "
                f"test {n_tested}, of {len(records.animals)} with records. Every fold needs {MIN_RECORDS} to "
                f"train on and {MIN_TESTED} to test: use fewer folds, another split, or the scheme none."
            )
        if n_tested < len(fold.test):
            text = (
                f"Fold {fold.label!r} cannot score {len(fold.test) - n_tested} animals, each alone in a fixed class "
                "that its training animals lack."
            )
            notices.append(Notice("unscored", text))
        n_unused = len(records.animals) - len(train.animals) - len(fold.test)
        if n_unused and fold is folds[0]:
            text = (
                f"{n_unused:,} recorded animals are neither trained on nor tested in validation, for want of a value "
                "that places them."
            )
            notices.append(Notice("in_no_fold", text))
        if len(train.animals) < len(smallest.animals):
            smallest = train
    if isinstance(spec, StudySpec) and spec.sizes:
        _check_study(spec, smallest, len(folds))
    else:
        for method in spec.estimators:
            method.check(smallest)
    return notices


def _check_study(spec: StudySpec, train: Records, n_folds: int) -> None:
    sizes, methods = spec.sizes or [], spec.estimators
    n_levels = sum(len(effect.levels) for effect in train.effects if effect.kind != "random")
    if max(sizes) > len(train.animals):
        raise InputError(
            f"sizes go up to {max(sizes):,}, but a training fold has only {len(train.animals):,} recorded animals."
        )
    if min(sizes) < n_levels + MIN_TESTED:
        raise InputError(f"sizes go down to {min(sizes)}, too few to estimate {n_levels} fixed levels and covariates.")
    n_fits = len(sizes) * len(methods) * (spec.replicates or 1) * n_folds
    if n_fits > MAX_STUDY_FITS:
        raise InputError(f"The study would take {n_fits:,} fits, and the limit is {MAX_STUDY_FITS:,}. Ask for fewer.")
    for size in min(sizes), max(sizes):
        for method in methods:
            method.check(train.sample(size, np.random.default_rng(0)))
