"""`herdcast evaluation` and `herdcast trend`."""

import sys
from itertools import islice
from pathlib import Path
from typing import Annotated

import typer

from app.cli import terminal
from app.cli.options import (
    AsJson,
    Better,
    Birth,
    Herd,
    Parent,
    ReleaseOrModel,
    Sex,
    Url,
    check_output,
    connected,
    find_model,
)
from app.cli.terminal import warn
from app.contracts.digits import evaluation_decimals, rows_for_file
from app.contracts.models import EvaluatedAnimal, TrendYear

SHOWN = 20  # Animals on a terminal.


def evaluation(
    release: ReleaseOrModel,
    output: Annotated[Path | None, typer.Option("--output", "-o", dir_okay=False, help="A .csv file to write.")] = None,
    sex: Sex = None,
    herd: Herd = None,
    sire: Parent = None,
    dam: Parent = None,
    breed: str | None = None,
    born_from: Birth = None,
    born_to: Birth = None,
    top: Annotated[int | None, typer.Option(min=1, help="Keep only this many of the best.")] = None,
    better: Better = None,
    url: Url = None,
) -> None:
    """List the GEBVs of the animals that a model knows, best first: a few on a terminal, and otherwise all, as CSV."""
    from app.contracts.spreadsheets import to_csv

    check_output(output, (".csv",), None)
    columns = list(EvaluatedAnimal.__annotations__)
    with connected(url) as client:
        model = find_model(client, release)
        better = better or model["better"]
        if better not in ("higher", "lower") and (top or better):
            raise typer.BadParameter("Say which end of the trait is good: higher or lower.", param_hint="--better")
        order = {"higher": "highest", "lower": "lowest"}.get(better or "")
        query = {"sex": sex, "herd": herd, "sire": sire, "dam": dam, "breed": breed}
        query |= {"born_from": born_from, "born_to": born_to, "order": order}
        animals = client.evaluation(model["id"], **query)
        variances = model["variances"] or {"genetic": 1}  # The service refuses a model that has none yet.
        decimals = evaluation_decimals(variances["genetic"] ** 0.5)
        warnings = [notice["text"] for notice in model["notices"] or [] if notice["role"] == "predict"]
        if not output and sys.stdout.isatty():
            terminal.print_table(list(islice(animals, top or SHOWN)), columns, decimals)
            return warn(warnings)
        if top:
            rows = rows_for_file(islice(animals, top), decimals)
            text = to_csv([row | {"warnings": " ".join(warnings)} for row in rows], [*columns, "warnings"])
        else:
            text = client.evaluation_csv(model["id"], **query)
        if output:
            output.write_bytes(text.encode())
        else:
            typer.echo(text.encode(), nl=False)
    warn(warnings)


def trend(release: ReleaseOrModel, as_json: AsJson = False, url: Url = None) -> None:
    """Show the mean GEBV and inbreeding of each year of birth."""
    with connected(url) as client:
        answer = client.trend(find_model(client, release)["id"])
    if as_json:
        terminal.print_json(answer)
    else:
        terminal.print_table(answer["items"], list(TrendYear.__annotations__))
    warn(answer["warnings"])
