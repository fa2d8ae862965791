"""Plots of one model."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from app.contracts.summaries import FoldAccuracy
from app.core.genotypes.sets import Markers
from app.web.reports.figures import COLOURS, GREEN, GREY, ORANGE, canvas, label, legend, rows_canvas

MAX_POINTS = 20_000
MAX_TICKS = 12
N_PEAKS = 3
MIN_R_SPAN = 0.05  # Of an axis, or noise would look like a trend.


def predicted_against_observed(predicted: np.ndarray, observed: np.ndarray) -> Figure:
    """Both are deviations from their means."""
    figure, axes = canvas("Predicted, with the record hidden", "Observed")
    shown = np.random.default_rng(0).permutation(len(observed))[:MAX_POINTS]
    size = 6 if len(shown) < 800 else 4
    axes.plot(predicted[shown], observed[shown], ".", color=GREEN, markersize=size, alpha=0.5, markeredgewidth=0)
    ends = np.array([predicted.min(), predicted.max()])
    axes.plot(ends, ends, "--", color=ORANGE, label="Slope of 1")
    axes.xaxis.set_major_locator(MaxNLocator(5))
    legend(figure)
    return figure


def accuracy_by_fold(folds: list[FoldAccuracy], method: str, rivals: Mapping[str, str]) -> Figure:
    """`rivals` has each rival's name, by its field in a fold."""
    figure, axes = canvas("Fold", "Correlation, r")
    series = {method: folds} | {name: [getattr(fold, key) for fold in folds] for key, name in rivals.items()}
    x = np.arange(len(folds))
    width = 0.76 / len(series)
    for k, (name, scores) in enumerate(series.items()):
        heights = [score.correlation for score in scores]
        axes.bar(x + (k + 0.5) * width - 0.38, heights, width, color=COLOURS[k], label=name)
    ticks = range(0, len(folds), -(-len(folds) // MAX_TICKS))
    names = [label(folds[k].fold) for k in ticks]
    axes.set_xticks(ticks, names, rotation=60 if sum(map(len, names)) > 36 else 0)
    axes.set_xlim(min(-0.6, len(folds) / 2 - 2), max(len(folds) - 0.4, len(folds) / 2 + 1))
    axes.set_ylim(top=max(axes.get_ylim()[1], 0.5))  # Or a small r would fill the plot as a large one does.
    axes.grid(False, axis="x")
    legend(figure)
    return figure


def bars(values: Mapping[str, float], x_label: str, pattern: str) -> Figure:
    figure, axes = rows_canvas(x_label, list(values))
    axes.bar_label(axes.barh(range(len(values)), list(values.values()), 0.6, color=GREEN), fmt=pattern, padding=3)
    axes.margins(x=0.2)
    spare = max(0, 3 - len(values)) / 2  # Or a lone bar would be a block.
    axes.set_ylim(len(values) - 0.4 + spare, -0.6 - spare)
    axes.xaxis.set_major_locator(MaxNLocator(5, integer=all(isinstance(value, int) for value in values.values())))
    return figure


def self_training_curve(curve: list[dict[str, Any]], chosen: int) -> Figure:
    figure, axes = canvas("Pseudo-labelled animals", "Correlation in inner folds, r")
    axes.plot([step["pseudo_labelled"] for step in curve], [step["correlation"] for step in curve], "o-", color=GREEN)
    low, high = axes.get_ylim()
    margin = max(0, MIN_R_SPAN - (high - low)) / 2
    axes.set_ylim(low - margin, high + margin)
    axes.axvline(chosen, color=ORANGE, linestyle="--", label=f"Chosen: {chosen:,}")
    legend(figure)
    return figure


def marker_effects(markers: Markers, effects: np.ndarray) -> Figure:
    """Markers in map order, evenly spaced. Of a dense chip, the largest effects and a sample of the rest are drawn."""
    n = len(markers)
    sizes = abs(effects)
    names = np.array([""])
    groups = np.zeros(n, int)
    if markers.chromosomes is not None:
        names, groups = np.unique(markers.chromosomes, return_inverse=True)
    natural = np.lexsort((names, np.char.str_len(names), ~np.char.isdigit(np.char.lstrip(names, "CcHhRr"))))
    names, groups = names[natural], np.argsort(natural)[groups]
    order = np.lexsort((np.arange(n) if markers.positions is None else markers.positions, groups))
    sizes, groups = sizes[order], groups[order]
    shown = np.union1d(np.argsort(-sizes)[:MAX_POINTS], np.arange(0, n, -(-n // MAX_POINTS)))
    figure, axes = canvas(
        "Chromosome" if len(names) > 1 else "Marker, in the file's order", "Size of effect, per allele"
    )
    for parity, colour in enumerate((GREEN, GREY)):
        x = shown[groups[shown] % 2 == parity]
        axes.plot(x, sizes[x], ".", color=colour, markersize=3.5, markeredgewidth=0)
    peaks = np.argsort(-sizes)[:N_PEAKS]
    axes.scatter(peaks, sizes[peaks], s=14, color=ORANGE, zorder=3)
    if len(names) > 1:
        counts = np.bincount(groups)
        ticks: dict[float, str] = {}
        for name, middle in zip(names.tolist(), np.cumsum(counts) - counts / 2, strict=True):
            if middle - next(reversed(ticks), -n) > n * min(len(name) + 1, 7) / 45:
                ticks[middle] = label(name, 6)
        axes.set_xticks(list(ticks), list(ticks.values()))
    axes.set_ylim(bottom=0)
    axes.margins(x=0.01)
    axes.grid(False, axis="x")
    return figure


def structure(components: np.ndarray, shares: np.ndarray, gebv: np.ndarray) -> Figure:
    figure, axes = canvas(f"First component ({shares[0]:.1%})", f"Second component ({shares[1]:.1%})")
    points = axes.scatter(components[:, 0], components[:, 1], c=gebv, s=10, cmap="viridis", linewidths=0)
    figure.colorbar(points, label="GEBV").ax.tick_params(labelsize=9)
    return figure


def reliabilities(values: np.ndarray) -> Figure:
    figure, axes = canvas("Reliability", "Animals")
    axes.hist(values, bins=40, range=(0, 1), color=GREEN, edgecolor="white", linewidth=0.5)
    axes.set_xlim(0, 1)
    return figure


def by_birth_year(years: np.ndarray, means: np.ndarray, y_label: str) -> Figure:
    figure, axes = canvas("Year of birth", y_label)
    axes.plot(years, means, "o-", color=GREEN, markersize=4)
    axes.xaxis.set_major_locator(MaxNLocator(6, integer=True))
    axes.ticklabel_format(useOffset=False)
    return figure
