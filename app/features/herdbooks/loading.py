"""A herd book's ledger, from the server's memory if it is there, and otherwise from the files of its batches."""

from dataclasses import replace
from typing import Any

from sqlalchemy import select
from sqlalchemy.orm import Session

from app.contracts.errors import NotFoundError
from app.core.genotypes.fingerprints import Fingerprints
from app.core.phenotypes.table import Table
from app.features.datasets.pedigrees import pedigree_rows
from app.features.herdbooks.ledger import BatchSamples, Content, Ledger
from app.features.herdbooks.standard import Standard
from app.features.herdbooks.tables import SET_TABLES, Batch, HerdBook
from app.runtime.store.store import Store


def find_book(db: Session, name: str) -> HerdBook:
    book = db.get(HerdBook, name)
    if book is None:
        known = ", ".join(db.scalars(select(HerdBook.id).order_by(HerdBook.id).limit(20))) or "none yet"
        raise NotFoundError(f"There is no herd book {name[:80]!r}. The herd books are: {known}.")
    return book


def all_batches(db: Session, name: str) -> list[Batch]:
    """Oldest first, with the withdrawn ones."""
    return list(db.scalars(select(Batch).where(Batch.herdbook == name).order_by(Batch.number)))


def load_ledger(store: Store, name: str) -> Ledger:
    with store.read() as db:
        book = find_book(db, name)
    ledger: Ledger | None = store.memory.get(HerdBook, name)
    if ledger is not None and ledger.version == book.version:
        return ledger
    with store.memory.turn(HerdBook, name):
        with store.write() as db:  # No writer can come between the two tables.
            book = find_book(db, name)
            batches = all_batches(db, name)
        ledger = caught_up(store, store.memory.get(HerdBook, name), book, batches)
        store.memory.put(HerdBook, name, ledger)
        return ledger


def caught_up(store: Store, ledger: Ledger | None, book: HerdBook, batches: list[Batch]) -> Ledger:
    """Add to a ledger the batches that came after it. After a withdrawal or a new standard, begin again."""
    active = [batch for batch in batches if batch.withdrawn_at is None]
    held = [batch.id for batch in ledger.batches] if ledger else []
    if ledger is None or not held or held != [batch.id for batch in active[: len(held)]]:
        ledger = Ledger(book.version, book.record_key)
    last = ledger.batches[-1].number if ledger.batches else 0
    # A withdrawn batch may have brought the standard, and with it new fingerprints of all before it.
    states = {
        batch.id: store.read_file(batch) for batch in batches if batch.kind == "genotypes" and batch.number > last
    }
    standards = [state["standard"] for state in states.values() if state["standard"]]
    if standards and ledger.batches:
        return caught_up(store, None, book, batches)
    if standards:
        ledger = replace(ledger, standard=Standard.from_state(standards[-1]))
    prints = {id: Fingerprints(*pair) for state in states.values() for id, pair in state["prints"].items()}
    added = [(batch, _content(store, batch, states, prints)) for batch in active[len(ledger.batches) :]]
    return replace(ledger.extended(added), version=book.version, record_key=book.record_key)


def read_set(store: Store, batch: Batch) -> dict[str, Any]:
    return store.read_file(store.get(SET_TABLES[batch.kind], batch.set_id))


def _content(store: Store, batch: Batch, states: dict[str, Any], prints: dict[str, Fingerprints]) -> Content:
    if batch.kind == "genotypes":
        return BatchSamples(**states[batch.id]["samples"], prints=prints[batch.id])
    state = read_set(store, batch)
    return Table.from_state(state) if batch.kind == "phenotypes" else pedigree_rows(state)
