"""HapMap: eleven columns about the marker, then calls of two letters or of one IUPAC letter."""

from dataclasses import replace

from app.core.genotypes.sets import Genotypes
from app.formats import headers, text
from app.formats.genotypes.call_file import CallFile
from app.formats.genotypes.calls import Calls
from app.formats.genotypes.grid import one_field_a_call, read_grid
from app.formats.genotypes.maps import located
from app.formats.genotypes.scanner import SKIP, TEXT
from app.formats.genotypes.tokens import LineFormat, roles
from app.formats.sources import Source

_FIRST = ("rs#", "rsid")
_IUPAC = {"A": "AA", "C": "CC", "G": "GG", "T": "TT", "R": "AG", "Y": "CT", "S": "CG", "W": "AT", "K": "GT", "M": "AC"}


def recognises(source: Source) -> bool:
    found = source.header(*_FIRST)
    return found is not None and len(found[2]) > 11 and headers.plain(found[2][1]).endswith("alleles")


def read(upload: CallFile) -> Genotypes:
    source = upload.source
    skip, separator, header = upload.header(*_FIRST)
    animals = text.names(header[11:], source.name)
    layout = LineFormat(skip, separator, roles(TEXT, SKIP, TEXT, TEXT, *[SKIP] * 7, calls=len(animals)))
    coding = Calls(lambda word: upload.allele_call(_IUPAC.get(word.upper(), word)))
    texts, calls = read_grid(source, layout, animals, one_field_a_call(coding), by_marker=True)
    markers = located(source, *texts)
    return Genotypes(animals, replace(markers, alleles=coding.finish(calls, len(markers), upload.warnings)), calls)
