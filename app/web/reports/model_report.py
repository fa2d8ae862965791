"""What a model's report holds: its verdict, its plots and their captions."""

from collections.abc import Iterator
from itertools import chain
from typing import Any

import numpy as np

from app.contracts.digits import decimals_for
from app.contracts.roles import Role
from app.contracts.summaries import ModelSummary, Validation
from app.core.scoring.evaluation import Evaluation, Trend
from app.core.scoring.model import Model
from app.features.models.notices import summary_for
from app.features.models.tables import ModelRow
from app.web.reports import model_plots
from app.web.reports.figures import Plot, drawn
from app.web.reports.model_verdict import model_verdict

MIN_IN_A_TENTH = 10  # The mean of fewer animals is mostly noise.
MIN_IN_A_YEAR = 5
RECENT_YEARS = 10
REASONS = {
    "call_rate": "low call rate",
    "coverage": "chip too sparse",
    "monomorphic": "no variation",
    "maf": "rare allele",
    "hardy_weinberg": "Hardy-Weinberg",
}


def model_report(row: ModelRow, model: Model, role: Role) -> dict[str, Any]:
    """A predict key gets no more here than the API gives it: no animal's name, and no marker's effect."""
    summary = summary_for(role, row.read_summary(with_effects=True))
    in_full = role.includes(Role.TRAIN)
    overview = model.overview()
    plots = []
    tenths = None
    if summary.validation:
        predicted = _within_folds(overview, "predicted")
        observed = _within_folds(overview, "observed")
        tenths = _tenths(predicted, observed)
        plots.append(_validation_plots(summary, summary.validation, predicted, observed))
    plots.append(_method_plots(summary))
    if in_full:
        plots.append(_marker_plots(summary, model))
    plots.append(_variance_plots(summary))
    if summary.pedigree and model.evaluation:
        if in_full:
            plots.append(_trend_plots(summary, model.evaluation.trend()))
        plots.append(_evaluation_plots(summary, model.evaluation))
    if model.markers is not None:
        plots.append(_genotype_plots(summary, overview))
    return {
        "summary": summary,
        "in_full": in_full,
        "verdict": model_verdict(summary, row.request, tenths),
        "plots": drawn(chain.from_iterable(plots)),
        "removed": _removed(summary),
        "excluded_animals": [item for item in model.excluded if item["kind"] == "animal"] if in_full else [],
    }


def _within_folds(overview: dict[str, np.ndarray], name: str) -> np.ndarray:
    """Less each fold's mean, since r is taken within folds and each fold's model has a mean of its own."""
    values = overview[name]
    fold = overview["fold"]
    return values - (np.bincount(fold, values) / np.bincount(fold))[fold]


def _tenths(predicted: np.ndarray, observed: np.ndarray) -> tuple[float, float] | None:
    n = len(observed) // 10
    in_order = observed[np.argsort(predicted)]
    return (in_order[:n].mean(), in_order[-n:].mean()) if n >= MIN_IN_A_TENTH else None


def _removed(summary: ModelSummary) -> dict[str, int]:
    return {
        f"{kind.title()}: {REASONS.get(reason, reason)}": count
        for kind in ("animals", "markers")
        for reason, count in summary.qc.get(f"{kind}_removed", {}).items()
    }


def _validation_plots(
    summary: ModelSummary, validation: Validation, predicted: np.ndarray, observed: np.ndarray
) -> Iterator[Plot]:
    zero = "its population in its fold" if validation.within_populations else "its fold"
    caption = f"A point is an animal, predicted without its record. 0 is the mean of {zero}."
    if not summary.cannot_rank:
        caption += f" The slope is {validation.judged.slope:.2f}; at 1, predicted differences come true on average."
    yield "Predicted against observed", caption, model_plots.predicted_against_observed(predicted, observed)

    caption = "Each fold was predicted from other animals' records. Small folds differ a good deal by chance."
    if validation.within_populations:
        caption += " These figures are over all populations, unlike the verdict's."
    rivals = {key: summary.rival_name(key) for key in summary.rivals}
    figure = model_plots.accuracy_by_fold(validation.folds, summary.method, rivals)
    yield "Accuracy by fold and method", caption, figure


