"""The data directory: stored files that never change, and scratch space for those being written."""

import contextlib
import os
import shutil
import threading
from collections.abc import Callable, Sequence
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeVar

import cachetools
from sqlalchemy import event
from sqlalchemy.orm import Session

from app.contracts.errors import StorageError
from app.runtime.store import scratch
from app.runtime.store.states import (
    CheckedFile,
    Draft,
    FileChangedError,
    Stamp,
    hash_file,
    read_state,
    stamp_of,
    unchanged,
)
from app.runtime.store.tables import FileResource, Resource

T = TypeVar("T")

RESERVE_BYTES = 8 * 2**20
MAX_CACHED_FILES = 16
# An empty file with this suffix lies beside a stored one while its row is being written or deleted. It is the proof
# that a file with no row is our own unfinished work, and not somebody's data under a database that is out of date.
PENDING = ".pending"


def sync(path: Path) -> None:
    """Flush a file, or a directory's list of names, to disk."""
    if os.name == "nt" and path.is_dir():
        return  # Windows cannot open a directory.
    descriptor = os.open(path, os.O_RDONLY if path.is_dir() else os.O_RDWR)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


class Files:
    def __init__(self, root: Path, tables: Sequence[type[Resource]], *, process_id: str, max_cached_bytes: int) -> None:
        self.root = root.resolve()
        self.tables = [table for table in tables if issubclass(table, FileResource)]
        self.scratch_root = self.root / "scratch"
        self.own_scratch = self.scratch_root / process_id
        self.reserve = self.root / "reserve"
        self.restoring = self.root / "restoring"  # There from the start of a restore until it has succeeded.
        self._identity = self.root / "identity"
        self._checked: dict[Path, Stamp] = {}
        self._loaded: cachetools.LRUCache[Any, Any] = cachetools.LRUCache(max_cached_bytes, itemgetter(1))
        self._turn = threading.Condition()
        # With a condition, threads that ask for the same file wait for one load.
        self._load = cachetools.cached(self._loaded, self._cache_key, condition=self._turn)(self._read)

    def path(self, row: FileResource) -> Path:
        return self.root / row.__tablename__ / f"{row.id}.joblib"

    def stored(self, suffix: str = ".joblib") -> list[Path]:
        return [path for table in self.tables for path in (self.root / table.__tablename__).glob(f"*{suffix}")]

    def scratch(self) -> contextlib.AbstractContextManager[Path]:
        """An empty directory, removed afterwards, or by the sweep if this process is killed."""
        return scratch.temporary(self.own_scratch)

    def publish(self, db: Session, draft: Draft, row: FileResource) -> None:
        """Give a draft its final name, in the transaction that writes the row."""
        path = self.path(row)
        pending = path.with_suffix(PENDING)
        path.parent.mkdir(exist_ok=True, mode=0o700)
        if path.exists() and not pending.exists():  # The job has run before, under a newer copy of the database.
            path.replace(path.with_stem(f"{path.stem}.{hash_file(path)[:12]}"))
        pending.touch()
        draft.path.replace(path)
        sync(path.parent)
        sync(self.root)
        row.sha256 = draft.sha256
        self._checked[path] = stamp_of(path)
        event.listen(db, "after_commit", lambda _: _confirm(path))

    def withdraw(self, db: Session, row: FileResource) -> None:
        """Remove the row's file once the transaction that deletes the row has committed."""
        path = self.path(row)
        with contextlib.suppress(OSError):  # A full disk must not stand in the way of deleting.
            path.with_suffix(PENDING).touch()
        event.listen(db, "after_commit", lambda _: self._remove(path))

    def settle(self, wanted: set[Path]) -> None:
        """Finish what interrupted transactions left. Call this in a write transaction, so that none is under way."""
        for pending in self.stored(PENDING):
            path = pending.with_suffix(".joblib")
            if path in wanted:
                _confirm(path)
            else:
                self._remove(path)

    def checked(self, row: FileResource) -> CheckedFile:
        """The row's file, known to match its hash. It is hashed again only if it has been touched since."""
        path = self.path(row)
        with contextlib.suppress(FileNotFoundError):
            stamp = stamp_of(path)
            if self._checked.get(path) == stamp or hash_file(path) == row.sha256:
                self._checked[path] = stamp
                return CheckedFile(path, stamp)
        raise self._damaged(row)

    def load(self, row: FileResource, build: Callable[[dict[str, Any]], T]) -> T:
        """Return `build(state)` for the row's file, from the cache if it is there."""
        self.checked(row)  # Damage is reported now, and not left for the next start to find.
        return self._load(row, build)[0]

    def read(self, row: FileResource) -> tuple[dict[str, Any], int]:
        """Return the state in the row's file, and the file's size, leaving the cache as it is."""
        file = self.checked(row)
        try:
            with unchanged(file):
                return read_state(file.path), file.path.stat().st_size
        except FileChangedError:
            raise self._damaged(row) from None

    def unload(self, path: Path) -> None:
        with self._turn:
            for key in [key for key in self._loaded if key[0] == path]:
                del self._loaded[key]

    def forget_removed(self) -> None:
        """Free the memory of the files that other processes have deleted."""
        for path in list(self._checked):
            if not path.exists():
                self.unload(path)
                self._checked.pop(path, None)

    def is_full(self, *, adding: int = 0) -> bool:
        """Whether too little room would be left for the database."""
        return shutil.disk_usage(self.root).free - adding < 2 * RESERVE_BYTES

    def tend_reserve(self) -> None:
        """Hold some space, and give it up on a full disk: SQLite needs room even to start, or to delete a row."""
        if self.is_full():
            self.reserve.unlink(missing_ok=True)
        elif not self.reserve.exists() and not self.is_full(adding=2 * RESERVE_BYTES):
            self.reserve.write_bytes(os.urandom(RESERVE_BYTES))  # Zeros might be compressed away.

    def read_identity(self) -> str | None:
        return self._identity.read_text(errors="replace").strip() if self._identity.exists() else None

    def check_not_restoring(self) -> None:
        if self.restoring.exists():
            raise StorageError(
                f"A restore into {self.root} has not finished. Run `herdcast restore` again. To start with no data "
                "and no keys instead, use a new directory."
            )

    def check_exists(self) -> None:
        self.check_not_restoring()
        if self.read_identity() is None:
            raise StorageError(f"{self.root} is not a herdcast data directory. Check --data-dir.")

    def write_identity(self, identity: str) -> None:
        self._identity.write_text(identity + "\n")
        sync(self._identity)
        sync(self.root)

    def _remove(self, path: Path) -> None:
        self.unload(path)
        self._checked.pop(path, None)
        with contextlib.suppress(OSError):  # Windows keeps an open file; a later sweep takes it.
            path.unlink(missing_ok=True)
            path.with_suffix(PENDING).unlink()

    def _cache_key(self, row: FileResource, build: object) -> tuple[Path, str | None, object]:
        return self.path(row), row.sha256, build

    def _read(self, row: FileResource, build: Callable[[dict[str, Any]], T]) -> tuple[T, float]:
        """The value, and its weight in the cache: a small file weighs a fixed share, and a huge one fits alone."""
        state, n_bytes = self.read(row)
        room = self._loaded.maxsize
        return build(state), min(max(n_bytes, room // MAX_CACHED_FILES), room)

    def _damaged(self, row: FileResource) -> StorageError:
        name = self.path(row).relative_to(self.root).as_posix()
        return StorageError(
            f"The file of {row.noun} {row.id} is missing or damaged, and was not loaded. "
            f"Restore {name} from a backup, or delete the {row.noun}. If it is being copied now, try again."
        )


def _confirm(path: Path) -> None:
    path.with_suffix(PENDING).unlink(missing_ok=True)
    sync(path.parent)
