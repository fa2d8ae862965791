"""Validate a method, fit it on all records, and freeze what predictions need."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from app.core.evaluation.validation import Outcome, described, evaluate, pooled
from app.core.genotypes.filters import tally
from app.core.imputation.projection import POOL_SIZE
from app.core.kernels.parallel import spans
from app.core.methods.base import Method
from app.core.methods.gblup import Gblup
from app.core.methods.predictor import Predictor
from app.core.mixed.animal_model import AnimalModel, animal_model
from app.core.mixed.reliability import prepare_reliability
from app.core.relationships.reference import Reference
from app.core.scoring.model import FORMAT
from app.core.training.plan import Plan
from app.core.training.spec import ModelSpec

Progress = Callable[[float, str], None]
LOW_HERITABILITY, HIGH_HERITABILITY = 0.03, 0.9


@dataclass(frozen=True)
class Trained:
    state: dict[str, Any]  # Plain values and arrays, for `Model.from_state`.
    summary: dict[str, Any]  # Ready for JSON.


def train(plan: Plan, progress: Progress = lambda share, stage: None) -> Trained:
    assert isinstance(plan.spec, ModelSpec)
    (method,), records, reference = plan.spec.estimators, plan.records, plan.reference()
    outcomes = _validate(plan, method, reference, progress)
    progress(0.05 + 0.85 * len(plan.folds) / (len(plan.folds) + 1), "fitting on all records")
    fit, model = method.fit(reference, records), animal_model(reference, records)
    progress(0.9, "preparing reliabilities")
    predicts = "additive" if method.additive else "total_genetic"
    state = _freeze(plan, reference, fit.predictor.collapsed(reference))
    state |= {
        "predicts": predicts,
        "heritability": model.heritability_of_means,
        "held_out": _held_out(outcomes["method"]),
    }
    validation, excluded = _report(plan, outcomes) if plan.folds else None, plan.selection.excluded
    summary = {
        "trait": plan.trait,
        "method": plan.spec.method,
        "predicts": predicts,
        "better": plan.better,
        "animals": {
            "phenotyped": len(records.animals),
            "unphenotyped": len(reference.z) - len(records.animals),
            "excluded": len(excluded["animals"]["names"]),
        },
        "records": len(records),
        "markers": reference.z.n_markers,
        "chips_joined_on": "shared_markers" if plan.n_sets > 1 else None,
        "qc": plan.spec.qc.model_dump() | {f"{kind}_removed": tally(items) for kind, items in excluded.items()},
        **_estimates(model),
        "reliability_method": "approximate" if state["reliability"].get("inflation", 1) != 1 else "exact",
        "validation": validation,
        "details": fit.details,
        "warnings": _verdicts(model, validation) + fit.warnings + plan.warnings,
    }
    return Trained(state, summary)


def _validate(plan: Plan, method: Method, reference: Reference, progress: Progress) -> dict[str, list[Outcome]]:
    """Return the outcomes in each fold of the method and of what it is judged against."""
    outcomes: dict[str, list[Outcome]] = {"method": []}
    for k, fold in enumerate(plan.folds):
        progress(0.05 + 0.85 * k / (len(plan.folds) + 1), f"validating fold {k + 1} of {len(plan.folds)}")
        records, test = plan.split(fold)
        plain = records.without_helpers()
        contenders = {"method": (method, records), "gblup": (Gblup(), plain)}
        contenders |= {"base": (method.baseline, records)} if method.baseline else {}
        contenders |= {"without_helpers": (method, plain)} if records.helpers else {}
        for name, (contender, given) in contenders.items():
            outcomes.setdefault(name, []).append(evaluate(contender, reference, given, test))
    return outcomes


def _report(plan: Plan, outcomes: dict[str, list[Outcome]]) -> dict[str, Any]:
    own, rivals = pooled(outcomes["method"]), {name: folds for name, folds in outcomes.items() if name != "method"}
    report = plan.spec.validation.model_dump(mode="json") | described(own)
    for name, folds in rivals.items():
        scores = pooled(folds)
        gain = own["correlation"] - scores["correlation"]
        report[name] = described(scores) | {"gain": gain.value, "gain_interval": gain.interval}
    report["folds"] = [
        {"fold": fold.label, "animals": len(outcome.observed), **described(outcome.scores)}
        | {name: described(folds[k].scores) for name, folds in rivals.items()}
        for k, (fold, outcome) in enumerate(zip(plan.folds, outcomes["method"], strict=True))
    ]
    return report


def _held_out(outcomes: list[Outcome]) -> dict[str, np.ndarray]:
    return {
        "observed": np.concatenate([[], *(outcome.observed for outcome in outcomes)]),
        "predicted": np.concatenate([[], *(outcome.predicted for outcome in outcomes)]),
        "fold": np.repeat(np.arange(len(outcomes)), [len(outcome.observed) for outcome in outcomes]),
    }


def _freeze(plan: Plan, reference: Reference, predictor: Predictor) -> dict[str, Any]:
    """The state keeps the calls of the animals that predictions are measured against, then of the projection's pool."""
    measured, reliability = plan.records.animals, prepare_reliability(reference, plan.records)
    gebvs = np.concatenate([predictor(reference.candidates(measured[span])) for span in spans(len(measured), 2048)])
    relatives = np.union1d(predictor.rows, reliability.rows)
    shuffled = np.random.default_rng([plan.spec.seed, 3]).permutation(len(reference.z))
    pool = np.sort(shuffled[np.argsort(~np.isin(shuffled, measured), kind="stable")][:POOL_SIZE])
    rows = np.r_[relatives, np.setdiff1d(pool, relatives)]
    markers = plan.genotypes.markers
    return {
        "format": FORMAT,
        "markers": dict(vars(markers.take(plan.selection.markers))),
        "chip": markers.names if plan.n_sets == 1 else None,
        "frequencies": plan.selection.frequencies,
        "predictor": Predictor(predictor.intercept - gebvs.mean(), predictor.parts).to_state(),
        "reliability": dict(vars(reliability)),
        "calls": reference.z.take(rows).calls,
        "rows": rows,
        "n_relatives": len(relatives),
        "pool": pool,
        "measured_gebvs": np.sort(gebvs - gebvs.mean()),
        "excluded": plan.selection.excluded,
    }


