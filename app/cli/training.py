"""`herdcast upload`, `feed-intake` and `train`."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli import terminal
from app.cli.options import (
    AsJson,
    Better,
    Force,
    Format,
    GenotypeFiles,
    IdColumn,
    Missing,
    Url,
    connected,
    find,
    find_for_training,
    json_pairs,
    pairs,
)
from app.cli.terminal import say, warn

if TYPE_CHECKING:
    from app.contracts.datasets import PhenotypeSetRead
    from app.contracts.models import ModelRead


def _repeated(help: str, metavar: str = "COLUMN") -> Any:
    return typer.Option(metavar=metavar, help=f"{help} Repeat for more.")


def upload(
    files: GenotypeFiles = None,
    phenotypes: Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="A table of records.")] = None,
    name: Annotated[str | None, typer.Option(help="For both sets.", show_default="the first file's stem")] = None,
    format: Format = None,
    missing: Missing = None,
    missing_record: Annotated[list[str] | None, _repeated("As --missing, but for the records.", "CODE")] = None,
    genotype_id_column: IdColumn = None,
    columns: Annotated[str | None, typer.Option(help="For records with no header, such as FID,IID,gain.")] = None,
    id_column: Annotated[
        str | None, typer.Option(help="The records' column of animal IDs; with no records, the genotypes'.")
    ] = None,
    decimal: Annotated[str | None, typer.Option(help="The records' decimal mark, if it is unclear.")] = None,
    day_first: Annotated[bool | None, typer.Option("--day-first/--month-first", help="Of unclear dates.")] = None,
    sheet: Annotated[str | None, typer.Option(help="Which sheet of a workbook has the records.")] = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Store genotypes, records or both under one name, and print their IDs."""
    first = files[0] if files else phenotypes
    if first is None:
        raise typer.BadParameter("Give genotype files, or --phenotypes, or both.")
    name = name or first.name.partition(".")[0] or first.name
    answer: dict[str, Any] = {}
    if not files and (missing or format):
        raise typer.BadParameter("--missing and --format are for genotypes. For records, use --missing-record.")
    if not phenotypes:
        genotype_id_column = genotype_id_column or id_column
    fields: dict[str, Any] = {
        "columns": columns,
        "id_column": id_column,
        "decimal": decimal,
        "day_first": day_first,
        "sheet": sheet,
    }
    with connected(url) as client:
        if phenotypes:  # First, since a refusal of the small file should not wait for the large one.
            answer["phenotypes"] = client.upload_phenotypes(phenotypes, name=name, missing=missing_record, **fields)
            _describe_records(answer["phenotypes"])
        if files:
            with terminal.progress_bar() as bar:
                stored = client.upload_genotypes(
                    files, name=name, format=format, missing=missing, id_column=genotype_id_column, progress=bar
                )
            say(f"Stored genotypes {name!r}: {stored['animals']:,} animals, {stored['markers']:,} markers.")
            warn(stored["warnings"])
            answer = {"genotypes": stored} | answer
    terminal.print_answer(answer, as_json, "\n".join(stored["id"] for stored in answer.values()))


