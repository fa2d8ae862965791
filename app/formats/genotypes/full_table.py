"""GenomeStudio's Full Data Table: one row a marker, and for each sample columns such as calf.GType and calf.Score."""

import re

from app.core.errors import InputError
from app.core.genotypes.sets import Genotypes
from app.formats import headers
from app.formats.genotypes import marker_rows
from app.formats.genotypes.call_file import CallFile
from app.formats.genotypes.calls import Calls
from app.formats.genotypes.marker_rows import MarkerColumns
from app.formats.headers import Header
from app.formats.sources import Source

# The ends of the headings that hold calls, and our names for them. The first that a file has gives its calls.
_NAMINGS = {"gtype": "ab", "topalleles": "top", "forwardalleles": "forward", "plusminusalleles": "plus"}
_CALL_HEADING = re.compile(r"(.+)\.(GType|Top[ ._]Alleles|Forward[ ._]Alleles|Plus[/._]Minus[ ._]Alleles)", re.I)
_FIRST = ("Index", "Name", "SNP Name")


def recognises(source: Source) -> bool:
    header = source.header(*_FIRST)
    return header is not None and any(map(_CALL_HEADING.fullmatch, header.cells[:200]))


def read(file: CallFile) -> Genotypes:
    header = file.header(*_FIRST)
    by_naming = _call_columns(header)
    names = [k for k, cell in enumerate(header.cells) if headers.plain(cell) in ("name", "snpname")]
    if not names or not by_naming:
        raise InputError(
            f"{file.source.name}, line {header.line}: a Full Data Table needs the column Name, and GType or Top "
            "Alleles for each sample. Export it again with those."
        )
    naming, *others = by_naming
    ids = [sample for sample, _ in by_naming[naming]]
    samples = [k for _, k in by_naming[naming]]
    spelt_again = {
        other: [k for _, k in by_naming[other]] for other in others if [one for one, _ in by_naming[other]] == ids
    }
    columns = MarkerColumns(names[0], samples, spelt_again, marker_rows.find_place(header, samples))
    return marker_rows.read(file, header, columns, ids, Calls(file.whole_call, naming=naming))


def _call_columns(header: Header) -> dict[str, list[tuple[str, int]]]:
    """Return, for each naming that the file has, the samples and their columns."""
    found: dict[str, list[tuple[str, int]]] = {naming: [] for naming in _NAMINGS.values()}
    for k, cell in enumerate(header.cells):
        match = _CALL_HEADING.fullmatch(cell)
        if match:
            found[_NAMINGS[headers.plain(match[2])]].append((match[1], k))
    return {naming: columns for naming, columns in found.items() if columns}
