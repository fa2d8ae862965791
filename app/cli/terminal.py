"""What the commands that call the service share. Results go to standard output, and all else to standard error."""

import contextlib
import json
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.errors import ServiceError

if TYPE_CHECKING:
    from app.client import Client
    from app.client.api import Kind
    from app.client.transport import Progress

Url = Annotated[
    str | None,
    typer.Option(
        help="The service. The key is read from HERDCAST_API_KEY.", show_default="HERDCAST_URL, or this machine"
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the service's answer as JSON.")]
Better = Annotated[str | None, typer.Option(metavar="higher|lower", help="Which end of the trait is good.")]
Format = Annotated[str | None, typer.Option(help="Of the genotypes, if it is not recognised.")]
Missing = Annotated[list[str] | None, typer.Option(help="A further code for a no-call. Repeat for more.")]
GenotypeFiles = Annotated[
    list[Path] | None,
    typer.Argument(exists=True, dir_okay=False, help="The lab's files. A .bed brings its .bim and .fam."),
]


@contextlib.contextmanager
def connected(url: str | None) -> Iterator["Client"]:
    from app.client import Client

    try:
        with Client(url) as client:
            yield client
    except BrokenPipeError:
        raise  # Typer ends quietly, as `| head` expects.
    except OSError as error:
        raise ServiceError(f"A file cannot be used: {error}") from None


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


def find(client: "Client", kind: "Kind", name: str) -> dict[str, Any]:
    """The item with this ID, or the newest with this name."""
    names: dict[str, None] = {}
    for item in client.items(kind):
        if name in (item["id"], item["name"]):
            return item
        names[item["name"]] = None
    known = ", ".join(map(str, list(names)[:10])) or "none yet"
    raise ServiceError(f"No {kind} have the name or ID {name!r}. The newest are: {known}.")


def is_model(name: str) -> bool:
    return name.startswith("mod_")


def pairs(given: Iterable[str] | None, option: str, *, as_text: bool = False) -> dict[str, Any]:
    """Read NAME=VALUE. Unless all are text, a value is JSON where it can be."""
    found: dict[str, Any] = {}
    for name, equals, value in (pair.partition("=") for pair in given or ()):
        if not equals or name in found:
            raise typer.BadParameter(f"Write NAME=VALUE, and each name once; check {name!r}.", param_hint=option)
        found[name] = value
        with contextlib.suppress(ValueError):
            json.dumps(parsed := json.loads(value), allow_nan=False)
            found[name] = value if as_text else parsed
    return found


def plain(text: object) -> str:
    """Animal IDs come from files, and must not steer the terminal."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in str(text))


def say(*lines: str) -> None:
    for line in lines:
        typer.echo(plain(line), err=True)


def warn(warnings: Iterable[str]) -> None:
    say(*(f"Warning: {warning}" for warning in warnings))


def check_output(output: Path | None, suffixes: Sequence[str], inputs: Sequence[Path] | None) -> None:
    """Refuse before the work is done, and never write over the lab's file."""
    if output is None:
        return
    for wrong, fault in [
        (output.suffix.lower() not in suffixes, f"Its name must end in {' or '.join(suffixes)}."),
        (not output.parent.is_dir(), f"There is no directory {output.parent}."),
        (output.exists() and any(map(output.samefile, inputs or ())), "It is an input too, and would be lost."),
    ]:
        if wrong:
            raise typer.BadParameter(fault, param_hint="--output")


def print_answer(answer: object, as_json: bool, brief: str) -> None:
    if as_json:
        print_json(answer)
    else:
        typer.echo(brief)


def print_json(answer: object) -> None:
    typer.echo(json.dumps(answer, indent=2))


def print_table(rows: Sequence[Mapping[str, Any]], columns: Sequence[str]) -> None:
    """Columns that are empty throughout are left out. No cell is ever cut short to fit."""
    from app.spreadsheets import decimals_for

    aligned = []
    for name in columns:
        numbers = [row[name] for row in rows if isinstance(row.get(name), int | float)]
        decimals = decimals_for(numbers)
        column = [_cell(row.get(name), decimals) for row in rows]
        width = max(map(len, [plain(name), *column]))
        aligned += [[(str.rjust if numbers else str.ljust)(cell, width) for cell in [plain(name), *column]]] * any(
            column
        )
    for line in zip(*aligned, strict=True):
        typer.echo("  ".join(line).rstrip())


def _cell(value: object, decimals: int) -> str:
    if isinstance(value, float):
        return f"{value:.{decimals}f}"
    return plain("; ".join(value) if isinstance(value, list) else "" if value is None else value)
