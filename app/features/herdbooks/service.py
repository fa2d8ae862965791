"""Making herd books, adding batches to them, and withdrawing batches."""

import secrets
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypeVar, cast

from sqlalchemy import event, func, select
from sqlalchemy.orm import Session, undefer

from app.contracts.answers import timestamp
from app.contracts.errors import BusyError, NotFoundError
from app.contracts.herdbooks import BatchKind, BatchRead, BatchSummary, HerdBookRead
from app.contracts.roles import Role
from app.core.errors import InputError
from app.core.genotypes.sets import Genotypes
from app.core.phenotypes.batches import check_key, merge_records
from app.core.phenotypes.table import Table
from app.features.datasets.pedigrees import new_pedigree, pedigree_rows
from app.features.datasets.schemas import NAME, NAME_RULE
from app.features.datasets.service import NamedFiles, NewSet, new_genotypes, new_phenotypes
from app.features.herdbooks.arrival import Arrival
from app.features.herdbooks.genotype_batches import add_genotypes
from app.features.herdbooks.ledger import Ledger
from app.features.herdbooks.loading import all_batches, caught_up, find_book, load_ledger, read_set
from app.features.herdbooks.pedigree_batches import add_pedigree
from app.features.herdbooks.record_batches import add_records
from app.features.herdbooks.tables import SET_TABLES, Batch, HerdBook
from app.runtime.store import rows
from app.runtime.store.replies import Idempotency, write_once
from app.runtime.store.states import Draft, write_state
from app.runtime.store.store import Store
from app.runtime.store.tables import now

T = TypeVar("T")

MAX_TRIES = 10


class _OvertakenError(Exception):
    """Another server changed the herd book while a change was being prepared."""


def put_herdbook(store: Store, name: str, record_key: list[str] | None = None) -> HerdBookRead:
    """Make a herd book, or give one another `record_key`."""
    if not NAME.fullmatch(name):
        raise InputError(f"{name[:80]!r} cannot name a herd book. {NAME_RULE}.")
    with store.write() as db:
        book = db.get(HerdBook, name)
        if book is None:
            contents = _contents(Ledger("", None), n_records=0)
            book = HerdBook(id=name, created_at=now(), record_key=record_key, version=_new_version(), contents=contents)
            db.add(book)
    if record_key is None or record_key == book.record_key:
        return describe_herdbook(book)

    def rekey(ledger: Ledger) -> HerdBookRead:
        for place, table in ledger.tables.items():
            check_key(table, record_key, ledger.batches[place].name)
        after = replace(ledger, record_key=record_key)
        n_records = _count_records(after)
        with store.write() as db:
            return describe_herdbook(_advance(store, db, name, ledger, after, n_records))

    return _change(store, name, rekey)


def list_herdbooks(store: Store) -> list[HerdBookRead]:
    with store.read() as db:
        return [describe_herdbook(book) for book in db.scalars(select(HerdBook).order_by(HerdBook.id))]


def read_herdbook(store: Store, name: str) -> HerdBookRead:
    with store.read() as db:
        return describe_herdbook(find_book(db, name))


def describe_herdbook(book: HerdBook) -> HerdBookRead:
    about = {"id": book.id, "name": book.id, "created_at": timestamp(book.created_at), "record_key": book.record_key}
    return cast(HerdBookRead, about | book.contents)


def delete_herdbook(store: Store, name: str) -> None:
    """Its data sets stay."""
    with store.write() as db:
        db.delete(find_book(db, name))
        for batch in all_batches(db, name):
            rows.delete(db, batch, store.tables)
            store.files.withdraw(db, batch)
    store.memory.put(HerdBook, name, None)


def list_batches(store: Store, name: str) -> list[BatchSummary]:
    """Newest first, with the withdrawn ones."""
    with store.read() as db:
        find_book(db, name)
        return [summarise_batch(batch) for batch in reversed(all_batches(db, name))]


