"""Plots of studies. Each takes a study's `results` and returns a figure."""

from typing import Any

from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from app.web.reports.figures import COLOURS, GREEN, GREY, canvas, legend, rows_canvas

Rows = list[dict[str, Any]]
AXES = {
    "correlation": "Correlation, r",
    "mse": "Mean squared error",
    "gain": "Change in r",
    "mse_change": "Change in mean squared error",
}


def comparison(results: Rows, measure: str = "correlation") -> Figure:
    """Each method's `correlation`, or its paired `gain` over GBLUP, with a 95% interval."""
    figure, axes = rows_canvas(AXES[measure], [row["method"] for row in results])
    axes.axvline(results[0].get(f"gblup_{measure}", 0), color=GREY, linestyle="--", label="GBLUP")
    values, low, high = _columns(results, measure)
    axes.hlines(range(len(results)), low, high, color=GREEN, label="95% interval")
    axes.plot(values, range(len(results)), "o", color=GREEN)
    axes.xaxis.set_major_locator(MaxNLocator(5))
    legend(figure)
    return figure


def learning_curve(results: Rows, measure: str = "correlation", name: str = "Mean") -> Figure:
    """`correlation` or `mse` against the number of measured animals, beside GBLUP's if the method is another."""
    rows = sorted(results, key=lambda row: row["size"])
    figure, axes = canvas("Measured animals", AXES[measure])
    _band(axes, rows, "size", measure, GREEN, f"{name}, with 95% interval")
    if any(row["gain"] for row in rows):
        gblup = [row[f"gblup_{measure}"] for row in rows]
        axes.plot([row["size"] for row in rows], gblup, ".--", color=GREY, label="GBLUP")
    legend(figure)
    return figure


def self_training(results: Rows, measure: str = "gain") -> Figure:
    """The `gain` or `mse_change` against the number of pseudo-labelled animals, a line for each measured number."""
    figure, axes = canvas("Pseudo-labelled animals", AXES[measure])
    axes.axhline(0, color=GREY, linestyle="--")
    colours = [colour for colour in COLOURS if colour != GREY]
    for k, size in enumerate(sorted({row["size"] for row in results})):
        rows = sorted((row for row in results if row["size"] == size), key=lambda row: row["pseudo_labelled"])
        _band(axes, rows, "pseudo_labelled", measure, colours[k % len(colours)], f"{size:,} measured")
    legend(figure)
    return figure


def _band(axes: Axes, rows: Rows, along: str, measure: str, colour: str, name: str) -> None:
    x, (values, low, high) = [row[along] for row in rows], _columns(rows, measure)
    axes.fill_between(x, low, high, color=colour, alpha=0.14, linewidth=0 if len(rows) > 1 else 6)
    axes.plot(x, values, "o-", color=colour, markersize=4, label=name)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True, steps=[1, 2, 5, 10]))


def _columns(rows: Rows, measure: str) -> list[list[float]]:
    return [[row[measure + end] for row in rows] for end in ("", "_low", "_high")]
