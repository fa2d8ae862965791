"""PLINK's `--recode A` table, whose headings end in the counted allele: rs1_A, or rs1_A(/G) with the other too."""

import re

import numpy as np

from app.core.errors import InputError
from app.core.genotypes.sets import Genotypes, Markers
from app.formats import text
from app.formats.genotypes import spelling
from app.formats.genotypes.bed import pedigree
from app.formats.genotypes.call_file import CallFile
from app.formats.genotypes.calls import Calls
from app.formats.genotypes.grid import one_field_a_call, read_grid
from app.formats.genotypes.scanner import SKIP, TEXT
from app.formats.genotypes.tokens import LineFormat, roles
from app.formats.sources import Source

_LEADING = ["FID", "IID", "PAT", "MAT", "SEX", "PHENOTYPE"]
_HEADING = re.compile(r"(.+)_(?:HET|([A-Za-z]+|[0-4.*-]|<\w+>)(?:\(/([^()]+)\))?)")


def recognises(source: Source) -> bool:
    found = source.header("FID")
    return found is not None and [cell.upper().lstrip("#") for cell in found[2][:6]] == _LEADING


def read(upload: CallFile) -> Genotypes:
    source = upload.source
    skip, separator, header = upload.header("FID")
    fields = roles(SKIP, TEXT, TEXT, TEXT, SKIP, SKIP, calls=max(0, len(header) - 6))
    headings = []
    for k, cell in enumerate(header[6:], 6):
        match = _HEADING.fullmatch(cell)
        if match is None:
            raise InputError(
                f"{source.name}, line {skip}: the heading {text.shown(cell)} does not end in the counted allele, "
                "as rs1_A does. Send the file as PLINK wrote it, or as a table with one ID column."
            )
        if match[2]:
            headings.append(match.groups(""))
        else:  # `--recode AD` adds a column for dominance.
            fields[k] = SKIP
    names = text.names([heading[0] for heading in headings], source.name)
    coding = Calls(upload.whole_call, codings=(spelling.COUNTS,))
    texts, calls = read_grid(
        source, LineFormat(skip, separator, fields), names, one_field_a_call(coding), by_marker=False
    )
    coding.finish(calls, len(names), upload.warnings)
    counted, other = (
        np.array([one[k].encode("ascii", "replace")[: text.MAX_NAME + 1] for one in headings]) for k in (1, 2)
    )
    alleles = spelling.named(spelling.alleles(other, counted, source.name), "unknown", upload.warnings)
    animals, parents = pedigree(source, *texts)
    return Genotypes(animals, Markers(names, alleles), calls, parents)
