"""Lists of markers that come beside a file of calls: PLINK's .map and .bim, BLUPF90's map, or plain names."""

import re

import numpy as np

from app.core.errors import InputError
from app.core.genotypes.sets import Markers
from app.core.phenotypes.table import is_number
from app.formats import headers, text
from app.formats.genotypes.grid import read_columns
from app.formats.genotypes.scanner import SKIP, TEXT
from app.formats.genotypes.tokens import LineFormat, roles
from app.formats.sources import Source

MARKER_NAMES = ("snpid", "snpname", "snp", "marker", "markername", "markerid", "rsid", "rs", "locus")
CHROMOSOME_NAMES = ("chr", "chrom", "chromosome", "chrid")
POSITION_NAMES = ("pos", "position", "bp", "basepair")
_NUMBERED = [3, 1, 2]  # BLUPF90's older map, whose first column is the marker's place among the calls.


def resembles(source: Source) -> bool:
    rows = [re.split(r"[\s,;]+", line.strip(), maxsplit=10) for _, line in source.head]
    return len({len(row) for row in rows}) == 1 and len(rows[0]) <= 9


def read(source: Source) -> Markers:
    """With a header, its names say which column is which; without, the number of columns does."""
    if not source.head:
        raise InputError(f"{source.name} lists no markers. Send the whole map.")
    line, first = source.head[0]
    separator = headers.find_separator([row for _, row in source.head]).replace("\t", headers.WHITESPACE)
    cells = headers.split(first, separator)
    plain = [headers.plain(cell) for cell in cells]
    kinds = ((*MARKER_NAMES, "name", "id"), CHROMOSOME_NAMES, POSITION_NAMES)
    at = [next((plain.index(name) for name in names if name in plain), -1) for names in kinds]
    if at[0] < 0:
        line, at = 0, _unheaded(source, [headers.split(row, separator) for _, row in source.head])
    at = at if min(at) >= 0 else at[:1]
    numbered = not line and at in (_NUMBERED, [0, 1, 2]) and all(row.split()[0].isdigit() for _, row in source.head)
    wanted = sorted({*at, 0} if numbered else at)
    layout = LineFormat(line, separator, roles(*[TEXT if k in wanted else SKIP for k in range(len(cells))]))
    columns = dict(zip(wanted, read_columns(source, layout, "max_markers"), strict=True))
    if len(at) == 1:
        return Markers(text.names(columns[at[0]], source.name))
    markers = located(source, *[columns[k] for k in at])
    return markers.take(np.argsort(_positions(columns[0]), kind="stable")) if numbered else markers


def located(source: Source, names: np.ndarray, chromosomes: np.ndarray, positions: np.ndarray) -> Markers:
    """Return markers from byte strings. One named "." becomes chromosome:position; an unreadable position is 0."""
    unnamed = names == b"."
    if unnamed.any():
        names = np.where(unnamed, chromosomes + b":" + positions, names)
    return Markers(text.names(names, source.name), {}, text.names(chromosomes, source.name), _positions(positions))


def _unheaded(source: Source, rows: list[list[str]]) -> list[int]:
    """Return the columns of the name, the chromosome and the position."""
    width = len(rows[0])
    if width == 1:
        return [0]
    if width not in (3, 4, 6) or any(len(row) != width for row in rows):
        raise InputError(f"{source.name} is not a map of 3 or 4 columns. Give it the header `SNP_ID CHR POS`.")
    # PLINK's second column is the name. BLUPF90's is the chromosome, after the name or a running number.
    firsts, seconds = ({row[k] for row in rows} for k in (0, 1))
    if len(seconds) >= len(firsts) or seconds == {"."}:
        return [1, 0, min(width - 1, 3)]
    return _NUMBERED if width == 4 else [0, 1, 2]


def _positions(fields: np.ndarray) -> np.ndarray:
    digits = np.strings.isdigit(fields) & (np.strings.str_len(fields) < 16)
    positions = np.where(digits, fields, b"0").astype(np.int64)
    for k in np.flatnonzero(~digits):  # R writes 100000 as 1e+05.
        cell = fields[k].decode("latin-1")
        positions[k] = float(cell) if is_number(cell) and 0 <= float(cell) < 1e15 else 0
    return positions