def _method_plots(summary: ModelSummary) -> Iterator[Plot]:
    details = summary.details
    if details.get("weights"):
        caption = "The model is this weighted sum of learners."
        yield "Stack weights", caption, model_plots.bars(details["weights"], "Weight", "{:.2f}")
    if details.get("curve"):
        yield (
            "Self-training curve",
            "Accuracy as animals without records are added. A larger number is chosen only for a clear gain.",
            model_plots.self_training_curve(details["curve"], details["pseudo_labelled"]),
        )


def _marker_plots(summary: ModelSummary, model: Model) -> Iterator[Plot]:
    if (effects := model.marker_effects()) and not summary.cannot_rank:
        markers, sizes = effects
        largest = ", ".join(markers.names[np.argsort(-abs(sizes))[: model_plots.N_PEAKS]])
        yield (
            "Marker effects along the genome",
            f"In the trait's units. The largest, in orange, are {largest}. A peak suggests a large gene nearby, but "
            "this is not a test of significance.",
            model_plots.marker_effects(markers, sizes),
        )


def _variance_plots(summary: ModelSummary) -> Iterator[Plot]:
    variances = summary.variances
    if variances.random or variances.permanent_environment:
        parts: dict[str, float | None] = {"Genes": variances.genetic}
        parts |= {f"“{name}”": part for name, part in variances.random.items()}
        parts |= {"Animal, not genes": variances.permanent_environment, "Unexplained": variances.residual}
        total = sum(filter(None, parts.values()))
        yield (
            "Why records differ",
            "Shares of the variance that is left after the fixed effects and covariates.",
            model_plots.bars({k: 100 * v / total for k, v in parts.items() if v is not None}, "Percent", "{:.0f}"),
        )


def _trend_plots(summary: ModelSummary, trend: Trend) -> Iterator[Plot]:
    shown = trend.animals >= MIN_IN_A_YEAR
    if shown.sum() < 2:
        return
    years = trend.years[shown]
    left_out = "" if shown.all() else f" Years with under {MIN_IN_A_YEAR} animals are left out."
    if not summary.cannot_rank:
        gebv = trend.gebv[shown]
        pattern = f"{{:+,.{decimals_for(gebv)}f}}"
        caption = f"Mean GEBV, in the trait's units. {_yearly_change(years, gebv, pattern)}{left_out}"
        yield "Genetic trend", caption, model_plots.by_birth_year(years, gebv, "Mean GEBV")
    percent = 100 * trend.inbreeding[shown]
    caption = f"By pedigree, so unknown parents hide some. {_yearly_change(years, percent, '{:+.2f} points')}{left_out}"
    yield "Inbreeding", caption, model_plots.by_birth_year(years, percent, "Mean inbreeding, %")


def _yearly_change(years: np.ndarray, means: np.ndarray, pattern: str) -> str:
    slope = np.polyfit(years[-RECENT_YEARS:], means[-RECENT_YEARS:], 1)[0]
    return f"From {years[-RECENT_YEARS:][0]} to {years[-1]} it changed by {pattern.format(slope)} a year."


def _evaluation_plots(summary: ModelSummary, evaluation: Evaluation) -> Iterator[Plot]:
    reliability = evaluation.reliability
    caption = f"All {len(reliability):,} animals, with a mean of {reliability.mean():.2f}"
    if evaluation.genotyped.any():
        caption += f"; that of the genotyped is {reliability[evaluation.genotyped].mean():.2f}"
    yield "Reliabilities", f"{caption}.{_if_approximate(summary)}", model_plots.reliabilities(reliability)


def _if_approximate(summary: ModelSummary) -> str:
    return "" if summary.reliability_method == "exact" else " They are approximate."


def _genotype_plots(summary: ModelSummary, overview: dict[str, np.ndarray]) -> Iterator[Plot]:
    n = len(overview["gebv"])
    yield (
        "Population structure",
        f"{n:,} reference animals, placed by their genotypes. Separate clusters are families or breeds; if each has "
        "its own colour, part of r comes from telling them apart.",
        model_plots.structure(overview["components"], overview["component_shares"], overview["gebv"]),
    )
    if not summary.pedigree:
        yield (
            "Reliabilities",
            f"The same {n:,} animals, with a mean of {overview['reliability'].mean():.2f}. A calf, with no record of "
            f"its own, will usually have less.{_if_approximate(summary)}",
            model_plots.reliabilities(overview["reliability"]),
        )
    if removed := _removed(summary):
        caption = "Each is counted under the first test that it failed."
        yield "What quality control removed", caption, model_plots.bars(removed, "Number removed", "{:,.0f}")
