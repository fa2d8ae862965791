"""`herdcast herdbook`, `withdraw`, `doubts` and `animal`."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.cli import terminal
from app.cli.options import AsJson, Url, connected, repeated
from app.cli.terminal import say, warn

if TYPE_CHECKING:
    from app.contracts.herdbooks import BatchRead, HerdBookRead

N_SHOWN = 10  # Of a batch's changes, and of its doubts.
NOUNS = {"genotypes": "samples", "phenotypes": "records", "pedigrees": "pedigree rows"}

Book = Annotated[str, typer.Argument(help="The herd book's name.")]


def herdbook(
    name: Annotated[str | None, typer.Argument(help="Without it, the herd books are listed.")] = None,
    create: Annotated[bool, typer.Option("--create", help="Make it, unless it exists.")] = False,
    record_key: Annotated[
        list[str] | None, repeated("With the animal, it identifies a record, so that a later one corrects it.")
    ] = None,
    one_record: Annotated[bool, typer.Option("--one-record", help="The animal alone identifies a record.")] = False,
    as_json: AsJson = False,
    url: Url = None,
) -> None:
    """Make a herd book, or show one with its batches. `upload --herdbook` adds to it."""
    if record_key and one_record:
        raise typer.BadParameter("Give --record-key or --one-record, not both.")
    key = [] if one_record else record_key or None
    if name is None and (create or key is not None):
        raise typer.BadParameter("Name the herd book.")
    with connected(url) as client:
        if name is None:
            books = list(client.items("herdbooks"))
            columns = ["name", "animals", "genotyped", "records", "batches"]
            return terminal.print_json(books) if as_json else terminal.print_table(books, columns)
        book = client.put_herdbook(name, record_key=key) if create else client.herdbook(name)
        if key is not None and not create:
            book = client.put_herdbook(name, record_key=key)
        batches = list(client.batches(name))
    if as_json:
        return terminal.print_json({**book, "batches": batches})
    _describe_book(book)
    if batches:
        columns = ["id", "created_at", "kind", "name", "new", "changed", "doubtful", "withdrawn_at"]
        terminal.print_table(batches, columns)


def withdraw(
    name: Book, batch: Annotated[str, typer.Argument(help="The batch's ID.")], as_json: AsJson = False, url: Url = None
) -> None:
    """Take a batch out of a herd book, as if it had never come."""
    with connected(url) as client:
        found = client.withdraw(name, batch)
        say(f"Withdrew {found['name']}. Models that saw it keep it until they are retrained.")
        _describe_book(client.herdbook(name))
    terminal.print_answer(found, as_json, found["id"])


def doubts(name: Book, as_json: AsJson = False, url: Url = None) -> None:
    """List a herd book's swaps and conflicts as they stand: as a table on a terminal, and otherwise as CSV."""
    from app.contracts.spreadsheets import to_csv

    with connected(url) as client:
        found: list[Any] = list(client.doubts(name))
    say(f"{len({item['animal_id'] for item in found}):,} animals have a doubt.")
    if as_json:
        terminal.print_json(found)
    elif sys.stdout.isatty():
        terminal.print_table(found, ["animal_id", "code", "text"])
    else:
        typer.echo(to_csv(found, ["animal_id", "code", "others", "text"]), nl=False)


def animal(
    name: Book, id: Annotated[str, typer.Argument(help="The animal's ID.")], as_json: AsJson = False, url: Url = None
) -> None:
    """Look up an animal: its family, records, samples and GEBVs."""
    with connected(url) as client:
        found = client.animal(name, id)
    if as_json:
        return terminal.print_json(found)
    family = {"animal_id": id, **found["pedigree"], "progeny": found["pedigree"]["n_progeny"]}
    terminal.print_table(
        [family], ["animal_id", "sire", "dam", "sire_of_dam", "sex", "born", "breed", "herd", "progeny"]
    )
    records = [{name: _as_text(value) for name, value in row["values"].items()} for row in found["records"]]
    gebvs = [{"release": release, **values} for release, values in found["gebvs"].items()]
    tables: dict[str, tuple[list[Any], list[str]]] = {
        "Records": (records, list(records[0]) if records else []),
        "Samples": (found["samples"], ["name", "added_at", "markers", "call_rate", "sex", "status"]),
        "GEBVs": (gebvs, ["release", "gebv", "reliability", "source", "flags", "reason"]),
    }
    for title, (rows, columns) in tables.items():
        if rows:
            typer.echo(f"\n{title}")
            terminal.print_table(rows, columns)
    warn(item["text"] for item in found["doubts"])


def describe_batch(batch: "BatchRead") -> None:
    counts = f"{batch['new']:,} new, {batch['changed']:,} changed, {batch['unchanged']:,} unchanged"
    if not batch["repeat"]:
        say(f"Added {batch['name']} to {batch['herdbook']}. Its {NOUNS[batch['kind']]}: {counts}.")
    warn(batch["warnings"])
    say(*(f"Changed: {item['text']}" for item in batch["changes"][:N_SHOWN]))
    shown = batch["doubts"][:N_SHOWN]
    doubted = {item["animal_id"] for item in shown}
    found = [item for item in batch["parents_found"] if item["animal_id"] in doubted]
    say(*(f"Doubt: {item['text']}" for item in sorted(shown + found, key=lambda item: item["animal_id"])))
    if len(batch["doubts"]) > N_SHOWN or len(batch["changes"]) > N_SHOWN:
        say(f"In all, {batch['doubtful']:,} animals have a doubt. --json lists more changes and doubts.")
    if n_others := len({item["animal_id"] for item in batch["parents_found"]} - doubted):
        say(f"A genotyped animal fits as a parent of {n_others:,} others; --json lists them.")


def _describe_book(book: "HerdBookRead") -> None:
    counts = f"{book['animals']:,} animals, {book['genotyped']:,} of them genotyped, and {book['records']:,} records"
    say(f"{book['name']} has {counts}.")
    if book["record_key"] is not None:
        say(f"A record is identified by {' and '.join(['its animal', *book['record_key']])}.")


def _as_text(value: object) -> str:
    """A record is shown as it was written, where a table's numbers are rounded."""
    return "" if value is None else str(value)
