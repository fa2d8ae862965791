"""Files that took long to work out from stored ones, and can be worked out again. They have no rows and no backups.

`derived/<digest>.npz` holds plain arrays, and the IDs of its sources: it goes when any of them is deleted.
"""

import contextlib
import os
import re
import zipfile
from collections.abc import Collection
from pathlib import Path

import numpy as np

Arrays = dict[str, np.ndarray]

NAME = re.compile(r"[0-9a-f]{64}\.npz")
MAX_FILES = 16  # Those used longest ago go first.
SOURCES = "_sources"
UNREADABLE = (OSError, EOFError, KeyError, ValueError, zipfile.BadZipFile)


class Derived:
    def __init__(self, data_directory: Path) -> None:
        self.directory = data_directory / "derived"

    def read(self, digest: str) -> Arrays | None:
        """None if the file is absent, or fails its checksums."""
        path = self._path(digest)
        try:
            with np.load(path) as file:
                arrays = {name: file[name] for name in file if name != SOURCES}
            os.utime(path)
        except UNREADABLE:
            return None
        return arrays

    def write(self, digest: str, arrays: Arrays, *, sources: Collection[str], scratch: Path) -> None:
        """Keep the arrays, if the disk has room. `scratch` is a directory for the draft."""
        draft = scratch / f"{digest}.npz"
        with contextlib.suppress(OSError):
            np.savez(draft, allow_pickle=False, **arrays, **{SOURCES: np.array(sorted(sources), str)})
            self.directory.mkdir(exist_ok=True, mode=0o700)
            draft.replace(self._path(digest))
            for path in sorted(self._files(), key=lambda path: path.stat().st_mtime)[:-MAX_FILES]:
                path.unlink()

    def remove_orphans(self, stored: set[str]) -> None:
        """Remove the files that have a source whose ID is not among those `stored`."""
        for path in self._files():
            with contextlib.suppress(*UNREADABLE):
                with np.load(path) as file:
                    sources = file[SOURCES].tolist()
                if not stored.issuperset(sources):
                    path.unlink()

    def _path(self, digest: str) -> Path:
        return self.directory / f"{digest}.npz"

    def _files(self) -> list[Path]:
        return [path for path in self.directory.glob("*.npz") if NAME.fullmatch(path.name)]