def _estimates(model: AnimalModel) -> dict[str, Any]:
    effects = model.records.effects
    random = [effect.column for effect in effects if effect.kind == "random"]
    return {
        "heritability": model.heritability,
        "heritability_se": model.heritability_se,
        "variances": {
            "genetic": model.variances[0],
            "random": dict(zip(random, model.variances[1:], strict=False)),
            "permanent_environment": model.permanent_variance if model.records.repeated else None,
            "residual": model.variances[-1],
        },
        "effects": [
            {"column": effect.column, "kind": effect.kind, "level": level or None, "records": n, "estimate": estimate}
            for effect, estimates in zip(effects, model.estimates, strict=True)
            for level, n, estimate in zip(
                effect.levels.tolist(), effect.counts.tolist(), estimates.tolist(), strict=True
            )
        ],
    }


def _verdicts(model: AnimalModel, validation: dict[str, Any] | None) -> list[str]:
    h2, verdicts = model.heritability, []
    if h2 < LOW_HERITABILITY and h2 < 3 * model.heritability_se:
        verdicts.append(f"The heritability is {h2:.3f}: this model cannot rank animals. Do not select on its GEBVs.")
    elif validation and validation["interval"][0] <= 0:
        verdicts.append(
            f"The validation correlation, {validation['correlation']:.2f}, cannot be told from 0: nothing shows that "
            "this model can rank animals."
        )
    if h2 > HIGH_HERITABILITY:
        verdicts.append(
            f"The heritability is {h2:.2f}, so the trait looks like EBVs rather than records. Deregress them first, or "
            "accuracy and reliability will be overstated."
        )
    return verdicts + [
        f"The effect {column!r} is confounded with the mean or with other effects. GEBVs are unharmed, but their "
        "separate estimates mean nothing."
        for column in model.confounded
    ]
