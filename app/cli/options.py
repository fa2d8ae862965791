"""The options that the client's commands share, and what their values stand for."""

import contextlib
import json
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

import typer

from app.cli.terminal import warn
from app.contracts.errors import ServiceError

if TYPE_CHECKING:
    from app.client import Client
    from app.contracts.models import ModelRead

SetKind = Literal["genotypes", "phenotypes", "pedigrees"]
SET_ID = re.compile(r"[a-z]{3}_[0-9a-f]{21}")

Url = Annotated[
    str | None,
    typer.Option(
        help="The service. The key is read from HERDCAST_API_KEY.", show_default="HERDCAST_URL, or this machine"
    ),
]
AsJson = Annotated[bool, typer.Option("--json", help="Print the service's answer as JSON.")]
Better = Annotated[str | None, typer.Option(metavar="higher|lower", help="Which end of the trait is good.")]
Force = Annotated[bool, typer.Option("--force", help="Release a model even if nothing shows that it can rank animals.")]
Format = Annotated[str | None, typer.Option(help="Of the genotypes, if it is not recognised.")]
Missing = Annotated[list[str] | None, typer.Option(help="A further code for a no-call. Repeat for more.")]
IdColumn = Annotated[str | None, typer.Option(help="The genotypes' IDs, such as 'Sample Name' or FID_IID.")]
Sex = Annotated[str | None, typer.Option(metavar="M|F", help="Only animals of this sex.")]
Herd = Annotated[str | None, typer.Option(help="Only animals of this herd.")]
Parent = Annotated[str | None, typer.Option(metavar="ID", help="Only this parent's progeny.")]
Birth = Annotated[str | None, typer.Option(metavar="YEAR", help="A year or a date, which is included.")]
ReleaseOrModel = Annotated[str, typer.Argument(help="A release's name, or a model's ID.")]
GenotypeFiles = Annotated[
    list[Path] | None,
    typer.Argument(exists=True, dir_okay=False, help="The lab's files. A .bed brings its .bim and .fam."),
]


def repeated(help: str, metavar: str = "COLUMN") -> Any:
    return typer.Option(metavar=metavar, help=f"{help} Repeat for more.")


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


def find(client: "Client", kind: SetKind, name: str) -> dict[str, Any]:
    """The data set with this ID, or else the newest with this name."""
    return _matches(client, kind, name)[0]


def find_for_training(client: "Client", name: str) -> dict[str, Any]:
    """As `find`, but a predict key must not choose what gets trained on, so its genotype sets go only by ID."""
    matches = _matches(client, "genotypes", name)
    newest = matches[0]
    if newest["trusted"] or newest["id"] == name:
        return newest
    doubt = f"The newest genotypes named {name!r}, {newest['id']}, are not known to come from a key that may train."
    for match in matches:
        if match["trusted"]:
            warn([f"{doubt} They were passed over; to train on them, give their ID."])
            return match
    raise ServiceError(f"{doubt} To train on them, give their ID.")


def _matches(client: "Client", kind: SetKind, name: str) -> list[dict[str, Any]]:
    """One or more sets, newest first. What has the form of an ID is never taken for a name, which anyone can choose."""
    if SET_ID.fullmatch(name):
        return [client.call("GET", f"/v1/{kind}/{name}")]
    sets = list(client.items(kind))
    matches = [item for item in sets if item["name"] == name]
    if not matches:
        names = list(dict.fromkeys(item["name"] for item in sets))
        known = ", ".join(names[:10]) or "none yet"
        raise ServiceError(f"No {kind} have the name or ID {name!r}. The newest are: {known}.")
    return matches


def is_model(name: str) -> bool:
    return name.startswith("mod_")


def find_model(client: "Client", name: str) -> "ModelRead":
    """The model with this ID, or that a release of this name points at."""
    return client.model(name if is_model(name) else client.release(name)["model"])


def pairs(given: Iterable[str] | None, option: str) -> dict[str, str]:
    """Read NAME=VALUE."""
    found: dict[str, str] = {}
    for pair in given or ():
        name, equals, value = map(str.strip, pair.partition("="))
        if not equals or name in found:
            advice = f"Write NAME=VALUE, each name once, and numbers with a decimal point; check {name!r}."
            raise typer.BadParameter(advice, param_hint=option)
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
    if output.suffix.lower() not in suffixes:
        raise typer.BadParameter(f"Its name must end in {' or '.join(suffixes)}.", param_hint="--output")
    if not output.parent.is_dir():
        raise typer.BadParameter(f"There is no directory {output.parent}.", param_hint="--output")
    if output.exists() and any(map(output.samefile, inputs or ())):
        raise typer.BadParameter("It is an input too, and would be lost.", param_hint="--output")