def summarise_batch(batch: Batch) -> BatchSummary:
    return {
        "id": batch.id,
        "created_at": timestamp(batch.created_at),
        "herdbook": batch.herdbook,
        "kind": cast(BatchKind, batch.kind),
        "name": batch.name,
        "set_id": batch.set_id,
        "withdrawn_at": timestamp(batch.withdrawn_at) if batch.withdrawn_at else None,
        "new": batch.n_new,
        "changed": batch.n_changed,
        "unchanged": batch.n_unchanged,
        "doubtful": batch.n_doubtful,
        "warnings": batch.warnings,
    }


def read_batch(store: Store, name: str, id: str) -> BatchRead:
    with store.read() as db:
        return _describe_batch(_find_batch(db, name, id))


def records_of(store: Store, name: str) -> Table:
    """The herd book's records, with the corrections made."""
    ledger = load_ledger(store, name)
    if not ledger.tables:
        return Table.from_columns([], {})
    return merge_records(list(ledger.tables.values()), ledger.record_key).table


def add_files(
    store: Store, name: str, kind: BatchKind, files: NamedFiles, form: Any, *, idempotency: Idempotency | None = None
) -> BatchRead:
    """`form` is that of the plain upload. The set and the batch are stored together or not at all."""
    read_herdbook(store, name)  # A refusal should not wait for a large file.
    if kind == "genotypes":
        new = new_genotypes(store, files, form, role=Role.TRAIN)
    elif kind == "phenotypes":
        new = new_phenotypes(store, files, form)
    else:
        new = new_pedigree(store, files, form)
    with store.files.scratch() as scratch:
        draft = write_state(new.state, scratch / "set")
        return _change(store, name, lambda ledger: _append(store, name, kind, ledger, new, draft, idempotency))


def add_stored(
    store: Store, name: str, kind: BatchKind, set_id: str, *, idempotency: Idempotency | None = None
) -> BatchRead:
    with store.read() as db:
        find_book(db, name)
        row = rows.named_in_request(db, SET_TABLES[kind], set_id)
    stored = NewSet(row, store.read_file(row))
    return _change(store, name, lambda ledger: _append(store, name, kind, ledger, stored, None, idempotency))


def withdraw_batch(store: Store, name: str, id: str) -> BatchRead:
    """The herd book becomes what it would be had the batch never come. Models that saw it are untouched."""

    def withdraw(ledger: Ledger) -> BatchRead:
        with store.read() as db:
            found = _describe_batch(_find_batch(db, name, id))
            book = find_book(db, name)
            batches = all_batches(db, name)
        if found["withdrawn_at"]:
            return found
        leaving = next(batch for batch in batches if batch.id == id)
        leaving.withdrawn_at = now()  # Only in memory, to work out the next ledger.
        after = caught_up(store, None, book, batches)
        n_records = _count_records(after)
        with store.write() as db:
            _advance(store, db, name, ledger, after, n_records)
            batch = _find_batch(db, name, id)
            batch.withdrawn_at = now()
            rows.set_dependencies(db, batch, [])
            return _describe_batch(batch)

    return _change(store, name, withdraw)


def _change(store: Store, name: str, change: Callable[[Ledger], T]) -> T:
    """A change is prepared outside any transaction, and again if the herd book has moved on meanwhile."""
    with store.memory.turn(Batch, name):
        for _ in range(MAX_TRIES):
            try:
                return change(load_ledger(store, name))
            except _OvertakenError:
                continue
    raise BusyError(f"Others keep changing the herd book {name!r}. Send the request again shortly.")


