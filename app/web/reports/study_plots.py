"""Plots of studies. Each takes a study's `results` and returns a figure."""

from operator import attrgetter
from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from app.contracts.summaries import StudyRow
from app.web.reports.figures import COLOURS, GREEN, GREY, canvas, legend, rows_canvas

Rows = list[StudyRow]
AXES = {
    "correlation": "Correlation, r",
    "mse": "Mean squared error",
    "gain": "Change in r",
    "mse_change": "Change in mean squared error",
}


def comparison(results: Rows, measure: str = "correlation") -> Figure:
    """Each method's `correlation`, or its paired `gain` over GBLUP, with a 95% interval."""
    figure, axes = rows_canvas(AXES[measure], [str(row.method) for row in results])
    axes.axvline(getattr(results[0], f"gblup_{measure}", 0), color=GREY, linestyle="--", label="GBLUP")
    values, low, high = _with_interval(results, measure)
    axes.hlines(range(len(results)), low, high, color=GREEN, label="95% interval")
    axes.plot(values, range(len(results)), "o", color=GREEN)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    legend(figure)
    return figure


def learning_curve(results: Rows, measure: str = "correlation", name: str = "Mean") -> Figure:
    """`correlation` or `mse` against the number of measured animals, beside GBLUP's if the method is another."""
    rows = sorted(results, key=attrgetter("size"))
    figure, axes = canvas("Measured animals", AXES[measure])
    _band(axes, rows, "size", measure, GREEN, f"{name}, with 95% interval")
    if any(row.gain for row in rows):
        gblup = _column(rows, f"gblup_{measure}")
        axes.plot(_column(rows, "size"), gblup, ".--", color=GREY, label="GBLUP")
    legend(figure)
    return figure


def self_training(results: Rows, measure: str = "gain") -> Figure:
    """The `gain` or `mse_change` against the number of pseudo-labelled animals, a line for each measured number."""
    figure, axes = canvas("Pseudo-labelled animals", AXES[measure])
    axes.axhline(0, color=GREY, linestyle="--")
    colours = [colour for colour in COLOURS if colour != GREY]
    for k, size in enumerate(sorted(set(_column(results, "size")))):
        rows = sorted((row for row in results if row.size == size), key=attrgetter("pseudo_labelled"))
        _band(axes, rows, "pseudo_labelled", measure, colours[k % len(colours)], f"{size:,} measured")
    legend(figure)
    return figure


def _band(axes: Axes, rows: Rows, along: str, measure: str, colour: str, name: str) -> None:
    x = _column(rows, along)
    values, low, high = _with_interval(rows, measure)
    axes.fill_between(x, low, high, color=colour, alpha=0.14, linewidth=0 if len(rows) > 1 else 6)
    axes.plot(x, values, "o-", color=colour, markersize=4, label=name)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))


def _with_interval(rows: Rows, measure: str) -> list[list[float]]:
    return [_column(rows, measure + end) for end in ("", "_low", "_high")]


def _column(rows: Rows, name: str) -> list[Any]:
    return [getattr(row, name) for row in rows]
