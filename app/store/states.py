"""State files: joblib dumps of arrays, numbers, strings, lists and dicts."""

import hashlib
import os
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import joblib
import numpy as np


@dataclass(frozen=True)
class Draft:
    """A file that is safely on disk, but not yet under its final name."""

    path: Path
    sha256: str


def write_state(state: dict[str, Any], path: Path) -> Draft:
    with path.open("xb") as file, ThreadPoolExecutor(1) as pool:
        joblib.dump(state, file)
        file.flush()
        digest = pool.submit(hash_file, path)  # While the disk is busy.
        os.fsync(file.fileno())
        return Draft(path, digest.result())


def read_state(path: Path) -> dict[str, Any]:
    """Map a file into memory. This unpickles it, so its hash must have been checked."""
    return _plain(joblib.load(path, mmap_mode="r"))


def hash_file(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def _plain(value: Any) -> Any:
    """View each memmap as a plain array, since the subclass slows every index and spreads to results."""
    if isinstance(value, dict):
        return {name: _plain(item) for name, item in value.items()}
    if isinstance(value, list):
        return [_plain(item) for item in value]
    return np.asarray(value) if isinstance(value, np.memmap) else value
