"""The options that the client's commands share, and what their values stand for."""

import contextlib
import json
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.errors import ServiceError

if TYPE_CHECKING:
    from app.client import Client
    from app.client.api import Kind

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


def pairs(given: Iterable[str] | None, option: str) -> dict[str, str]:
    """Read NAME=VALUE."""
    found: dict[str, str] = {}
    for name, equals, value in (map(str.strip, pair.partition("=")) for pair in given or ()):
        if not equals or name in found:
            raise typer.BadParameter(f"Write NAME=VALUE, and each name once; check {name!r}.", param_hint=option)
        found[name] = value
    return found


def json_pairs(given: Iterable[str] | None, option: str) -> dict[str, Any]:
    """Read NAME=VALUE, where a value is JSON if it can be, and otherwise text."""
    found: dict[str, Any] = pairs(given, option)
    for name, text in found.items():
        with contextlib.suppress(ValueError):
            value = json.loads(text)
            json.dumps(value, allow_nan=False)  # Python reads NaN and 1e999, which a request cannot carry.
            found[name] = value
    return found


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
