"""State files: joblib dumps of arrays, numbers, strings, lists and dicts."""

import contextlib
import errno
import hashlib
import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np

MIN_MAPPED_BYTES = 16 * 2**20  # Each mapped array holds a descriptor, which a small file is not worth.

Stamp = tuple[int, ...]


@dataclass(frozen=True)
class Draft:
    """A file that is safely on disk, but not yet under its final name."""

    path: Path
    sha256: str


@dataclass(frozen=True)
class CheckedFile:
    """A file that matched its hash when it had this stamp."""

    path: Path
    stamp: Stamp


class FileChangedError(OSError):
    """A file was written to or removed while it was in use."""


def stamp_of(path: Path) -> Stamp:
    status = path.stat()
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


@contextlib.contextmanager
def unchanged(*files: CheckedFile) -> Iterator[None]:
    """Discard the block's outcome, be it a result or an error, if a file has been touched since it was checked."""

    def check() -> None:
        for file in files:
            if not file.path.exists() or stamp_of(file.path) != file.stamp:
                raise FileChangedError(errno.EIO, f"{file.path.name} changed while it was in use")

    check()
    try:
        yield
    finally:
        check()


def write_state(state: dict[str, Any], path: Path) -> Draft:
    with path.open("xb") as file, ThreadPoolExecutor(1) as pool:
        joblib.dump(state, file)
        file.flush()
        digest = pool.submit(hash_file, path)  # While the disk is busy.
        os.fsync(file.fileno())
        return Draft(path, digest.result())


def read_state(path: Path) -> dict[str, Any]:
    """Read a file into memory. This unpickles it, so its hash must have been checked."""
    return _read_only(joblib.load(path))


def map_state(path: Path) -> dict[str, Any]:
    """As `read_state`, but a large file is mapped rather than copied.

    Only for a child process: if somebody copies over a mapped file, the system kills whoever reads it.
    """
    if path.stat().st_size < MIN_MAPPED_BYTES:
        return read_state(path)
    return _read_only(joblib.load(path, mmap_mode="r"))


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _read_only(value: Any) -> Any:
    """Requests share the arrays. Each is a plain one, since memmap slows every index and spreads to results."""
    if isinstance(value, dict):
        return {name: _read_only(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_read_only(item) for item in value]
    if isinstance(value, np.ndarray):
        value = np.asarray(value)
        value.flags.writeable = False
    return value
