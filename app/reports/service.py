"""Putting a report together: its verdict, its plots and their captions."""

import threading
from collections.abc import Iterable, Iterator
from typing import Any

from matplotlib.figure import Figure

from app.core.training.model import Model
from app.jobs.tables import Product
from app.reports import model_plots, study_plots
from app.reports.figures import data_url
from app.reports.verdicts import model_verdict, rivals, study_verdict

Plot = tuple[str, str, Figure]  # Title, caption and figure.

REASONS = {
    "call_rate": "low call rate",
    "monomorphic": "no variation",
    "maf": "rare allele",
    "hardy_weinberg": "Hardy-Weinberg",
}
SERIES = {"gblup": "GBLUP", "base": "base learner", "without_helpers": "without helpers"}
STUDY_PLOTS: dict[str, dict[str, tuple[str, str]]] = {
    "comparison": {
        "correlation": ("Accuracy by method", "Every method was tested on the same folds."),
        "gain": ("Difference from GBLUP", "A difference is beyond noise where its interval clears the dashed line."),
    },
    "learning_curve": {
        "correlation": ("Learning curve", "While the curve still climbs, measuring more animals pays."),
        "mse": ("Error", "In the trait's units, squared. Lower is better."),
    },
    "self_training": {
        "gain": (
            "Gain from self-training",
            "Above the dashed line it beats its base learner. Bands are 95% intervals.",
        ),
        "mse_change": ("Change in error", "Below the dashed line it has less error than its base learner."),
    },
}

_drawing = threading.Lock()  # matplotlib is not safe from several threads, even on separate figures.


def model_report(row: Product, model: Model) -> dict[str, Any]:
    summary = row.summary or {}
    removed = {
        f"{kind.title()}: {REASONS.get(reason, reason)}": count
        for kind in ("animals", "markers")
        for reason, count in summary["qc"][f"{kind}_removed"].items()
    }
    return {
        "verdict": model_verdict(summary, row.request),
        "plots": _drawn(_model_plots(summary, model, removed)),
        "removed": removed,
        "excluded_animals": [item for item in model.excluded if item["kind"] == "animal"],
    }


def study_report(row: Product) -> dict[str, Any]:
    summary, kind = row.summary or {}, row.request["kind"]
    plot = getattr(study_plots, kind)
    plots = ((*words, plot(summary["results"], measure)) for measure, words in STUDY_PLOTS[kind].items())
    return {"verdict": study_verdict(summary, row.request), "plots": _drawn(plots)}


def _drawn(plots: Iterable[Plot]) -> list[tuple[str, str, str]]:
    with _drawing:
        return [(title, caption, data_url(figure)) for title, caption, figure in plots]


def _model_plots(summary: dict[str, Any], model: Model, removed: dict[str, int]) -> Iterator[Plot]:
    overview, validation, details = model.overview(), summary["validation"], summary["details"]
    if validation:
        yield (
            "Predicted against observed",
            f"A point is an animal, predicted without its record. The slope is {validation['slope']:.2f}; at 1, a "
            "predicted difference comes true in full on average.",
            model_plots.predicted_against_observed(overview["predicted"], overview["observed"]),
        )
        others = {key: SERIES[key] for key in rivals(summary)}
        yield (
            "Accuracy by fold and method",
            "Each fold was predicted from other animals' records. Small folds differ a good deal by chance.",
            model_plots.accuracy_by_fold(validation["folds"], summary["method"], others),
        )
    if details.get("weights"):
        caption = "The model is this weighted sum of learners."
        yield "Stack weights", caption, model_plots.bars(details["weights"], "Weight", "{:.2f}")
    if details.get("curve"):
        yield (
            "Self-training curve",
            "Accuracy as animals without records are added. A larger number is chosen only for a clear gain.",
            model_plots.self_training_curve(details["curve"], details["pseudo_labelled"]),
        )
    if effects := model.marker_effects():
        yield (
            "Marker effects along the genome",
            "In the trait's units. A peak suggests a large gene nearby, but this is not a test of significance.",
            model_plots.marker_effects(*effects),
        )
    n = len(overview["gebv"])
    yield (
        "Population structure",
        f"{n:,} reference animals, placed by their genotypes. Separate clusters are families or breeds; if each has "
        "its own colour, part of r comes from telling them apart.",
        model_plots.structure(overview["components"], overview["component_shares"], overview["gebv"]),
    )
    yield (
        "Reliabilities",
        f"The same {n:,} animals, with a mean of {overview['reliability'].mean():.2f}. A calf, with no record of its "
        "own, will usually have less." + " They are GBLUP's, so approximate here." * (summary["method"] != "gblup"),
        model_plots.reliabilities(overview["reliability"]),
    )
    if removed:
        caption = "Each is counted under the first test that it failed."
        yield "What quality control removed", caption, model_plots.bars(removed, "Number removed", "{:,.0f}")
