"""`herdcast upload` and `herdcast feed-intake`."""

import textwrap
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli import terminal
from app.cli.herdbooks import describe_batch
from app.cli.options import (
    AsJson,
    Format,
    GenotypeFiles,
    IdColumn,
    Missing,
    Url,
    connected,
    find,
    pairs,
    repeated,
)
from app.cli.terminal import say, warn

if TYPE_CHECKING:
    from app.client import Client
    from app.contracts.datasets import PedigreeRead, PhenotypeSetRead
    from app.contracts.herdbooks import BatchKind

Sent = dict["BatchKind", tuple[list[Path], dict[str, Any]]]  # Each kind's files, if any, and its fields.

LABELS = {"genotypes": "genotypes", "phenotypes": "phenotypes", "pedigrees": "pedigree"}  # In the order printed.


def upload(
    files: GenotypeFiles = None,
    phenotypes: Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="A table of records.")] = None,
    pedigree: Annotated[Path | None, typer.Option(exists=True, dir_okay=False, help="Animals, sires and dams.")] = None,
    herdbook: Annotated[str | None, typer.Option(help="Add the files to this herd book, each as a batch.")] = None,
    name: Annotated[str | None, typer.Option(help="For all the sets.", show_default="the first file's stem")] = None,
    format: Format = None,
    missing: Missing = None,
    missing_record: Annotated[list[str] | None, repeated("As --missing, but for the records.", "CODE")] = None,
    genotype_id_column: IdColumn = None,
    columns: Annotated[str | None, typer.Option(help="For records with no header, such as FID,IID,gain.")] = None,
    id_column: Annotated[
        str | None, typer.Option(help="The records' column of animal IDs; with no records, the genotypes'.")
    ] = None,
    decimal: Annotated[str | None, typer.Option(help="The records' decimal mark, if it is unclear.")] = None,
    day_first: Annotated[bool | None, typer.Option("--day-first/--month-first", help="Of unclear dates.")] = None,
    sheet: Annotated[str | None, typer.Option(help="Which sheet of a workbook has the records.")] = None,
    pedigree_columns: Annotated[str | None, typer.Option(help="If it has no header, such as animal,dam,sire.")] = None,
    pedigree_id_column: Annotated[str | None, typer.Option(help="The pedigree's column of animal IDs.")] = None,
    pedigree_sheet: Annotated[str | None, typer.Option(help="Which sheet of a workbook has the pedigree.")] = None,
    missing_parent: Annotated[list[str] | None, repeated("A further code for an unknown parent.", "CODE")] = None,
    monoecious: Annotated[
        bool | None, typer.Option("--monoecious/--dioecious", help="Whether one individual may be both parents.")
    ] = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Store any of genotypes, records and a pedigree, in a herd book or under one name, and print their IDs."""
    first = files[0] if files else phenotypes or pedigree
    if first is None:
        raise typer.BadParameter("Give genotype files, --phenotypes or --pedigree.")
    if not files and (missing or format):
        raise typer.BadParameter("--missing and --format are for genotypes. Use --missing-record or --missing-parent.")
    if not phenotypes:
        _refuse_unused("--phenotypes", missing_record=missing_record, decimal=decimal)
    if files and not phenotypes:
        _refuse_unused("--phenotypes", columns=columns, sheet=sheet)
    if not pedigree:
        _refuse_unused(
            "--pedigree",
            pedigree_columns=pedigree_columns,
            pedigree_id_column=pedigree_id_column,
            pedigree_sheet=pedigree_sheet,
            missing_parent=missing_parent,
        )
    if not phenotypes:
        genotype_id_column = genotype_id_column or id_column
    fields: dict[str, Any] = {
        "columns": columns,
        "id_column": id_column,
        "decimal": decimal,
        "day_first": day_first,
        "sheet": sheet,
    }
    pedigree_fields: dict[str, Any] = {
        "columns": pedigree_columns,
        "id_column": pedigree_id_column,
        "sheet": pedigree_sheet,
    }
    if not files and not phenotypes:  # The plain options can only be meant for the pedigree.
        pedigree_fields = {option: value or fields[option] for option, value in pedigree_fields.items()}
    pedigree_fields |= {"missing": missing_parent, "day_first": day_first, "monoecious": monoecious}
    # Small files go first, so that their refusal need not wait; and samples are checked against the pedigree.
    sent: Sent = {
        "pedigrees": ([pedigree] if pedigree else [], pedigree_fields),
        "phenotypes": ([phenotypes] if phenotypes else [], fields | {"missing": missing_record}),
        "genotypes": (files or [], {"format": format, "missing": missing, "id_column": genotype_id_column}),
    }
    with connected(url) as client:
        if herdbook:
            stored = _append(client, herdbook, sent, name)
        else:
            stored = _store(client, sent, name or first.name.partition(".")[0] or first.name)
    answer = {label: stored[kind] for kind, label in LABELS.items() if kind in stored}
    terminal.print_answer(answer, as_json, "\n".join(item["id"] for item in answer.values()))


def _refuse_unused(absent: str, **options: object) -> None:
    """An option for a file that is not sent was meant for another, which would be misread without it."""
    for name, value in options.items():
        if value:
            option = "--" + name.replace("_", "-")
            raise typer.BadParameter(f"{option} is for {absent}, which is not given. --help lists each file's options.")


def _append(client: "Client", herdbook: str, sent: Sent, name: str | None) -> dict[str, Any]:
    client.herdbook(herdbook)  # A wrong name should not wait for a large file.
    batches: dict[str, Any] = {}
    for kind, (files, fields) in sent.items():
        if files:
            with terminal.progress_bar() as bar:
                batches[kind] = client.append(herdbook, kind, files, name=name, progress=bar, **fields)
            describe_batch(batches[kind])
    return batches


def _store(client: "Client", sent: Sent, name: str) -> dict[str, Any]:
    stored: dict[str, Any] = {}
    files, fields = sent["phenotypes"]
    if files:
        stored["phenotypes"] = client.upload_phenotypes(files[0], name=name, **fields)
        _describe_records(stored["phenotypes"])
    files, fields = sent["pedigrees"]
    if files:
        stored["pedigrees"] = client.upload_pedigree(files[0], name=name, **fields)
        _describe_pedigree(stored["pedigrees"])
    files, fields = sent["genotypes"]
    if files:
        with terminal.progress_bar() as bar:
            stored["genotypes"] = calls = client.upload_genotypes(files, name=name, progress=bar, **fields)
        say(f"Stored genotypes {name!r}: {calls['animals']:,} animals, {calls['markers']:,} markers.")
        warn(calls["warnings"])
    return stored


def feed_intake(
    records: Annotated[str, typer.Argument(help="The name or ID of uploaded weekly records.")],
    role: Annotated[list[str] | None, repeated("A column with another name, as intake=dmi.", "ROLE=COLUMN")] = None,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Turn weekly feed records into residual feed intake, and print the new set's ID."""
    roles = pairs(role, "--role")
    with connected(url) as client:
        stored = client.residual_feed_intake(find(client, "phenotypes", records)["id"], **roles)
    _describe_records(stored)
    terminal.print_answer(stored, as_json, stored["id"])


def _describe_records(stored: "PhenotypeSetRead") -> None:
    counts = f"{stored['records']:,} records of {stored['animals']:,} animals"
    columns = textwrap.shorten(", ".join(stored["columns"]), 200, placeholder=" and more")
    say(f"Stored phenotypes {stored['name']!r}: {counts}, with {columns}.")
    say(*(f"Left out {n:,} records: {reason}." for reason, n in (stored["left_out"] or {}).items() if n))
    warn(stored["warnings"])


def _describe_pedigree(stored: "PedigreeRead") -> None:
    counts = f"{stored['animals']:,} animals, {stored['founders']:,} of them with no known parent"
    say(f"Stored pedigree {stored['name']!r}: {counts}; mean inbreeding {stored['mean_inbreeding']:.1%}.")
    warn(stored["warnings"])
