"""HapMap: eleven columns about the marker, then calls of two letters or of one IUPAC letter."""

from app.core.genotypes.sets import Genotypes
from app.formats import headers
from app.formats.genotypes import marker_rows, spelling
from app.formats.genotypes.call_file import CallFile
from app.formats.genotypes.calls import Calls
from app.formats.genotypes.marker_rows import MarkerColumns
from app.formats.sources import Source

_FIRST = ("rs#", "rsid")
_N_LEADING = 11
_IUPAC = {"A": "AA", "C": "CC", "G": "GG", "T": "TT", "R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC"}
_THREE_BASES = ("B", "H", "V")


def recognises(source: Source) -> bool:
    header = source.header(*_FIRST)
    return header is not None and len(header.cells) > _N_LEADING and headers.plain(header.cells[1]).endswith("alleles")


def read(file: CallFile) -> Genotypes:
    header = file.header(*_FIRST)
    samples = list(range(_N_LEADING, len(header.cells)))
    columns = MarkerColumns(0, samples, place=(2, 3) if samples else None)
    coding = Calls(lambda word: file.allele_call(_IUPAC.get(word.upper(), word)), is_unusable=_is_unusable)
    return marker_rows.read(file, header, columns, header.cells[_N_LEADING:], coding)


def _is_unusable(word: str) -> bool:
    return spelling.is_indel(word) or word in _THREE_BASES
