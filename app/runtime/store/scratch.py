"""Scratch space: `scratch/<process>/<piece of work>/`, where both names are tokens."""

import contextlib
import re
import secrets
import shutil
from collections.abc import Iterator
from pathlib import Path

TOKEN = re.compile(r"[0-9a-f]{16}")


def new_token() -> str:
    return secrets.token_hex(8)


@contextlib.contextmanager
def temporary(process_directory: Path) -> Iterator[Path]:
    directory = process_directory / new_token()
    directory.mkdir(parents=True, mode=0o700)
    try:
        yield directory
    finally:
        shutil.rmtree(directory, ignore_errors=True)


def abandoned(root: Path, alive: set[str]) -> list[Path]:
    """The directories of processes that are not `alive`. Whatever has another shape is somebody else's."""
    return [path for path in root.glob("*") if path.name not in alive and _is_ours(path)]


def _is_ours(directory: Path) -> bool:
    return _is_token(directory) and all(_is_token(path) for path in directory.glob("*"))


def _is_token(path: Path) -> bool:
    return bool(TOKEN.fullmatch(path.name)) and path.is_dir() and not path.is_symlink()
