"""PLINK's `--recode A` table, whose headings end in the counted allele: rs1_A, or rs1_A(/G) with the other too."""

import re

import numpy as np

from app.core.errors import InputError
from app.core.genotypes.sets import Genotypes, Markers
from app.formats import text
from app.formats.genotypes import plink_ids, spelling
from app.formats.genotypes.call_file import CallFile
from app.formats.genotypes.calls import Calls
from app.formats.genotypes.grid import one_field_a_call, read_grid
from app.formats.genotypes.scanner import SKIP
from app.formats.genotypes.tokens import LineFormat, roles
from app.formats.sources import Source

_LEADING = ["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE"]
_HEADING = re.compile(r"(.+)_(?:HET|([A-Za-z]+|[0-4.*-]|<\w+>)(?:\(/([^()]+)\))?)")


def recognises(source: Source) -> bool:
    header = source.header("FID")
    return header is not None and [cell.upper().lstrip("#") for cell in header.cells[:6]] == _LEADING


def read(file: CallFile) -> Genotypes:
    source = file.source
    header = file.header("FID")
    fields = roles(*plink_ids.ROLES, calls=max(0, len(header.cells) - 6))
    names, counted, other = [], [], []
    for k, cell in enumerate(header.cells[6:], 6):
        match = _HEADING.fullmatch(cell)
        if match is None:
            raise InputError(
                f"{source.name}, line {header.line}: the heading {text.shown(cell)} does not end in the counted "
                "allele, as rs1_A does. Send the file as PLINK wrote it, or as a table with one ID column."
            )
        if match[2]:
            names.append(match[1])
            counted.append(match[2])
            other.append(match[3] or "")
        else:  # `--recode AD` adds a column for dominance.
            fields[k] = SKIP
    marker_names = text.names(names, source.name)
    coding = Calls(file.whole_call, codings=(spelling.COUNTS,))
    line_format = LineFormat(header.line, header.separator, fields)
    texts, calls = read_grid(source, line_format, marker_names, one_field_a_call(coding), by_marker=False, name=1)
    coding.finish(calls, len(names), file.warnings)
    pairs = spelling.alleles(_as_bytes(other), _as_bytes(counted), source.name)
    markers = Markers(marker_names, spelling.named(pairs, "unknown", file.warnings))
    animals, parents = plink_ids.animals_and_parents(file, source, texts)
    return Genotypes(animals, markers, calls, parents)


def _as_bytes(alleles: list[str]) -> np.ndarray:
    return np.array([allele.encode("ascii", "replace")[: text.MAX_NAME + 1] for allele in alleles])
