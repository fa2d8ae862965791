"""Studies: many fits on one Gram matrix, scored on the same test animals."""

from itertools import count
from typing import Any

import numpy as np

from app.core.evaluation.validation import METRICS, evaluate, pooled
from app.core.methods.base import Method
from app.core.methods.gblup import Gblup
from app.core.metrics import Score, over_replicates
from app.core.training.plan import Plan
from app.core.training.spec import StudySpec
from app.core.training.train import Progress

Scores = dict[str, Score]


def run_study(plan: Plan, progress: Progress = lambda share, stage: None) -> dict[str, Any]:
    """Return `results`, a row for each method, size or grid cell in the request's order, and what surrounds them."""
    spec, reference = plan.spec, plan.reference()
    assert isinstance(spec, StudySpec)
    methods, sizes, replicates = spec.estimators, spec.sizes or [], spec.replicates or 1
    yardstick: Method = (methods[0].baseline or methods[0]) if spec.kind == "self_training" else Gblup()
    splits, done = [plan.split(fold) for fold in plan.folds], count()
    n_steps = len(splits) * max(len(sizes), 1) * replicates * len(methods)

    def run(size: int | None, replicate: int) -> list[Scores]:
        """Score the yardstick and then each method. A replicate's smaller samples lie within its larger ones."""
        outcomes = []
        for k, (train, test) in enumerate(splits):
            sample = train if size is None else train.sample(size, np.random.default_rng([spec.seed, replicate, k]))
            row = [evaluate(yardstick, reference, sample.without_helpers(), test)]
            for method in methods:
                progress(
                    next(done) / n_steps,
                    f"fold {k + 1}" + (f", {size} measured, replicate {replicate + 1}" if size else ""),
                )
                row.append(evaluate(method, reference, sample, test))
            outcomes.append(row)
        return [pooled(list(folds)) for folds in zip(*outcomes, strict=True)]

    study: dict[str, Any] = {"results": []}
    rival = "base" if spec.kind == "self_training" else "gblup"
    if spec.methods:
        against, *scores = run(None, 0)
        for choice, method, own in zip(spec.methods, methods, scores, strict=True):
            predicts = "additive" if method.additive else "total_genetic"
            study["results"].append({"method": choice.method, "predicts": predicts} | _row([own], [against], rival))
    for size in sizes:
        baselines, *cells = zip(*(run(size, replicate) for replicate in range(replicates)), strict=True)
        labels = [{"pseudo_labelled": n, "ratio": n / size} for n in spec.pseudo_labelled or []] or [{}]
        rows = [
            {"size": size} | label | _row(cell, baselines, rival) for label, cell in zip(labels, cells, strict=True)
        ]
        study["results"] += rows
        if spec.pseudo_labelled:
            study.setdefault("best", []).append(_best(rows, cells))
    return study | {
        "trait": plan.trait,
        "animals": {"phenotyped": len(plan.records.animals), "tested": sum(len(fold.test) for fold in plan.folds)},
        "markers": reference.z.n_markers,
        "warnings": plan.warnings,
    }


def _row(own: Any, against: Any, rival: str) -> dict[str, float]:
    """Average a method's replicates, and its paired differences from the yardstick's; each with a 95% interval."""
    scores = {name: over_replicates([replicate[name] for replicate in own]) for name in METRICS}
    for label, name in ("gain", "correlation"), ("mse_change", "mse"):
        scores[label] = over_replicates([a[name] - b[name] for a, b in zip(own, against, strict=True)])
    row = {}
    for name, score in scores.items():
        row[name], (row[f"{name}_low"], row[f"{name}_high"]) = score.value, score.interval
    return row | {
        f"{rival}_{name}": float(np.mean([b[name].value for b in against])) for name in ("correlation", "mse")
    }


def _best(rows: list[dict[str, Any]], cells: list[Any]) -> dict[str, Any]:
    """Return the row with the highest r, and the range that holds the best ratio in 95% of the replicates."""
    winners = np.argmax([[replicate["correlation"].value for replicate in cell] for cell in cells], axis=0)
    low, high = np.quantile([rows[winner]["ratio"] for winner in winners], [0.025, 0.975]).tolist()
    return max(rows, key=lambda row: row["correlation"]) | {"ratio_low": low, "ratio_high": high}
