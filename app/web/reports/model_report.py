"""What a model's report holds: its verdict, its plots and their captions."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from app.contracts.roles import Role
from app.core.scoring.model import Model
from app.features.models.notices import summary_for
from app.runtime.jobs.tables import Product
from app.web.reports import model_plots
from app.web.reports.figures import Plot, drawn
from app.web.reports.model_verdict import model_verdict, rivals, unfit
from app.web.reports.verdicts import Figures

MIN_IN_A_TENTH = 10  # The mean of fewer animals is mostly noise.
REASONS = {
    "call_rate": "low call rate",
    "monomorphic": "no variation",
    "maf": "rare allele",
    "hardy_weinberg": "Hardy-Weinberg",
}
SERIES = {"gblup": "GBLUP", "base": "base learner", "without_helpers": "without helpers"}


def model_report(row: Product, model: Model, role: Role) -> dict[str, Any]:
    """A predict key gets no more here than the API gives it: no animal's name, and no marker's effect."""
    summary = summary_for(role, row.summary or {})
    overview = model.overview()
    in_full = role.includes(Role.TRAIN)
    tenths = None
    plots = chain(
        _method_plots(summary), _marker_plots(summary, model) if in_full else (), _herd_plots(summary, overview)
    )
    if summary["validation"]:
        held_out = _within_folds(overview, "predicted"), _within_folds(overview, "observed")
        plots, tenths = chain(_validation_plots(summary, *held_out), plots), _tenths(*held_out)
    return {
        "summary": summary,
        "in_full": in_full,
        "verdict": model_verdict(summary, row.request, tenths),
        "plots": drawn(plots),
        "removed": _removed(summary),
        "excluded_animals": [item for item in model.excluded if item["kind"] == "animal"] if in_full else [],
    }


def _within_folds(overview: dict[str, np.ndarray], name: str) -> np.ndarray:
    """Less each fold's mean, since r is taken within folds and each fold's model has a mean of its own."""
    values, fold = overview[name], overview["fold"]
    return values - (np.bincount(fold, values) / np.bincount(fold))[fold]


def _tenths(predicted: np.ndarray, observed: np.ndarray) -> tuple[float, float] | None:
    n, in_order = len(observed) // 10, observed[np.argsort(predicted)]
    return (in_order[:n].mean(), in_order[-n:].mean()) if n >= MIN_IN_A_TENTH else None


def _removed(summary: Figures) -> dict[str, int]:
    return {
        f"{kind.title()}: {REASONS.get(reason, reason)}": count
        for kind in ("animals", "markers")
        for reason, count in summary["qc"][f"{kind}_removed"].items()
    }


def _validation_plots(summary: Figures, predicted: np.ndarray, observed: np.ndarray) -> Iterator[Plot]:
    validation = summary["validation"]
    caption = "A point is an animal, predicted without its record. 0 is the mean of its fold."
    if not unfit(summary):
        caption += f" The slope is {validation['slope']:.2f}; at 1, predicted differences come true on average."
    yield "Predicted against observed", caption, model_plots.predicted_against_observed(predicted, observed)
    yield (
        "Accuracy by fold and method",
        "Each fold was predicted from other animals' records. Small folds differ a good deal by chance.",
        model_plots.accuracy_by_fold(validation["folds"], summary["method"], {k: SERIES[k] for k in rivals(summary)}),
    )


def _method_plots(summary: Figures) -> Iterator[Plot]:
    details = summary["details"]
    if details.get("weights"):
        caption = "The model is this weighted sum of learners."
        yield "Stack weights", caption, model_plots.bars(details["weights"], "Weight", "{:.2f}")
    if details.get("curve"):
        yield (
            "Self-training curve",
            "Accuracy as animals without records are added. A larger number is chosen only for a clear gain.",
            model_plots.self_training_curve(details["curve"], details["pseudo_labelled"]),
        )


def _marker_plots(summary: Figures, model: Model) -> Iterator[Plot]:
    if (effects := model.marker_effects()) and not unfit(summary):
        markers, sizes = effects
        largest = ", ".join(markers.names[np.argsort(-abs(sizes))[: model_plots.N_PEAKS]])
        yield (
            "Marker effects along the genome",
            f"In the trait's units. The largest, in orange, are {largest}. A peak suggests a large gene nearby, but "
            "this is not a test of significance.",
            model_plots.marker_effects(markers, sizes),
        )


def _herd_plots(summary: Figures, overview: dict[str, np.ndarray]) -> Iterator[Plot]:
    n, variances = len(overview["gebv"]), summary["variances"]
    if variances["random"] or variances["permanent_environment"]:
        parts = {"Genes": variances["genetic"]} | {f"“{name}”": part for name, part in variances["random"].items()}
        parts |= {"Animal, not genes": variances["permanent_environment"], "Unexplained": variances["residual"]}
        total = sum(filter(None, parts.values()))
        yield (
            "Why records differ",
            "Shares of the variance that is left after the fixed effects and covariates.",
            model_plots.bars({k: 100 * v / total for k, v in parts.items() if v is not None}, "Percent", "{:.0f}"),
        )
    yield (
        "Population structure",
        f"{n:,} reference animals, placed by their genotypes. Separate clusters are families or breeds; if each has "
        "its own colour, part of r comes from telling them apart.",
        model_plots.structure(overview["components"], overview["component_shares"], overview["gebv"]),
    )
    yield (
        "Reliabilities",
        f"The same {n:,} animals, with a mean of {overview['reliability'].mean():.2f}. A calf, with no record of its "
        "own, will usually have less." + ("" if summary["method"] == "gblup" else " They are GBLUP's, so approximate."),
        model_plots.reliabilities(overview["reliability"]),
    )
    if removed := _removed(summary):
        caption = "Each is counted under the first test that it failed."
        yield "What quality control removed", caption, model_plots.bars(removed, "Number removed", "{:,.0f}")
