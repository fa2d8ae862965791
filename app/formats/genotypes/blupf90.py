"""BLUPF90: an ID, then one digit for each marker, with 5 for no call. Only a map file can name the markers."""

import re

import numpy as np

from app.core.errors import InputError
from app.core.genotypes.packed import MISSING
from app.core.genotypes.sets import Genotypes
from app.formats import text
from app.formats.genotypes import maps
from app.formats.genotypes.call_file import CallFile
from app.formats.genotypes.calls import BAD, Place, look_up
from app.formats.genotypes.grid import read_grid
from app.formats.genotypes.scanner import TEXT
from app.formats.genotypes.tokens import Block, LineFormat, roles
from app.formats.headers import WHITESPACE
from app.formats.sources import Source

_ROW = re.compile(r"\s*\S+\s+([0-9]{3,})\s*")
_ID_LIST = "_XrefID"  # In the name of renumf90's list of IDs.


def recognises(source: Source) -> bool:
    """Two columns of numbers might be a list of IDs, so the second must be made of calls."""
    if not source.records or _ID_LIST in source.name:
        return False
    match = _ROW.fullmatch(source.records[0][1])
    return match is not None and sum(map(match[1].count, "0125")) > 0.8 * len(match[1])


def read(file: CallFile) -> Genotypes:
    source = file.source
    n_markers = len(source.records[0][1].split()[-1]) if source.records else 0
    file.used += [one for one in file.others if _ID_LIST in one.name]
    file.others = [one for one in file.others if _ID_LIST not in one.name]
    markers = maps.read_optional(file, n_markers)
    table = np.full(256, BAD, np.uint8)
    table[list(b"012")] = 0, 1, 2
    table[[ord(word) for word in file.missing | {"5"} if len(word) == 1 and word.isascii()]] = MISSING

    def decode(block: Block, _: np.ndarray | None, place: Place) -> np.ndarray:
        starts, ends = block.bounds[:, 1].T
        wrong = np.flatnonzero(ends - starts != n_markers)
        if len(wrong):
            row = wrong[0]
            width = ends[row] - starts[row]
            may_be_cut = width < n_markers and row == len(starts) - 1
            raise InputError(
                f"{source.name}, line {block.lines[row]}: {width:,} calls, where the first line has {n_markers:,}. "
                + ("The file may be truncated; send it again." if may_be_cut else "Send one chip's animals at a time.")
            )
        digits = block.text(1, clip=n_markers).view(np.uint8).reshape(-1, n_markers)
        codes = look_up(table, digits)
        if codes.max() == BAD:
            row, column = divmod(int(codes.argmax()), n_markers)
            digit = text.shown(chr(digits[row, column]))
            raise InputError(
                f"{place(row, column)}: {digit} is not 0, 1, 2 or 5. Correct it, or declare it in `missing`."
            )
        return codes

    line_format = LineFormat(source.n_comment_lines, WHITESPACE, roles(TEXT, TEXT))
    texts, calls = read_grid(source, line_format, markers.names, decode, by_marker=False)
    return Genotypes(text.names(texts[0], source.name), markers, calls)
