"""Bytes to text."""

import math
import re

import numpy as np
from charset_normalizer import from_bytes

from app.core.errors import InputError

MAX_NAME = 100

# In order of preference. A table has too few words for the library to rank encodings by how natural they read.
_ENCODINGS = ["utf_8", "utf_32", "utf_16", "cp1252"]


def decode(data: bytes, name: str) -> str:
    matches = from_bytes(data, cp_isolation=_ENCODINGS, threshold=math.inf, preemptive_behaviour=False)
    if not matches:
        raise InputError(f"{name} is not text in UTF-8, UTF-16 or Windows-1252. Save it as UTF-8.")
    return visible(str(min(matches, key=lambda match: _ENCODINGS.index(match.encoding))))


def visible(content: str) -> str:
    """Drop the marks of no width that come with pasted text, and with files put end to end."""
    return re.sub("[\u200b\u200e\u200f\u202a-\u202e\u2060\ufeff]", "", content)


def names(fields: np.ndarray | list[str], file: str) -> np.ndarray:
    """Return text for an array of byte strings, or for cells of `Source.lines`."""
    if isinstance(fields, list):
        fields = np.array([cell[: MAX_NAME + 1].encode("utf-8", "surrogateescape") for cell in fields], "S")
    lengths = np.strings.str_len(fields)
    width = lengths.max(initial=1)
    if width > MAX_NAME:
        start = fields[lengths.argmax()][:30].decode("utf-8", "replace")
        raise InputError(f"{file}: the name {start!r}… is past the limit of {MAX_NAME} bytes. Check the separators.")
    points = fields.astype(f"S{width}").view(np.uint8)
    if points.max(initial=0) < 128:
        return points.astype(np.uint32).view(f"U{width}")
    cells = decode(b"\n".join(fields.tolist()), file).split("\n")
    if len(cells) != len(fields):
        raise InputError(f"{file} has names that are not text. Save it as UTF-8.")
    return np.array([cell.strip() for cell in cells])


def shown(cell: str) -> str:
    """Quote a piece of a file for a message."""
    start = cell[:40].encode("utf-8", "replace").decode()
    return repr(start + "…" if len(cell) > 40 else start)
