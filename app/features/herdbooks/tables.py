from datetime import datetime
from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from app.features.datasets.tables import GenotypeSet, PedigreeSet, PhenotypeSet
from app.runtime.store.tables import FileResource, Resource

SET_TABLES: dict[str, type[GenotypeSet | PhenotypeSet | PedigreeSet]] = {
    "genotypes": GenotypeSet,
    "phenotypes": PhenotypeSet,
    "pedigrees": PedigreeSet,
}


class HerdBook(Resource):
    """The ID is its name. `version` is new after every change, and `contents` has its counts and columns."""

    __tablename__ = "herdbooks"
    noun = "herd book"

    record_key: Mapped[list[str] | None]
    version: Mapped[str]
    contents: Mapped[dict[str, Any]]


class Batch(FileResource):
    """One data set in a herd book. `number` counts the book's batches, and the file has its samples' fingerprints."""

    __tablename__ = "batches"
    noun = "batch"
    prefix = "bat"
    to_let_go = "Withdraw the batch from its herd book"

    herdbook: Mapped[str] = mapped_column(index=True)
    number: Mapped[int]
    kind: Mapped[str]
    name: Mapped[str]
    set_id: Mapped[str]
    set_sha256: Mapped[str]
    withdrawn_at: Mapped[datetime | None]
    n_new: Mapped[int]
    n_changed: Mapped[int]
    n_unchanged: Mapped[int]
    n_doubtful: Mapped[int]
    warnings: Mapped[list[str]]
    findings: Mapped[dict[str, Any]] = mapped_column(deferred=True)
