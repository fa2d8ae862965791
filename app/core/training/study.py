"""Studies: many fits on one Gram matrix, scored on the same test animals."""

from typing import Any

import numpy as np

from app.contracts.notices import Notice
from app.contracts.summaries import BestRatio, Growth, StudyCounts, StudyRow, StudySummary
from app.core.evaluation.validation import METRICS, Outcome, Scores, evaluate, pooled
from app.core.methods.base import Method
from app.core.methods.gblup import Gblup
from app.core.methods.self_training import SelfTraining
from app.core.metrics import Score, over_replicates
from app.core.training.plan import Plan
from app.core.training.spec import StudySpec
from app.core.training.train import Progress

Replicates = list[Scores]


def run_study(plan: Plan, progress: Progress = lambda share, stage: None) -> StudySummary:
    """`results` has a row for each method, size or grid cell, in the request's order."""
    spec = plan.spec
    assert isinstance(spec, StudySpec)
    trials = _Trials(plan, spec, progress)
    run = {"comparison": _comparison, "learning_curve": _learning_curve, "self_training": _self_training}[spec.kind]
    notices = list(plan.notices)
    if trials.populations.max() > 0:
        text = (
            f"The recorded animals fall into {trials.populations.max() + 1} distinct populations, such as breeds, so "
            "every figure is measured within them."
        )
        notices.append(Notice("distinct_populations", text))
    return StudySummary(
        trait=plan.trait,
        animals=StudyCounts(phenotyped=len(plan.records.animals), tested=sum(len(fold.test) for fold in plan.folds)),
        markers=len(plan.panel.selection.markers) if plan.panel else 0,
        notices=notices,
        **run(spec, trials),
    )


class _Trials:
    """Scores the study's methods, and a yardstick, on samples of each fold's training records."""

    def __init__(self, plan: Plan, spec: StudySpec, progress: Progress) -> None:
        self.spec = spec
        self.methods = spec.estimators
        self.kinship, reference = plan.kinship()
        self.populations = plan.populations(reference)
        self.folds = plan.folds
        self.splits = [fold.split(plan.records) for fold in plan.folds]
        self.progress = progress
        self.n_steps = len(self.splits) * len(spec.sizes or [None]) * (spec.replicates or 1) * len(self.methods)
        self.n_done = 0

    def run(self, yardstick: Method, size: int | None = None) -> tuple[Replicates, list[Replicates]]:
        """Return the yardstick's scores and each method's."""
        replicates = [self._replicate(yardstick, size, number) for number in range(self.spec.replicates or 1)]
        against, *by_method = (list(scores) for scores in zip(*replicates, strict=True))
        return against, by_method

    def _replicate(self, yardstick: Method, size: int | None, number: int) -> list[Scores]:
        """A replicate's smaller samples lie within its larger ones."""
        outcomes: list[list[Outcome]] = [[] for _ in range(1 + len(self.methods))]
        for k, (train, test) in enumerate(self.splits):
            sample, scored = train, self.folds[k].scored
            stage = f"fold {k + 1}"
            if size:
                sample = train.sample(size, np.random.default_rng([self.spec.seed, number, k]))
                stage += f", {size} measured, replicate {number + 1}"
            outcomes[0].append(evaluate(yardstick, self.kinship, sample.without_helpers(), test).only(scored))
            for method, own in zip(self.methods, outcomes[1:], strict=True):
                self.progress(self.n_done / self.n_steps, stage)
                self.n_done += 1
                own.append(evaluate(method, self.kinship, sample, test).only(scored))
        if self.populations.max() > 0:
            outcomes = [[outcome.within(self.populations) for outcome in folds] for folds in outcomes]
        return [pooled(folds) for folds in outcomes]


def _comparison(spec: StudySpec, trials: _Trials) -> dict[str, Any]:
    against, by_method = trials.run(Gblup())
    rows = [
        StudyRow(method=choice.method, predicts=method.predicts, **_figures(own, against, "gblup"))
        for choice, method, own in zip(spec.methods or [], trials.methods, by_method, strict=True)
    ]
    return {"results": rows}


def _learning_curve(spec: StudySpec, trials: _Trials) -> dict[str, Any]:
    rows = []
    by_size = {}
    for size in spec.sizes or []:
        against, (own,) = trials.run(Gblup(), size)
        rows.append(StudyRow(size=size, **_figures(own, against, "gblup")))
        by_size[size] = own
    *others, largest = sorted(by_size)
    if not others:
        return {"results": rows}
    half = min(others, key=lambda size: abs(2 * size - largest))  # A single small step would show only noise.
    change = _paired(by_size[largest], by_size[half], "correlation")
    growth = Growth(smaller=half, larger=largest, change=change.value, interval=change.interval)
    return {"results": rows, "growth": growth}


def _self_training(spec: StudySpec, trials: _Trials) -> dict[str, Any]:
    method = SelfTraining(**spec.options or {})
    results, best = [], []
    for size in spec.sizes or []:
        against, cells = trials.run(method.baseline, size)
        rows = [
            StudyRow(size=size, pseudo_labelled=count, ratio=count / size, **_figures(cell, against, "base"))
            for count, cell in zip(spec.pseudo_labelled or [], cells, strict=True)
        ]
        results += rows
        best.append(_best(rows, cells))
    return {"results": results, "best": best, "base": method.base.method}


def _paired(own: Replicates, other: Replicates, metric: str) -> Score:
    return over_replicates([a[metric] - b[metric] for a, b in zip(own, other, strict=True)])


def _figures(own: Replicates, against: Replicates, rival: str) -> dict[str, Any]:
    """Average a method's replicates, and its paired differences from the yardstick's; each with a 95% interval."""
    scores = {name: over_replicates([replicate[name] for replicate in own]) for name in METRICS}
    scores["gain"] = _paired(own, against, "correlation")
    scores["mse_change"] = _paired(own, against, "mse")
    figures = {}
    for name, score in scores.items():
        figures[name] = score.value
        figures[f"{name}_low"], figures[f"{name}_high"] = score.interval
    for name in "correlation", "mse":
        figures[f"{rival}_{name}"] = float(np.mean([replicate[name].value for replicate in against]))
    return figures


def _best(rows: list[StudyRow], cells: list[Replicates]) -> BestRatio:
    best = int(np.argmax([row.correlation for row in rows]))
    as_good = [
        row.ratio or 0.0
        for row, cell in zip(rows, cells, strict=True)
        if _paired(cells[best], cell, "correlation").interval[0] <= 0
    ]
    return BestRatio(ratio_low=min(as_good), ratio_high=max(as_good), **dict(rows[best]))
