"""Genotype files of every format, through one function. A new format is one module and one row of FORMATS."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from app.core.errors import InputError
from app.core.genotypes.sets import Genotypes
from app.core.names import examples
from app.formats.genotypes import (
    alpha,
    axiom,
    bed,
    blupf90,
    finalreport,
    full_table,
    hapmap,
    ped,
    raw,
    spelling,
    table,
    tassel,
    unsupported,
    vcf,
)
from app.formats.genotypes.call_file import COMPANIONS, CallFile
from app.formats.genotypes.delivery import assemble
from app.formats.limits import Limits
from app.formats.sources import Source, open_sources
from app.formats.tables import doubts


class Format(NamedTuple):
    recognises: Callable[[Source], bool]
    read: Callable[[CallFile], Genotypes]
    takes_id_column: bool = False


# The first format that recognises one of the files is the upload's.
FORMATS = {
    "plink": Format(bed.recognises, bed.read, takes_id_column=True),
    "vcf": Format(vcf.recognises, vcf.read),
    "finalreport": Format(finalreport.recognises, finalreport.read, takes_id_column=True),
    "full_data_table": Format(full_table.recognises, full_table.read),
    "axiom": Format(axiom.recognises, axiom.read),
    "hapmap": Format(hapmap.recognises, hapmap.read),
    "tassel_numeric": Format(tassel.recognises, tassel.read),
    "raw": Format(raw.recognises, raw.read, takes_id_column=True),
    "blupf90": Format(blupf90.recognises, blupf90.read),
    "alpha": Format(alpha.recognises, alpha.read),
    "ped": Format(ped.recognises, ped.read, takes_id_column=True),
    "table": Format(table.recognises, table.read, takes_id_column=True),
    "transposed_table": Format(table.recognises, table.read_transposed),
}


@dataclass(frozen=True)
class GenotypeFile:
    genotypes: Genotypes
    format: str
    warnings: list[str]


def read_genotypes(
    files: list[tuple[str, Path]],
    *,
    format: str | None = None,
    missing: Sequence[str] = (),
    id_column: str | None = None,
    limits: Limits = Limits(),  # noqa: B008 (frozen)
) -> GenotypeFile:
    """Read one genotype set from files given as (the user's name for it, path).

    `missing` lists more no-call words. `id_column` names the column of animal IDs, where a format has a choice.
    """
    if format is not None and format not in FORMATS:
        raise InputError(f"There is no format {format!r}. Leave `format` out, or use one of: {', '.join(FORMATS)}.")
    sources = open_sources(files, limits)
    name, found = _recognise(sources, format)
    if id_column and not FORMATS[name].takes_id_column:
        raise InputError(f"{found[0].name} is in the format {name}, which has no choice of IDs. Leave `id_column` out.")
    others = [one for one in sources if one not in found]
    no_calls = spelling.no_calls(missing)
    call_files = [CallFile(one, others, no_calls, id_column or None, format is not None) for one in found]
    genotypes, warnings = assemble(call_files, FORMATS[name].read)
    warnings += doubts.about_ids(genotypes.animals)
    unused = [one.name for one in others if not any(one in file.used for file in call_files)]
    if unused:
        warnings.append(f"These files were not used: {examples(unused)}.")
    return GenotypeFile(genotypes, name, warnings)


def _recognise(sources: list[Source], format: str | None) -> tuple[str, list[Source]]:
    """Return the format, and the files of calls in the order of their names."""
    for source in sources:
        unsupported.check(source, by_suffix=format is None)
    for name in [format] if format else FORMATS:
        found = [source for source in sources if FORMATS[name].recognises(source)]
        if found:
            return name, sorted(found, key=_natural_order)
    only = sources[0]
    if len(sources) == 1 and (format or only.is_text) and only.suffix not in COMPANIONS:
        return format or "table", [only]  # Its reader will say where the fault is.
    raise InputError(
        f"No file of calls was recognised in {examples([one.name for one in sources])}. The formats are "
        f"{', '.join(FORMATS)}, each plain, gzipped or zipped. "
        "Send PLINK's .bed, .bim and .fam, or .ped and .map, together, and save a workbook as CSV."
    )


def _natural_order(source: Source) -> str:
    """Put chr2 before chr10."""
    return re.sub("[0-9]+", lambda number: number[0].zfill(20), source.name)
