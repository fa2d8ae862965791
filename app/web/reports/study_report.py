"""What a study's report holds: its verdict, its plots and their captions."""

from collections.abc import Callable
from functools import partial
from typing import Any

from matplotlib.figure import Figure

from app.contracts.summaries import StudyRow
from app.features.studies.tables import Study
from app.web.reports import study_plots
from app.web.reports.figures import drawn
from app.web.reports.study_verdict import study_verdict

CAPTIONS = {
    "comparison": {
        "correlation": ("Accuracy by method", "Every method was tested on the same folds."),
        "gain": ("Difference from GBLUP", "It is beyond noise where the interval clears the dashed line."),
    },
    "learning_curve": {
        "correlation": ("Learning curve", "While the curve still climbs, measuring more animals helps."),
        "mse": ("Error", "In the trait's units, squared. Lower is better."),
    },
    "self_training": {
        "gain": (
            "Gain from self-training",
            "Above the dashed line it beats its base learner. Bands are 95% intervals.",
        ),
        "mse_change": ("Change in error", "Below the dashed line it has less error. Bands are 95% intervals."),
    },
}


def study_report(row: Study) -> dict[str, Any]:
    summary = row.read_summary()
    kind = row.request["kind"]
    if kind == "comparison":
        summary.results = _told_apart(summary.results)
    plots: dict[str, Callable[..., Figure]] = {
        "comparison": study_plots.comparison,
        "learning_curve": partial(study_plots.learning_curve, name=row.request.get("method", "")),
        "self_training": study_plots.self_training,
    }
    return {
        "summary": summary,
        "verdict": study_verdict(summary, row.request),
        "plots": drawn((*words, plots[kind](summary.results, measure)) for measure, words in CAPTIONS[kind].items()),
    }


def _told_apart(results: list[StudyRow]) -> list[StudyRow]:
    """A method that was tried with several settings gets its place in the request after its name."""
    names = [row.method for row in results]
    return [
        row.model_copy(update={"method": f"{row.method} #{k}"}) if names.count(row.method) > 1 else row
        for k, row in enumerate(results, 1)
    ]
