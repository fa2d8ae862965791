"""`herdcast predict` and `herdcast rank`."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli import terminal
from app.cli.options import (
    AsJson,
    Better,
    Birth,
    Format,
    GenotypeFiles,
    Herd,
    IdColumn,
    Missing,
    Parent,
    ReleaseOrModel,
    Sex,
    Url,
    check_output,
    connected,
    find,
    is_model,
    pairs,
)
from app.cli.terminal import say, warn
from app.contracts.answers import Rejection, by_reason
from app.contracts.flags import flag_notes
from app.contracts.predictions import CSV_COLUMNS, sheet_rows

if TYPE_CHECKING:
    from app.client import Client

NOT_SCORED = 3  # The exit code.
MAX_REASONS = 10

Stored = Annotated[str | None, typer.Option(help="A stored set, by name or ID, in place of files.")]
Output = Annotated[Path | None, typer.Option("--output", "-o", dir_okay=False, help="A .csv or .xlsx file to write.")]
Strict = Annotated[bool, typer.Option("--strict", help=f"Exit with {NOT_SCORED} if any animal could not be scored.")]


def predict(
    release: ReleaseOrModel,
    files: GenotypeFiles = None,
    genotypes: Stored = None,
    output: Output = None,
    format: Format = None,
    missing: Missing = None,
    id_column: IdColumn = None,
    strict: Strict = False,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Give each animal its GEBV and reliability: as a table on a terminal, and otherwise as CSV."""
    from app.contracts.spreadsheets import to_csv, to_xlsx

    check_output(output, (".csv", ".xlsx"), files)
    with connected(url) as client:
        animals = _animals(client, files, genotypes)
        with terminal.progress_bar() as bar:
            kind: Any = "models" if is_model(release) else "releases"
            answer = client.predict(
                release, kind=kind, format=format, missing=missing, id_column=id_column, progress=bar, **animals
            )
        rows = sheet_rows([*answer["predictions"], *answer["rejected"]], answer["model"], answer["warnings"])
        _deliver(
            answer,
            output,
            as_json,
            csv=lambda: to_csv(rows, CSV_COLUMNS).encode(),
            xlsx=lambda: to_xlsx({"Predictions": (rows, CSV_COLUMNS)}),
            show=lambda: terminal.print_table(answer["predictions"], CSV_COLUMNS),
        )
    predicts = answer["predicts"].replace("_", " ")
    say(f"Scored {len(answer['predictions']):,} with {answer['model']}, which predicts {predicts} values.")
    _conclude(answer["warnings"], answer["predictions"], answer["rejected"], strict)


def rank(
    by: Annotated[str, typer.Argument(help="A release, such as gain; or an index, such as gain=0.5,rfi=-40.")],
    files: GenotypeFiles = None,
    genotypes: Stored = None,
    herdbook: Annotated[str | None, typer.Option(help="Or all the animals of this herd book.")] = None,
    output: Output = None,
    top: Annotated[int | None, typer.Option(help="Keep only this many of the best.")] = None,
    better: Better = None,
    sex: Sex = None,
    herd: Herd = None,
    sire: Parent = None,
    dam: Parent = None,
    born_from: Birth = None,
    born_to: Birth = None,
    format: Format = None,
    missing: Missing = None,
    id_column: IdColumn = None,
    strict: Strict = False,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Put animals in order, best first: as a table on a terminal, and otherwise as CSV."""
    from app.contracts.rankings import ranking_brief, ranking_csv, ranking_decimals, ranking_xlsx

    check_output(output, (".csv", ".xlsx"), files)
    goal: Any = pairs(by.split(","), "BY") if "=" in by else by
    if sum(map(bool, [files, genotypes, herdbook])) != 1:
        raise typer.BadParameter("After the release, give either the lab's files or --genotypes or --herdbook.")
    with connected(url) as client:
        animals: dict[str, Any] = {"herdbook": herdbook} if herdbook else _animals(client, files, genotypes)
        with terminal.progress_bar() as bar:
            answer = client.rank(
                goal,
                top=top,
                better=better,
                sex=sex,
                herd=herd,
                sire=sire,
                dam=dam,
                born_from=born_from,
                born_to=born_to,
                format=format,
                missing=missing,
                id_column=id_column,
                progress=bar,
                **animals,
            )
        _deliver(
            answer,
            output,
            as_json,
            csv=lambda: ranking_csv(answer),
            xlsx=lambda: ranking_xlsx(answer),
            show=lambda: terminal.print_table(*ranking_brief(answer), ranking_decimals(answer)),
        )
    models = ", ".join(term["model"] for term in answer["releases"])
    say(f"Ranked {answer['animals']:,} with {models}. {answer['direction']}")
    _conclude(answer["warnings"], answer["ranking"], answer["rejected"], strict)


def _animals(client: "Client", files: list[Path] | None, genotypes: str | None) -> dict[str, Any]:
    if bool(files) == bool(genotypes):
        raise typer.BadParameter("After the release, give either the lab's files or --genotypes.")
    return {"genotypes": find(client, "genotypes", genotypes)["id"]} if genotypes else {"files": files}


def _deliver(
    answer: object,
    output: Path | None,
    as_json: bool,
    *,
    csv: Callable[[], bytes],
    xlsx: Callable[[], bytes],
    show: Callable[[], None],
) -> None:
    """The files are made here from the JSON answer, which alone has the warnings, by the server's own functions."""
    if output:
        output.write_bytes(xlsx() if output.suffix.lower() == ".xlsx" else csv())
    if as_json:
        terminal.print_json(answer)
    elif not output and sys.stdout.isatty():
        show()
    elif not output:
        typer.echo(csv(), nl=False)


def _conclude(warnings: list[str], scored: Sequence[Any], rejected: Sequence[Rejection], strict: bool) -> None:
    warn(warnings + flag_notes(scored))
    reasons = by_reason(rejected)
    for reason, ids in reasons[:MAX_REASONS]:
        others = f" and {len(ids) - 1:,} more" if len(ids) > 1 else ""
        say(f"Not scored: {ids[0]}{others}. {reason}")
    if len(reasons) > MAX_REASONS:
        say(f"In all, {len(rejected):,} were not scored. The CSV, xlsx and JSON have every reason.")
    if not scored or (strict and rejected):
        raise typer.Exit(NOT_SCORED)
