"""Validate a method, fit it on all records, and freeze what predictions need."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from app.contracts.summaries import AnimalCounts, EffectEstimate, ModelSummary, Variances
from app.core.evaluation.report import Rivals, validation_report
from app.core.evaluation.validation import Outcome, evaluate
from app.core.genotypes.filters import tally
from app.core.methods.base import Method
from app.core.methods.gblup import Gblup
from app.core.mixed.animal_model import AnimalModel, animal_model
from app.core.mixed.reliability import prepare_reliability
from app.core.phenotypes.records import Records
from app.core.relationships.reference import Reference
from app.core.scoring.state import ModelState
from app.core.training.freezing import freeze
from app.core.training.plan import Plan
from app.core.training.spec import ModelSpec
from app.core.training.verdicts import verdicts

Progress = Callable[[float, str], None]


@dataclass(frozen=True)
class Trained:
    state: ModelState
    summary: ModelSummary


def train(plan: Plan, progress: Progress = lambda share, stage: None) -> Trained:
    spec, records = plan.spec, plan.records
    assert isinstance(spec, ModelSpec)
    (method,) = spec.estimators
    reference = plan.reference()
    outcomes, rivals = _validate(plan, method, reference, progress)
    validation, populations = None, np.zeros(len(plan.population), int)
    if plan.folds:
        populations = plan.populations(reference)
        validation = validation_report(spec.validation, plan.folds, outcomes, rivals, populations)
    if populations.max() > 0:  # The report plots what its verdict rests on.
        outcomes = [outcome.within(populations) for outcome in outcomes]

    progress(0.05 + 0.85 * len(plan.folds) / (len(plan.folds) + 1), "fitting on all records")
    fit = method.fit(reference, records)
    model = animal_model(reference, records)
    progress(0.9, "preparing reliabilities")
    reliability, exact_for_gblup = prepare_reliability(reference, records)
    state = freeze(plan, reference, fit.predictor, reliability, predicts=method.predicts, outcomes=outcomes)

    excluded = plan.panel.selection.excluded
    counts = AnimalCounts(
        phenotyped=len(records.animals),
        unphenotyped=len(plan.population) - len(records.animals),
        excluded=len(excluded["animals"]["names"]),
    )
    summary = ModelSummary(
        trait=plan.trait,
        method=spec.method,
        predicts=method.predicts,
        better=plan.better,
        animals=counts,
        records=len(records),
        markers=reference.z.n_markers,
        chips_joined_on="shared_markers" if plan.panel.n_chips > 1 else None,
        qc=spec.qc.model_dump() | {f"{kind}_removed": tally(items) for kind, items in excluded.items()},
        heritability=model.heritability,
        heritability_se=model.heritability_se,
        variances=_variances(model),
        effects=_effects(model),
        reliability_method="exact" if exact_for_gblup and isinstance(method, Gblup) else "approximate",
        validation=validation,
        details=fit.details,
        notices=list(dict.fromkeys(verdicts(model, validation) + fit.notices + plan.notices)),
    )
    return Trained(state, summary)


def _validate(plan: Plan, method: Method, reference: Reference, progress: Progress) -> tuple[list[Outcome], Rivals]:
    """Return the outcomes in each fold of the method, and of what it is judged against."""
    own = []
    rivals: Rivals = {}
    for k, fold in enumerate(plan.folds):
        progress(0.05 + 0.85 * k / (len(plan.folds) + 1), f"validating fold {k + 1} of {len(plan.folds)}")
        records, test = fold.split(plan.records)
        own.append(evaluate(method, reference, records, test))
        plain = records.without_helpers()
        contenders: dict[str, tuple[Method, Records]] = {"gblup": (Gblup(), plain)}
        if method.baseline:
            contenders["base"] = (method.baseline, records)
        if records.helpers:
            contenders["without_helpers"] = (method, plain)
        for name, (contender, given) in contenders.items():
            rivals.setdefault(name, []).append(evaluate(contender, reference, given, test))
    return own, rivals


def _variances(model: AnimalModel) -> Variances:
    random = [effect.column for effect in model.records.effects if effect.kind == "random"]
    return Variances(
        genetic=model.variances[0],
        random=dict(zip(random, model.variances[1:], strict=False)),
        permanent_environment=model.permanent_variance if model.records.repeated else None,
        residual=model.variances[-1],
    )


def _effects(model: AnimalModel) -> list[EffectEstimate]:
    return [
        EffectEstimate(column=effect.column, kind=effect.kind, level=level or None, records=count, estimate=estimate)
        for effect, estimates in zip(model.records.effects, model.estimates, strict=True)
        for level, count, estimate in zip(
            effect.levels.tolist(), effect.counts.tolist(), estimates.tolist(), strict=True
        )
    ]
