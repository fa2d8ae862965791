"""Illumina's FinalReport: a [Header], then [Data] as a matrix of markers by samples or with one line a call."""

import re

from app.core.errors import InputError
from app.core.genotypes.sets import Genotypes
from app.formats import headers
from app.formats.genotypes import long_report, marker_rows
from app.formats.genotypes.call_file import CallFile
from app.formats.genotypes.calls import Calls
from app.formats.genotypes.marker_rows import MarkerColumns
from app.formats.headers import Header
from app.formats.sources import Source

_COUNT = re.compile(r'"?Num (SNPs|Samples)\W+([0-9]{1,12})', re.I)
_PART = re.compile(r'"?File\W+([0-9]{1,4})\W+of\W+([0-9]{1,4})', re.I)


def recognises(source: Source) -> bool:
    return _header_index(source) is not None


def read(file: CallFile) -> Genotypes:
    source = file.source
    at = _header_index(source)
    if at is None or at >= len(source.head):
        raise InputError(f"{source.name} has no [Data] line with a table below it. Send the whole FinalReport.")
    header = Header.of(*source.head[at])
    if long_report.is_header(header.cells):
        genotypes = long_report.read(file, header)
    else:
        genotypes = _read_matrix(file, header, [line for _, line in source.head[at + 1 : at + 2]])
    _check_counts(file, [line for _, line in source.head[:at]], genotypes)
    return genotypes


def _read_matrix(file: CallFile, header: Header, first_rows: list[str]) -> Genotypes:
    """A matrix may have the GC score after each call, as in AB|0.87."""
    if file.id_column:
        raise InputError(f"{file.source.name} is a matrix, with one name for each sample. Leave `id_column` out.")
    widths = [len(headers.trimmed(headers.split(row, header.separator))) for row in first_rows]
    if len(header.cells) + 1 in widths:
        header = header._replace(cells=["", *header.cells])
    place = marker_rows.find_place(header._replace(cells=header.cells[:3]), [0])
    samples = list(range(3 if place else 1, len(header.cells)))
    ids = [header.cells[k] for k in samples]
    return marker_rows.read(file, header, MarkerColumns(0, samples, place=place), ids, Calls(file.whole_call), stop="|")


def _check_counts(file: CallFile, lines: list[str], genotypes: Genotypes) -> None:
    for match in filter(None, map(_PART.match, lines)):
        file.part = int(match[1]), int(match[2])
    found = {"snps": len(genotypes.markers), "samples": len(genotypes.animals)}
    for match in filter(None, map(_COUNT.match, lines)):
        announced = int(match[2])
        count = found[match[1].lower()]
        is_part_of_it = file.part[1] > 1 and count < announced
        if announced != count and not is_part_of_it:
            file.warnings.append(f"The header announces {announced:,} {match[1]}, but the file holds {count:,}.")


def _header_index(source: Source) -> int | None:
    """Find the column names: a long report's, which may have lost its [Header], or those after [Data]."""
    starts = [line[:2000].lstrip('"').lower() for _, line in source.head]
    for k, line in enumerate(starts):
        if long_report.is_header(re.split("[\t,;]", line, maxsplit=100)):
            return k
    for k, line in enumerate(starts):
        if line.startswith("[data]"):
            return k + 1
    if starts and starts[0].startswith("[header]"):
        return len(starts)
    return None
