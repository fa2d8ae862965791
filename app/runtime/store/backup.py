"""Backups. One is itself a data directory on SQLite, whichever database it came from."""

import contextlib
import shutil
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sqlalchemy import URL, Table, delete, insert, select, text
from sqlalchemy.exc import DatabaseError
from sqlalchemy.orm import Session

from app.contracts.errors import StorageError
from app.runtime.store import upgrade
from app.runtime.store.database import SQLITE_FILE, Database
from app.runtime.store.files import Files, sync
from app.runtime.store.states import hash_file
from app.runtime.store.store import Store
from app.runtime.store.tables import Base, FileResource, Identity, Process

Rows = dict[Table, list[dict[str, Any]]]


def back_up(store: Store, target: Path) -> int:
    """Copy the store as it stood at one moment, while it is in use. Return the number of files."""
    if target.exists():
        raise StorageError(f"{target} exists already. Name a new directory for the backup.")
    store.files.check_exists()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(prefix=f"{target.name}.partial-", dir=target.parent) as name:
        settings = store.settings.model_copy(update={"data_dir": Path(name) / "data", "database_url": None})
        copy = Store(settings, store.tables)
        try:
            copy.open()
            n_files = _copy(store, store.files, copy)
        finally:
            copy.close()
        copy.files.root.rename(target)
    sync(target.parent)
    return n_files


def restore(source: Path, store: Store) -> int:
    """Fill an empty store, on either database, from a backup, which is only read. Return the number of files.

    Until it has succeeded, no service will start on the directory: an empty one would have no keys.
    """
    if not (source / SQLITE_FILE).is_file():
        raise StorageError(f"{source} is not a herdcast backup: it has no {SQLITE_FILE}.")
    files = store.files
    store.make_directory()
    with store.write() as db:
        _prepare_empty(db, store)
        anothers = files.read_identity() not in (None, db.scalar(select(Identity.id)))
        if (files.stored() or anothers) and not files.restoring.exists():
            raise _in_use(store)
        files.restoring.touch()
        sync(files.root)
        db.rollback()
    with _database_of(source) as database:
        n_files = _copy(database, Files(source, store.tables, process_id=store.process_id, max_cached_bytes=1), store)
    files.restoring.unlink()
    sync(files.root)
    return n_files


@contextlib.contextmanager
def _database_of(backup: Path) -> Iterator[Database]:
    """A copy of the backup's database, at this version's schema."""
    with tempfile.TemporaryDirectory() as name:
        for path in backup.glob(f"{SQLITE_FILE}*"):
            shutil.copyfile(path, Path(name) / path.name)
        database = Database(URL.create("sqlite", database=str(Path(name) / SQLITE_FILE)))
        try:
            try:
                with database.write() as db:
                    upgrade.migrate(db)
                    is_whole = db.scalar(text("PRAGMA quick_check")) == "ok" and db.scalar(select(Identity))
            except DatabaseError as error:
                raise StorageError(f"{backup / SQLITE_FILE} cannot be read: {error.orig}.") from None
            if not is_whole:
                raise StorageError(f"{backup / SQLITE_FILE} is empty or damaged. Restore another backup.")
            yield database
        finally:
            database.engine.dispose()


def _prepare_empty(db: Session, store: Store) -> None:
    upgrade.migrate(db)
    if db.scalar(select(Process)) or any(found for table, found in _read(db).items() if table.name != "identity"):
        raise _in_use(store)


def _in_use(store: Store) -> StorageError:
    return StorageError(
        f"The data directory {store.files.root} or its database is in use. Restore into a new directory and "
        "an empty database, with the service stopped."
    )


def _copy(database: Database, files: Files, target: Store) -> int:
    """Copy the files, then all the rows in one transaction. If a file cannot be copied, none stays."""
    written: set[Path] = set()
    wanted: set[Path] = set()
    try:
        rows, with_files = _copy_files(database, files, target.files, written)
        wanted = {target.files.path(row) for row in with_files}
    finally:
        for path in written - wanted:
            path.unlink(missing_ok=True)
    with target.write() as db:
        _prepare_empty(db, target)
        db.execute(delete(Identity))
        for table, found in rows.items():
            if found:
                db.execute(insert(table), found)
        target.files.write_identity(db.scalars(select(Identity.id)).one())
    return len(with_files)


def _copy_files(
    database: Database, source: Files, target: Files, written: set[Path]
) -> tuple[Rows, list[FileResource]]:
    """Files never change, so they are copied without holding up writers. If one is deleted meanwhile, look again."""
    rows, with_files = _snapshot(database, source)
    while waiting := [row for row in with_files if target.path(row) not in written]:
        for row in waiting:
            written.add(target.path(row))
            if _copy_file(row, source, target):
                continue
            rows, with_files = _snapshot(database, source)
            if row.id in {other.id for other in with_files}:
                raise StorageError(
                    f"The file of {row.noun} {row.id}, {source.path(row)}, is missing or damaged, so the copy was "
                    f"abandoned. Put back a good file from another backup, or delete the {row.noun}."
                )
            break
    return rows, with_files


def _snapshot(database: Database, files: Files) -> tuple[Rows, list[FileResource]]:
    with database.write() as db:  # No writer can come between the tables.
        if not upgrade.is_current(db):
            raise StorageError("The database is new or from an older herdcast. Back it up with the one that wrote it.")
        upgrade.pair(db, files)
        with_files = [
            row for table in files.tables for row in db.scalars(select(table).where(table.sha256.is_not(None)))
        ]
        return _read(db), with_files


def _read(db: Session) -> Rows:
    tables = [table for table in Base.metadata.sorted_tables if table is not Process.__table__]
    return {table: [dict(row) for row in db.execute(select(table)).mappings()] for table in tables}


def _copy_file(row: FileResource, source: Files, target: Files) -> bool:
    path = target.path(row)
    path.parent.mkdir(exist_ok=True, mode=0o700)
    try:
        shutil.copyfile(source.path(row), path)
    except FileNotFoundError:
        return False
    sync(path)
    sync(path.parent)
    return hash_file(path) == row.sha256
