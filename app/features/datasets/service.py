"""Storing and loading data sets. `files` are pairs of the user's name for a file and where it lies."""

from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from sqlalchemy.orm import Session

from app.contracts.datasets import DataSetRead, GenotypeSetRead, PhenotypeSetRead
from app.contracts.roles import Role
from app.core.errors import InputError
from app.core.feed.intake import Roles, residual_feed_intake
from app.core.genotypes.sets import Genotypes
from app.core.phenotypes.table import Table
from app.features.datasets.schemas import CallsForm, GenotypesForm, PhenotypesForm
from app.features.datasets.tables import GenotypeSet, PedigreeSet, PhenotypeSet
from app.formats.genotypes import GenotypeFile, read_genotypes
from app.formats.tables.phenotypes import read_phenotypes
from app.runtime.store.replies import Idempotency, write_once
from app.runtime.store.states import write_state
from app.runtime.store.store import Store

A = TypeVar("A", bound=DataSetRead)

NamedFiles = list[tuple[str, Path]]


class NewSet(NamedTuple):
    """A data set that has been read, and what its file is to hold."""

    row: GenotypeSet | PhenotypeSet | PedigreeSet
    state: dict[str, Any]


def add_genotypes(
    store: Store, files: NamedFiles, form: GenotypesForm, *, role: Role, idempotency: Idempotency | None = None
) -> GenotypeSetRead:
    return add_set(store, new_genotypes(store, files, form, role=role), GenotypeSetRead, idempotency)


def new_genotypes(store: Store, files: NamedFiles, form: GenotypesForm, *, role: Role) -> NewSet:
    """`role` is that of whoever sent the files."""
    read = read_calls(store, files, form)
    row = GenotypeSet.new(
        name=form.name or files[0][0],
        format=read.format,
        trusted=role.includes(Role.TRAIN),
        animals=len(read.genotypes.animals),
        markers=len(read.genotypes.markers),
        warnings=list(read.warnings),
    )
    return NewSet(row, read.genotypes.to_state())


def add_phenotypes(
    store: Store, files: NamedFiles, form: PhenotypesForm, *, idempotency: Idempotency | None = None
) -> PhenotypeSetRead:
    return add_set(store, new_phenotypes(store, files, form), PhenotypeSetRead, idempotency)


def new_phenotypes(store: Store, files: NamedFiles, form: PhenotypesForm) -> NewSet:
    name, path = only_file(files, "phenotype table")
    read = read_phenotypes(name, path, limits=store.settings.limits, **form.model_dump(exclude={"name"}))
    row = _phenotype_set(read.table, name=form.name or name, warnings=list(read.warnings))
    return NewSet(row, read.table.to_state())


def derive_feed_intake(
    store: Store, id: str, roles: Roles, *, idempotency: Idempotency | None = None
) -> PhenotypeSetRead:
    weekly = store.get(PhenotypeSet, id)
    found = residual_feed_intake(load_phenotypes(store, weekly), roles)
    name = f"Residual feed intake from {weekly.name}"
    row = _phenotype_set(found.table, name=name, warnings=list(found.warnings), left_out=found.left_out)
    return add_set(store, NewSet(row, found.table.to_state()), PhenotypeSetRead, idempotency)


def only_file(files: NamedFiles, noun: str) -> tuple[str, Path]:
    if len(files) > 1:
        raise InputError(f"{len(files)} files were sent. Upload one {noun} at a time.")
    return files[0]


def read_calls(store: Store, files: NamedFiles, form: CallsForm) -> GenotypeFile:
    options = form.model_dump(include=set(CallsForm.model_fields))
    return read_genotypes(files, limits=store.settings.limits, **options)


def calls_bytes(row: GenotypeSet) -> int:
    """Roughly the memory that the set's calls take: two bits each, in rows of 512 or more."""
    return row.animals * max(row.markers, 512) // 4


def load_genotypes(store: Store, row: GenotypeSet) -> Genotypes:
    return store.load(row, Genotypes.from_state)


def load_phenotypes(store: Store, row: PhenotypeSet) -> Table:
    return store.load(row, Table.from_state)


def _phenotype_set(table: Table, **values: Any) -> PhenotypeSet:
    counts = {"animals": len(np.unique(table.animals)), "records": len(table.animals)}
    return PhenotypeSet.new(columns=list(table.columns), **counts, **values)


def add_set(store: Store, new: NewSet, answer: type[A], idempotency: Idempotency | None) -> A:
    """Writing the file is slow, so it comes before the transaction that names it and adds the row."""
    row, state = new
    with store.files.scratch() as scratch:
        draft = write_state(state, scratch / "state")

        def publish(db: Session) -> A:
            store.files.publish(db, draft, row)
            db.add(row)
            return row.as_answer(answer)

        return write_once(store, idempotency, [row.name, draft.sha256], publish)
