"""Illumina's FinalReport: a [Header], then [Data] as a matrix of markers by samples or with one line a call."""

import re
from itertools import chain

from app.core.errors import InputError
from app.core.genotypes.sets import Genotypes
from app.formats import headers
from app.formats.genotypes import long_report
from app.formats.genotypes.call_file import CallFile
from app.formats.genotypes.calls import Calls
from app.formats.genotypes.table import read_marker_rows
from app.formats.sources import Source

_COUNT = re.compile(r'"?Num (SNPs|Samples)\W+([0-9]{1,12})', re.I)


def recognises(source: Source) -> bool:
    return _header_index(source) is not None


def read(upload: CallFile) -> Genotypes:
    source = upload.source
    at = _header_index(source)
    if at is None or at >= len(source.head):
        raise InputError(f"{source.name} has no [Data] line with a table below it. Send the whole FinalReport.")
    skip, line = source.head[at]
    separator = headers.find_separator([line])
    header = headers.trimmed(headers.split(line, separator))
    if long_report.is_header(header):
        genotypes = long_report.read(upload, skip, separator, header)
    else:  # A matrix may have the GC score after each call, as in AB|0.87.
        rows = [headers.trimmed(headers.split(row, separator)) for _, row in source.head[at + 1 : at + 2]]
        header = [""] * any(len(row) == len(header) + 1 for row in rows) + header
        genotypes = read_marker_rows(upload, skip, separator, header, Calls(upload.whole_call), stop="|")
    found = {"snps": len(genotypes.markers), "samples": len(genotypes.animals)}
    for match in filter(None, (_COUNT.match(line) for _, line in source.head[:at])):
        if int(match[2]) != (count := found[match[1].lower()]):
            upload.warnings.append(f"The header announces {int(match[2]):,} {match[1]}, but the file holds {count:,}.")
    return genotypes


def _header_index(source: Source) -> int | None:
    """Find the column names: a long report's, which may have lost its [Header], or those after [Data]."""
    starts = [line[:2000].lstrip('"').lower() for _, line in source.head]
    long = (k for k, line in enumerate(starts) if long_report.is_header(re.split("[\t,;]", line, maxsplit=100)))
    after_data = (k + 1 for k, line in enumerate(starts) if line.startswith("[data]"))
    unfinished = len(starts) if starts and starts[0].startswith("[header]") else None
    return next(chain(long, after_data), unfinished)
