"""BLUPF90: an ID, then one digit for each marker, with 5 for no call. Only a map file can name the markers."""

import re

import numpy as np

from app.core.errors import InputError
from app.core.genotypes.marker_names import positional_names
from app.core.genotypes.packed import MISSING
from app.core.genotypes.sets import Genotypes, Markers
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


def recognises(source: Source) -> bool:
    """Two columns of numbers might be a list of IDs, so the second must be made of calls."""
    match = _ROW.fullmatch(source.head[0][1]) if source.head else None
    return match is not None and sum(map(match[1].count, "0125")) > 0.8 * len(match[1]) and "_XrefID" not in source.name


def read(upload: CallFile) -> Genotypes:
    source = upload.source
    n_markers = len(source.head[0][1].split()[-1]) if source.head else 0
    source.limits.check_size(source.name, 1, n_markers)
    markers = _markers(upload, n_markers)
    table = np.full(256, BAD, np.uint8)
    table[list(b"012")] = 0, 1, 2
    table[[ord(word) for word in upload.missing | {"5"} if len(word) == 1 and word.isascii()]] = MISSING

    def decode(block: Block, _: np.ndarray | None, place: Place) -> np.ndarray:
        widths = block.bounds[:, 1, 1] - block.bounds[:, 1, 0]
        if (wrong := widths != n_markers).any():
            raise InputError(
                f"{source.name}, line {block.lines[wrong.argmax()]}: {widths[wrong.argmax()]:,} calls, where the first "
                f"line has {n_markers:,}. The file may be truncated; correct that line or send the whole file again."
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

    texts, calls = read_grid(
        source, LineFormat(0, WHITESPACE, roles(TEXT, TEXT)), markers.names, decode, by_marker=False
    )
    return Genotypes(text.names(texts[0], source.name), markers, calls)


def _markers(upload: CallFile, n_markers: int) -> Markers:
    upload.others = [one for one in upload.others if "_XrefID" not in one.name]  # renumf90's list of IDs.
    if not upload.others:
        upload.warnings.append(
            "No map file came with the calls, so the markers have no names. They can be matched only by position, to "
            f"a set of the same {n_markers:,} markers in the same order."
        )
        return Markers(positional_names(n_markers))
    map_file = upload.take(".map", maps.resembles)
    markers = maps.read(map_file)
    if len(markers) != n_markers:
        raise InputError(
            f"{map_file.name} lists {len(markers):,} markers, but {upload.source.name} has {n_markers:,} calls an "
            "animal. Send the map of these genotypes."
        )
    return markers
