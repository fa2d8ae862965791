"""The look of every plot. Figures are made without pyplot, whose global state is not safe in a server."""

import base64
import io
import threading
from collections.abc import Iterable

from matplotlib.axes import Axes
from matplotlib.figure import Figure

Plot = tuple[str, str, Figure]  # Title, caption and figure.

GREEN, GREY, ORANGE, INK = "#1f6f54", "#8a9490", "#c2651b", "#1d2823"
COLOURS = (GREEN, GREY, ORANGE, "#3b6ea5", "#8e5aa0", "#b3a125")
WIDTH, HEIGHT = 4.8, 3.3  # Inches: small, so that the lettering can be read on a phone.

_drawing = threading.Lock()  # matplotlib is not safe from several threads, even on separate figures.


def canvas(x_label: str, y_label: str, *, height: float = HEIGHT) -> tuple[Figure, Axes]:
    figure = Figure((WIDTH, height), dpi=180, layout="constrained")
    axes = figure.add_subplot(xlabel=x_label, ylabel=y_label, axisbelow=True)
    axes.spines[["top", "right"]].set_visible(False)
    axes.spines[["left", "bottom"]].set_color(GREY)
    axes.tick_params(color=GREY, labelcolor=INK, labelsize=9)
    axes.grid(color="#e9ecea")
    return figure, axes


def rows_canvas(x_label: str, names: list[str]) -> tuple[Figure, Axes]:
    """A canvas with a row for each name, from the top down."""
    figure, axes = canvas(x_label, "", height=max(2.2, 1.2 + 0.36 * len(names)))
    axes.set_yticks(range(len(names)), [label(name, 30) for name in names])
    axes.set_ylim(len(names) - 0.4, -0.6)
    axes.grid(False, axis="y")
    return figure, axes


def legend(figure: Figure) -> None:
    figure.legend(loc="outside upper center", ncols=3, frameon=False, fontsize=9, handletextpad=0.4, columnspacing=1.2)


def label(text: str, length: int = 16) -> str:
    """Users' text, cut short and kept from being read as a formula."""
    text = "".join(letter if letter.isprintable() else " " for letter in text)
    return (text if len(text) <= length else text[: length - 1] + "…").replace("$", r"\$")


def drawn(plots: Iterable[Plot]) -> list[tuple[str, str, str]]:
    """Turn each figure into an image's address. Pass a generator, so that they are also made under the lock."""
    with _drawing:
        return [(title, caption, data_url(figure)) for title, caption, figure in plots]


def data_url(figure: Figure) -> str:
    image = io.BytesIO()
    figure.savefig(image, format="png", metadata={"Software": None})
    return "data:image/png;base64," + base64.b64encode(image.getvalue()).decode()
