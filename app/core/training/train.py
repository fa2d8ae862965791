"""Validate a method, fit it on all records, and freeze what predictions need."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from app.contracts.imputation import ChipAccuracy
from app.contracts.notices import Notice
from app.contracts.summaries import ModelSummary, Validation
from app.core.evaluation.report import Rivals, linear_regression, validation_report
from app.core.evaluation.schemes import Forward
from app.core.evaluation.validation import Outcome, outcome_of
from app.core.methods.base import Method
from app.core.methods.gblup import Gblup
from app.core.methods.self_training import SelfTraining
from app.core.methods.single_step import Fitted, fit_method, fit_to_own_records
from app.core.mixed.animal_model import AnimalModel, animal_model
from app.core.mixed.multi_trait import multi_trait
from app.core.phenotypes.records import Records
from app.core.relationships.herd import HerdKinship
from app.core.relationships.reference import Kinship
from app.core.scoring.state import ModelState
from app.core.training.breeds import breeds_left_out
from app.core.training.freezing import freeze
from app.core.training.plan import Plan
from app.core.training.spec import ModelSpec
from app.core.training.summary import data_fields, estimate_fields
from app.core.training.verdicts import about_helpers, verdicts

Progress = Callable[[float, str], None]


@dataclass(frozen=True)
class Trained:
    state: ModelState
    summary: ModelSummary


@dataclass(frozen=True)
class _Trials:
    """What validation found in each fold, for the method and for what it is judged against."""

    own: list[Outcome]
    rivals: Rivals
    last_fit: Fitted | None


def train(plan: Plan, progress: Progress = lambda share, stage: None) -> Trained:
    assert isinstance(plan.spec, ModelSpec)
    (method,) = plan.spec.estimators
    records = plan.records
    kinship, reference = plan.kinship()
    trials = _validate(plan, method, kinship, progress)
    progress(0.05 + 0.85 * len(plan.folds) / (len(plan.folds) + 1), "fitting on all records")
    fitted = fit_method(method, kinship, records)
    model = animal_model(kinship, records)

    has_classes = any(effect.kind == "fixed" for effect in records.effects)
    populations = plan.populations(reference if plan.folds or has_classes else None)
    validation = _validation(plan, trials, fitted, model, populations) if plan.folds else None
    outcomes = trials.own
    if populations.max() > 0:  # The report plots what its verdict rests on.
        outcomes = [outcome.within(populations) for outcome in outcomes]
    progress(0.9, "preparing reliabilities")
    state, exact_for_gblup = freeze(plan, kinship, fitted, predicts=method.predicts, outcomes=outcomes)
    chips: list[ChipAccuracy] = []
    imputed: list[Notice] = []
    if plan.panel and plan.panel.imputation:
        state, chips, imputed = plan.panel.imputation.measured(state, plan.panel.centred())

    notices = verdicts(model, validation) + fitted.fit.notices + breeds_left_out(records, populations)
    notices += about_helpers(multi_trait(kinship, records)) + plan.notices
    is_blup = isinstance(method, Gblup) or (reference is None and not fitted.fit.details.get("outliers_tamed"))
    summary = ModelSummary(
        method=plan.spec.method,
        base=str(plan.spec.base or "") or None,
        predicts=method.predicts,
        reliability_method="exact" if exact_for_gblup and is_blup else "approximate",
        validation=validation,
        details=fitted.fit.details,
        notices=list(dict.fromkeys(notices + imputed)),
        imputation=chips,
        **data_fields(plan, state),
        **estimate_fields(kinship, records),
    )
    return Trained(state, summary)


def _validate(plan: Plan, method: Method, kinship: Kinship, progress: Progress) -> _Trials:
    own = []
    rivals: Rivals = {}
    fitted = None
    for k, fold in enumerate(plan.folds):
        progress(0.05 + 0.85 * k / (len(plan.folds) + 1), f"validating fold {k + 1} of {len(plan.folds)}")
        records, test = fold.split(plan.records)
        fitted = fit_method(method, kinship, records)
        own.append(outcome_of(fitted, kinship, records, test).only(fold.scored))
        for name, rival in _rivals(method, kinship, records).items():
            rivals.setdefault(name, []).append(outcome_of(rival, kinship, records, test).only(fold.scored))
    in_every_fold = {name: outcomes for name, outcomes in rivals.items() if len(outcomes) == len(own)}
    return _Trials(own, in_every_fold, fitted)


def _rivals(method: Method, kinship: Kinship, records: Records) -> dict[str, Fitted]:
    """Fit what the method is judged against, by the keys of `RIVAL_NAMES`."""
    plain = records.without_helpers()
    rivals = {"gblup": fit_method(Gblup(), kinship, plain)}
    if isinstance(method, SelfTraining):
        if base := fit_to_own_records(method.baseline, kinship, plain):
            rivals["base"] = base
        informed = bool(records.helpers) or isinstance(kinship, HerdKinship)
        if informed or method.teacher:
            rivals["teacher"] = fit_method(method.teaching(informed=informed), kinship, records)
    if records.helpers:
        rivals["without_helpers"] = fit_method(method, kinship, plain)
    return rivals


def _validation(plan: Plan, trials: _Trials, fitted: Fitted, model: AnimalModel, populations: np.ndarray) -> Validation:
    validation = validation_report(plan.scheme, plan.folds, trials.own, trials.rivals, populations)
    if isinstance(plan.scheme, Forward) and trials.last_fit:
        trained_on = np.setdiff1d(plan.records.animals, plan.folds[0].hidden)
        tested = trials.own[0].animals
        validation.lr = linear_regression(trials.last_fit, fitted, tested, trained_on, model.variances[0])
    return validation
