"""The data directory: stored files that never change, and scratch space for those being written."""

import contextlib
import os
import secrets
import shutil
import threading
from collections.abc import Callable, Iterator
from operator import itemgetter
from pathlib import Path
from typing import Any, TypeVar

import cachetools

from app.errors import StorageError
from app.store.schema import filed_tables
from app.store.states import Draft, hash_file, read_state
from app.store.tables import Filed

T = TypeVar("T")

RESERVE_BYTES = 8 * 2**20
MAX_CACHED_FILES = 16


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
    def __init__(self, root: Path, *, process_id: str, max_cached_bytes: int) -> None:
        self.root = root.resolve()
        self.scratch_root = self.root / "scratch"
        self.own_scratch = self.scratch_root / process_id
        self._identity = self.root / "identity"
        self._checked: dict[Path, tuple[int, ...]] = {}
        self._loaded: cachetools.LRUCache[Any, Any] = cachetools.LRUCache(max_cached_bytes, itemgetter(1))
        self._turn = threading.Condition()
        # With a condition, threads that ask for the same file wait for one load.
        self._load = cachetools.cached(self._loaded, condition=self._turn)(self._read)

    def path(self, row: Filed) -> Path:
        return self.root / row.__tablename__ / f"{row.id}.joblib"

    def stored(self) -> list[Path]:
        return [path for table in filed_tables() for path in (self.root / table.__tablename__).glob("*.joblib")]

    @contextlib.contextmanager
    def scratch(self) -> Iterator[Path]:
        """An empty directory, removed afterwards, or by the sweep if this process is killed."""
        directory = self.own_scratch / secrets.token_hex(8)
        directory.mkdir(parents=True, mode=0o700)
        try:
            yield directory
        finally:
            shutil.rmtree(directory, ignore_errors=True)

    def publish(self, draft: Draft, row: Filed) -> None:
        """Give a draft its final name. Call this in the transaction that writes the row, which keeps the sweep off."""
        path = self.path(row)
        path.parent.mkdir(exist_ok=True, mode=0o700)
        draft.path.replace(path)
        sync(path.parent)
        sync(self.root)
        row.sha256 = draft.sha256
        self._checked[path] = _stamp(path)

    def checked(self, row: Filed) -> Path:
        """The row's file, known to match its hash. It is hashed again only if it has been touched since."""
        path = self.path(row)
        with contextlib.suppress(FileNotFoundError):
            stamp = _stamp(path)
            if self._checked.get(path) == stamp or hash_file(path) == row.sha256:
                self._checked[path] = stamp
                return path
        raise StorageError(
            f"The file of {row.noun} {row.id} is missing or damaged, and was not loaded. "
            f"Restore {path.relative_to(self.root).as_posix()} from a backup, or delete the {row.noun}."
        )

    def load(self, row: Filed, build: Callable[[dict[str, Any]], T]) -> T:
        """Return `build(state)` for the row's file, from the cache if it is there."""
        path = self.checked(row)
        return self._load(path, self._checked.get(path), build)[0]

    def remove(self, path: Path) -> None:
        with self._turn:
            for key in [key for key in self._loaded if key[0] == path]:
                del self._loaded[key]
        self._checked.pop(path, None)
        with contextlib.suppress(OSError):  # Windows keeps a mapped file; a later sweep takes it.
            path.unlink()

    def forget_removed(self) -> None:
        """Unmap the files that other processes have deleted, so that the disk gets their space back."""
        for path in list(self._checked):
            if not path.exists():
                self.remove(path)

    def is_full(self, *, adding: int = 0) -> bool:
        """Whether too little room would be left for the database."""
        return shutil.disk_usage(self.root).free - adding < 2 * RESERVE_BYTES

    def tend_reserve(self) -> None:
        """Hold some space, and give it up on a full disk: SQLite needs room even to start, or to delete a row."""
        reserve = self.root / "reserve"
        if self.is_full():
            reserve.unlink(missing_ok=True)
        elif not reserve.exists() and not self.is_full(adding=2 * RESERVE_BYTES):
            reserve.write_bytes(os.urandom(RESERVE_BYTES))  # Zeros might be compressed away.

    def read_identity(self) -> str | None:
        return self._identity.read_text().strip() if self._identity.exists() else None

    def check_exists(self) -> None:
        if self.read_identity() is None:
            raise StorageError(f"{self.root} is not a herdcast data directory. Check --data-dir.")

    def write_identity(self, identity: str) -> None:
        self._identity.write_text(identity + "\n")
        sync(self._identity)
        sync(self.root)

    def _read(self, path: Path, stamp: object, build: Callable[[dict[str, Any]], T]) -> tuple[T, float]:
        """The value, and its weight in the cache: a small file weighs a fixed share, and a huge one fits alone."""
        room = self._loaded.maxsize
        return build(read_state(path)), min(max(path.stat().st_size, room // MAX_CACHED_FILES), room)


def _stamp(path: Path) -> tuple[int, ...]:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns
