"""Storing and loading data sets."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
from sqlalchemy.orm import Session

from app.contracts.errors import NotFoundError
from app.contracts.roles import Role
from app.core.errors import InputError
from app.core.feed.intake import Roles, residual_feed_intake
from app.core.genotypes.sets import Genotypes
from app.core.phenotypes.table import Table
from app.features.datasets.schemas import CallsForm, GenotypesForm, PhenotypesForm
from app.features.datasets.tables import GenotypeSet, PhenotypeSet
from app.formats.genotypes import GenotypeFile, read_genotypes
from app.formats.tables.phenotypes import read_phenotypes
from app.runtime.http.uploads import Upload
from app.runtime.store import rows
from app.runtime.store.states import write_state
from app.runtime.store.store import Store
from app.runtime.store.tables import Filed, Resource

R = TypeVar("R", bound=Resource)

# The slow part of storing a set gives what tells it from any other, and the short step that commits it.
Prepared = tuple[object, Callable[[Session], Filed]]


def read_calls(store: Store, upload: Upload, form: CallsForm) -> GenotypeFile:
    return read_genotypes(upload.files, limits=store.settings.limits, **form.model_dump(exclude={"name"}))


def prepare_genotypes(store: Store, upload: Upload, *, role: Role) -> Prepared:
    form = upload.form(GenotypesForm)
    read = read_calls(store, upload, form)
    row = GenotypeSet.new(
        name=form.name or upload.files[0][0],
        format=read.format,
        trusted=role.includes(Role.TRAIN),
        animals=len(read.genotypes.animals),
        markers=len(read.genotypes.markers),
        warnings=list(read.warnings),
    )
    return _prepare(store, row, read.genotypes.to_state(), upload.directory)


def prepare_phenotypes(store: Store, upload: Upload) -> Prepared:
    form = upload.form(PhenotypesForm)
    if len(upload.files) > 1:
        raise InputError(f"{len(upload.files)} files were sent. Upload one phenotype table at a time.")
    name, path = upload.files[0]
    read = read_phenotypes(name, path, limits=store.settings.limits, **form.model_dump(exclude={"name"}))
    row = _phenotype_set(read.table, name=form.name or name, warnings=list(read.warnings))
    return _prepare(store, row, read.table.to_state(), upload.directory)


def prepare_feed_intake(store: Store, id: str, roles: Roles, scratch: Path) -> Prepared:
    weekly = store.get(PhenotypeSet, id)
    found = residual_feed_intake(load_phenotypes(store, weekly), roles)
    name = f"Residual feed intake from {weekly.name}"
    row = _phenotype_set(found.table, name=name, warnings=list(found.warnings), left_out=found.left_out)
    return _prepare(store, row, found.table.to_state(), scratch)


def calls_bytes(row: GenotypeSet) -> int:
    """Roughly the memory that the set's calls take: two bits each, in rows of 512 or more."""
    return row.animals * max(row.markers, 512) // 4


def load_genotypes(store: Store, row: GenotypeSet) -> Genotypes:
    return store.load(row, Genotypes.from_state)


def load_phenotypes(store: Store, row: PhenotypeSet) -> Table:
    return store.load(row, Table.from_state)


def named_in_request(db: Session, table: type[R], id: str) -> R:
    """A wrong ID in a body is a fault of the request (422); only one in the address is a 404."""
    try:
        return rows.get(db, table, id)
    except NotFoundError as error:
        raise InputError(str(error)) from None


def _phenotype_set(table: Table, **values: Any) -> PhenotypeSet:
    counts = {"animals": len(np.unique(table.animals)), "records": len(table.animals)}
    return PhenotypeSet.new(columns=list(table.columns), **counts, **values)


def _prepare(store: Store, row: GenotypeSet | PhenotypeSet, state: dict[str, Any], scratch: Path) -> Prepared:
    draft = write_state(state, scratch / "state")

    def commit(db: Session) -> Filed:
        store.files.publish(db, draft, row)
        db.add(row)
        return row

    return [row.name, draft.sha256], commit
