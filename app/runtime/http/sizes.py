"""How much work an upload is, which its packed size does not tell."""

import contextlib
import zipfile
from pathlib import Path

from app.core.errors import InputError
from app.formats.limits import Limits
from app.formats.sources import Source, open_sources


def unpacked_size(files: list[tuple[str, Path]], limits: Limits, *, up_to: int) -> int:
    """The files' bytes once unpacked. Counting stops as soon as it has passed `up_to`."""
    packed = sum(path.stat().st_size for _, path in files)
    if packed > up_to:
        return packed
    total = 0
    with contextlib.suppress(InputError):  # The reader will come to the same fault as soon, and explain it.
        for source in open_sources(files, limits):
            total += _size(source, up_to + 1 - total)
            if total > up_to:
                break
    return total


def _size(source: Source, enough: int) -> int:
    with source.open() as stream:
        size = len(stream.read(enough))
        if size < enough and source.start.startswith(b"PK\x03\x04"):  # A workbook.
            with zipfile.ZipFile(stream) as workbook:
                return sum(member.file_size for member in workbook.infolist())
    return size
