"""Lists of markers that come beside a file of calls: PLINK's .map and .bim, BLUPF90's map, or plain names."""

import re
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from app.core.errors import InputError
from app.core.genotypes.marker_names import positional_names
from app.core.genotypes.sets import Markers
from app.core.kernels.parallel import kernel
from app.core.phenotypes.table import is_number
from app.formats import headers, text
from app.formats.genotypes.call_file import CallFile
from app.formats.genotypes.grid import read_columns
from app.formats.genotypes.scanner import SKIP, TEXT
from app.formats.genotypes.tokens import LineFormat
from app.formats.sources import Source

MARKER_NAMES = ("snpid", "snpname", "snp", "marker", "markername", "markerid", "rsid", "rs", "locus", "probesetid")
CHROMOSOME_NAMES = ("chr", "chrom", "chromosome", "chrid")
POSITION_NAMES = (
    "pos", "position", "bp", "basepair", "physicalposition", "chromosomalposition", "start", "chromosomestart",
)  # fmt: skip


class _Columns(NamedTuple):
    """`order` is the column of BLUPF90's running number: the marker's place among the calls."""

    name: int
    chromosome: int | None = None
    position: int | None = None
    order: int | None = None


def resembles(source: Source) -> bool:
    widths = {len(re.split(r"[\s,;]+", line.strip(), maxsplit=10)) for _, line in source.records}
    return len(widths) == 1 and max(widths) <= 9


def read_optional(file: CallFile, n_markers: int) -> Markers:
    """Return the markers of calls that have no header, from the map beside them if there is one."""
    file.source.limits.check_size(file.source.name, 1, n_markers)
    if not n_markers:
        raise InputError(f"{file.source.name} has no markers. Check `format`.")
    map_file = file.companion(".map", resembles)
    if map_file is None:
        file.warnings.append(
            "No map file came with the calls, so the markers have no names. They can be matched only by position, to "
            f"a set of the same {n_markers:,} markers in the same order."
        )
        return Markers(positional_names(n_markers))
    markers, _ = read(map_file)
    if len(markers) != n_markers:
        raise InputError(
            f"{map_file.name} lists {len(markers):,} markers, but {file.source.name} has {n_markers:,} calls an "
            "animal. Send the map of these genotypes."
        )
    return markers


def read(source: Source) -> tuple[Markers, np.ndarray]:
    """Return the markers, and the names of those with a negative position.

    With a header, its names say which column is which; without, the number of columns does.
    """
    if not source.records:
        raise InputError(f"{source.name} lists no markers. Send the whole map.")
    separator = headers.find_separator([line for _, line in source.records]).replace("\t", headers.WHITESPACE)
    rows = [headers.split(line, separator) for _, line in source.records]
    width = len(rows[-1])
    skip, columns = _headed(source, separator, width) or (source.n_comment_lines, _unheaded(source, rows))
    wanted = sorted({k for k in columns if k is not None})
    roles = np.full(width, SKIP, np.uint8)
    roles[wanted] = TEXT
    fields = dict(zip(wanted, read_columns(source, LineFormat(skip, separator, roles), "max_markers"), strict=True))
    if columns.chromosome is None or columns.position is None:
        names = text.names(fields[columns.name], source.name)
        return Markers(names), names[:0]
    markers = located(source, fields[columns.name], fields[columns.chromosome], fields[columns.position])
    negative = markers.names[is_negative(fields[columns.position])]
    if columns.order is not None:
        markers = markers.take(np.argsort(_positions(fields[columns.order]), kind="stable"))
    return markers, negative


def located(source: Source, names: np.ndarray, chromosomes: np.ndarray, positions: np.ndarray) -> Markers:
    """Return markers from byte strings. One named "." becomes chromosome:position; an unreadable position is 0."""
    unnamed = names == b"."
    if unnamed.any():
        names = np.where(unnamed, chromosomes + b":" + positions, names)
    markers = Markers(text.names(names, source.name))
    return replace(markers, chromosomes=text.names(chromosomes, source.name), positions=_positions(positions))


def is_negative(positions: np.ndarray) -> np.ndarray:
    """PLINK leaves out a marker with a negative position, and its users mark bad markers so."""
    return np.strings.startswith(positions, b"-") & np.strings.isdigit(np.strings.lstrip(positions, b"-"))


def _headed(source: Source, separator: str, width: int) -> tuple[int, _Columns] | None:
    """Return the header's line and the columns that it names. It may be the last of the comments."""
    for number, line in source.head:
        if number > source.records[0][0]:
            break
        cells = headers.split(line, "\t" if "\t" in line else separator)
        plain = [headers.plain(cell) for cell in cells]
        name, chromosome, position = (
            next((plain.index(heading) for heading in headings if heading in plain), None)
            for headings in ((*MARKER_NAMES, "name", "id"), CHROMOSOME_NAMES, POSITION_NAMES)
        )
        if name is not None and len(cells) == width:
            return number, _Columns(name, chromosome, position)
    return None


def _unheaded(source: Source, rows: list[list[str]]) -> _Columns:
    width = len(rows[0])
    if width == 1:
        return _Columns(0)
    if width not in (3, 4, 6) or any(len(row) != width for row in rows):
        raise InputError(f"{source.name} is not a map of 3 or 4 columns. Give it the header `SNP_ID CHR POS`.")
    # PLINK's second column is the name. BLUPF90's is the chromosome, after the name or a running number.
    firsts = {row[0] for row in rows}
    seconds = {row[1] for row in rows}
    if len(seconds) >= len(firsts) or seconds == {"."}:
        return _Columns(1, 0, min(width - 1, 3))
    if width == 4:
        return _Columns(3, 1, 2, order=0)
    is_running_number = all(map(str.isdigit, firsts)) and "1" in firsts  # A probe's number does not start from 1.
    return _Columns(0, 1, 2, order=0 if is_running_number else None)


def _positions(fields: np.ndarray) -> np.ndarray:
    positions = _whole_numbers(np.ascontiguousarray(fields).view(np.uint8).reshape(len(fields), fields.itemsize))
    others = np.flatnonzero(positions < 0)
    positions[others] = 0
    for k in others:  # R writes 100000 as 1e+05.
        cell = fields[k].decode("latin-1")
        if is_number(cell) and 0 <= float(cell) < 1e15:
            positions[k] = float(cell)
    return positions


@kernel
def _whole_numbers(fields: np.ndarray) -> np.ndarray:
    """Read rows of up to 15 digits, padded with zero bytes; −1 for any other. numpy's cast is ten times as slow."""
    numbers = np.zeros(len(fields), np.int64)
    for i in range(len(fields)):
        for k in range(fields.shape[1]):
            if fields[i, k] == 0:
                break
            if k == 15 or not ord("0") <= fields[i, k] <= ord("9"):
                numbers[i] = -1
                break
            numbers[i] = 10 * numbers[i] + fields[i, k] - ord("0")
    return numbers
