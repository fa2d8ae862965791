"""Writing to the terminal. Results go to standard output, and all else to standard error."""

import contextlib
import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import typer

from app.contracts.digits import Decimals, decimals_for

if TYPE_CHECKING:
    from app.client.transport import Progress

UNLIMITED_WIDTH = 10**6


@contextlib.contextmanager
def progress_bar() -> Iterator["Progress | None"]:
    """A bar on a terminal, and nothing in a log."""
    if not sys.stderr.isatty():
        yield None
        return
    from rich import console, progress

    columns = progress.BarColumn(), progress.TaskProgressColumn(), progress.TimeElapsedColumn(), "{task.description}"
    with progress.Progress(*columns, console=console.Console(stderr=True), transient=True) as bar:
        task = bar.add_task("", total=1.001)  # Short of the end, so that the clock runs while the server works.
        yield lambda share, stage: bar.update(task, completed=share, description=stage)


def plain(text: object) -> str:
    """Animal IDs come from files, and must not steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(text))


def say(*lines: str) -> None:
    for line in lines:
        typer.echo(plain(line), err=True)


def warn(warnings: Iterable[str]) -> None:
    say(*(f"Warning: {warning}" for warning in warnings))


def print_answer(answer: object, as_json: bool, brief: str) -> None:
    if as_json:
        print_json(answer)
    else:
        typer.echo(brief)


def print_json(answer: object) -> None:
    typer.echo(json.dumps(answer, indent=2))


def print_table(rows: Sequence[Mapping[str, Any]], columns: Sequence[str], decimals: Decimals | None = None) -> None:
    """Columns that are empty throughout are left out. No cell is ever cut short to fit."""
    from rich.console import Console
    from rich.table import Table

    table = Table(box=None, pad_edge=False)
    shown = []
    for name in columns:
        values = [row.get(name) for row in rows]
        numbers = [value for value in values if isinstance(value, int | float)]
        count = (decimals or {}).get(name, decimals_for(numbers))
        cells = [_cell(value, count) for value in values]
        if any(cells):
            table.add_column(plain(name), justify="right" if numbers else "left", no_wrap=True)
            shown.append(cells)
    for line in zip(*shown, strict=True):
        table.add_row(*line)
    Console(width=UNLIMITED_WIDTH, markup=False, emoji=False, highlight=False).print(table)


def _cell(value: object, decimals: int) -> str:
    if value is None:
        return ""
    if isinstance(value, float):
        return f"{value:z.{decimals}f}"
    return plain("; ".join(value) if isinstance(value, list) else value)