def feed_intake(
    records: Annotated[str, typer.Argument(help="The name or ID of uploaded weekly records.")],
    role: Annotated[list[str] | None, _repeated("A column with another name, as intake=dmi.", "ROLE=COLUMN")] = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Turn weekly feed records into residual feed intake, and print the new set's ID."""
    roles = pairs(role, "--role")
    with connected(url) as client:
        stored = client.residual_feed_intake(find(client, "phenotypes", records)["id"], **roles)
    _describe_records(stored)
    terminal.print_answer(stored, as_json, stored["id"])


def train(
    genotypes: Annotated[list[str], typer.Argument(help="Genotype sets, by ID or by name (the newest of that name).")],
    trait: Annotated[str, typer.Option(metavar="COLUMN", help="What to predict.")],
    phenotypes: Annotated[str | None, typer.Option(help="By ID or name.", show_default="the genotypes' name")] = None,
    better: Better = None,
    method: Annotated[str | None, typer.Option(help="Such as gblup or self_training.", show_default="auto")] = None,
    release: Annotated[str | None, typer.Option(help="Point this release at the model when it is done.")] = None,
    force: Force = False,
    fixed: Annotated[list[str] | None, _repeated("Classes, such as sex.")] = None,
    covariate: Annotated[list[str] | None, _repeated("Numbers, such as age.")] = None,
    random: Annotated[list[str] | None, _repeated("Many small classes, such as pen.")] = None,
    helper_trait: Annotated[list[str] | None, _repeated("A correlated trait.")] = None,
    weight: Annotated[str | None, typer.Option(metavar="COLUMN", help="Effective record counts.")] = None,
    option: Annotated[list[str] | None, _repeated("A setting of the method, as base=gblup.", "NAME=VALUE")] = None,
    validation: Annotated[list[str] | None, _repeated("As folds=10 or scheme=none.", "NAME=VALUE")] = None,
    qc: Annotated[list[str] | None, _repeated("A limit of quality control, as min_maf=0.05.", "NAME=VALUE")] = None,
    seed: int | None = None,
    name: Annotated[str | None, typer.Option(help="A label of your own.")] = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Train and validate a model, and print its ID. Ctrl-C cancels the job."""
    fields = {"trait": trait, "better": better, "method": method, "weight": weight, "seed": seed, "name": name}
    effects = {"fixed": fixed, "covariates": covariate, "random": random, "helper_traits": helper_trait}
    groups = {"options": json_pairs(option, "--option"), "qc": json_pairs(qc, "--qc")}
    groups["validation"] = pairs(validation, "--validation")
    with connected(url) as client:
        sets = [find_for_training(client, given) for given in genotypes]
        if not phenotypes and not sets[0]["trusted"]:  # Or whoever named that set would choose the records.
            raise typer.BadParameter(f"Give --phenotypes, since a predict key may have named {sets[0]['id']}.")
        records = find(client, "phenotypes", phenotypes or sets[0]["name"])
        data = {"genotypes": [found["id"] for found in sets], "phenotypes": records["id"]}
        accepted = client.start("models", **data, **fields, **effects, **groups)
        used = ", ".join(f"{found['id']} of {found['created_at'][:10]}" for found in (*sets, records))
        say(f"Training {accepted['id']} on {used}.")
        try:
            with terminal.progress_bar() as bar:
                client.wait(accepted["job_id"], bar)
        except KeyboardInterrupt:
            say(f"The job {accepted['job_id']} is {client.cancel(accepted['job_id'])['status']}.")
            raise
        model = client.model(accepted["id"])
        describe_model(model, client.url)
        terminal.print_answer(model, as_json, model["id"])
        if release:
            released = client.release(release, model["id"], force=force)
            warn(warning for warning in released["warnings"] if warning not in model["warnings"])
            say(f"Released as {release}.")


def describe_model(model: "ModelRead", url: str) -> None:
    from app.contracts.summaries import RIVAL_NAMES, ModelSummary

    summary = ModelSummary.model_validate(model)
    accuracy = "not validated"
    if summary.validation:
        judged = summary.validation.judged
        low, high = judged.interval
        where = " within populations" if summary.validation.within_populations else ""
        accuracy = f"r = {judged.correlation:.3f}{where} (95% interval {low:.3f} to {high:.3f})"
    for key, rival in summary.rivals.items():
        accuracy += f", {RIVAL_NAMES[key]} {rival.correlation:.3f}"
    say(f"{summary.trait} by {summary.method}: {accuracy}; heritability {summary.heritability:.2f}.")
    warn(model["warnings"])
    say(f"Report: {url}/v1/models/{model['id']}/report")


def _describe_records(stored: "PhenotypeSetRead") -> None:
    counts = f"{stored['records']:,} records of {stored['animals']:,} animals"
    columns = textwrap.shorten(", ".join(stored["columns"]), 200, placeholder=" and more")
    say(f"Stored phenotypes {stored['name']!r}: {counts}, with {columns}.")
    say(*(f"Left out {n:,} records: {reason}." for reason, n in (stored["left_out"] or {}).items() if n))
    warn(stored["warnings"])