def _append(
    store: Store,
    name: str,
    kind: BatchKind,
    ledger: Ledger,
    new: NewSet,
    draft: Draft | None,
    idempotency: Idempotency | None,
) -> BatchRead:
    """`draft` is the file of a set that is not stored yet."""
    sha256 = draft.sha256 if draft else new.row.sha256
    content = [new.row.name, sha256]
    if earlier := [batch.id for batch in ledger.batches if (batch.kind, batch.set_sha256) == (kind, sha256)]:
        return write_once(store, idempotency, content, lambda db: _repeat(_find_batch(db, name, earlier[0])))

    batch = Batch.new(herdbook=name, kind=kind, name=new.row.name, set_id=new.row.id, set_sha256=sha256)
    arrival = _arrival(store, ledger, batch, new.state)
    batch.n_new = arrival.new
    batch.n_changed = arrival.changed
    batch.n_unchanged = arrival.unchanged
    batch.n_doubtful = len({item["animal_id"] for item in arrival.doubts})
    batch.warnings = new.row.warnings + arrival.warnings
    batch.findings = arrival.findings
    with store.files.scratch() as scratch:
        own_draft = write_state(arrival.state, scratch / "batch")

        def publish(db: Session) -> BatchRead:
            n_records = find_book(db, name).contents["records"] + (arrival.new if kind == "phenotypes" else 0)
            _advance(store, db, name, ledger, arrival.ledger, n_records)
            if draft:
                store.files.publish(db, draft, new.row)
                db.add(new.row)
            else:
                rows.named_in_request(db, SET_TABLES[kind], new.row.id)  # It may have been deleted meanwhile.
            batch.number = 1 + (db.scalar(select(func.max(Batch.number)).where(Batch.herdbook == name)) or 0)
            store.files.publish(db, own_draft, batch)
            db.add(batch)
            rows.set_dependencies(db, batch, [new.row.id])
            return _describe_batch(batch)

        return write_once(store, idempotency, content, publish)


def _arrival(store: Store, ledger: Ledger, batch: Batch, state: dict[str, Any]) -> Arrival:
    def load(earlier: Batch) -> Genotypes:
        return Genotypes.from_state(read_set(store, earlier))

    if batch.kind == "genotypes":
        return add_genotypes(ledger, batch, Genotypes.from_state(state), load)
    if batch.kind == "phenotypes":
        return add_records(ledger, batch, Table.from_state(state))
    return add_pedigree(ledger, batch, pedigree_rows(state), monoecious=state["monoecious"])


def _advance(store: Store, db: Session, name: str, before: Ledger, after: Ledger, n_records: int) -> HerdBook:
    """Move the herd book from one ledger to the next, which the server remembers once that is committed."""
    book = find_book(db, name)
    if book.version != before.version:
        raise _OvertakenError
    book.version = _new_version()
    book.record_key = after.record_key
    book.contents = _contents(after, n_records=n_records)
    current = replace(after, version=book.version)
    event.listen(db, "after_commit", lambda _: store.memory.put(HerdBook, name, current))
    return book


def _contents(ledger: Ledger, *, n_records: int) -> dict[str, Any]:
    return {
        "batches": len(ledger.batches),
        "animals": len(ledger.register),
        "genotyped": int((ledger.known.standing >= 0).sum()),
        "in_pedigree": int(ledger.register.has_row.sum()),
        "records": n_records,
        "columns": ledger.columns,
    }


def _count_records(ledger: Ledger) -> int:
    return len(merge_records(list(ledger.tables.values()), ledger.record_key).sources) if ledger.tables else 0


def _new_version() -> str:
    return secrets.token_hex(8)


def _find_batch(db: Session, name: str, id: str) -> Batch:
    find_book(db, name)
    batch = db.get(Batch, id, options=[undefer(Batch.findings)])
    if batch is None or batch.herdbook != name:
        raise NotFoundError(f"The herd book {name!r} has no batch {id[:80]!r}. Check its list of batches.")
    return batch


def _describe_batch(batch: Batch) -> BatchRead:
    return cast(BatchRead, {**summarise_batch(batch), "repeat": False, **batch.findings})


def _repeat(batch: Batch) -> BatchRead:
    counts = {"new": 0, "changed": 0, "unchanged": batch.n_new + batch.n_changed + batch.n_unchanged}
    warning = f"The herd book has had this file since {batch.created_at:%Y-%m-%d}, as {batch.name}. It counts once."
    return cast(BatchRead, {**_describe_batch(batch), **counts, "repeat": True, "changes": [], "warnings": [warning]})
