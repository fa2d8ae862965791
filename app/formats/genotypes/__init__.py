"""Genotype files of every format, through one function. A new format is one module and one row of FORMATS."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from app.core.errors import InputError
from app.core.genotypes.sets import Genotypes
from app.core.names import examples
from app.formats.genotypes import axiom, bed, blupf90, finalreport, hapmap, ped, raw, spelling, table, vcf
from app.formats.genotypes.call_file import COMPANIONS, CallFile
from app.formats.genotypes.repeats import without_repeats
from app.formats.limits import Limits
from app.formats.sources import Source, open_sources
from app.formats.tables import doubts


class Format(NamedTuple):
    recognises: Callable[[Source], bool]
    read: Callable[[CallFile], Genotypes]


# The first format that recognises one of the files is the upload's.
FORMATS = {
    "plink": Format(bed.recognises, bed.read),
    "vcf": Format(vcf.recognises, vcf.read),
    "finalreport": Format(finalreport.recognises, finalreport.read),
    "axiom": Format(axiom.recognises, axiom.read),
    "hapmap": Format(hapmap.recognises, hapmap.read),
    "raw": Format(raw.recognises, raw.read),
    "blupf90": Format(blupf90.recognises, blupf90.read),
    "ped": Format(ped.recognises, ped.read),
    "table": Format(table.recognises, table.read),
    "transposed_table": Format(table.recognises, table.read_transposed),
}
# Relatives of those formats, which their readers would refuse with a misleading message.
_NOT_READ = (".tped", ".traw", ".pgen", ".bcf")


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
    limits: Limits = Limits(),  # noqa: B008 (frozen)
) -> GenotypeFile:
    """Read one genotype set from files given as (the user's name for it, path). `missing` lists more no-call words."""
    if format is not None and format not in FORMATS:
        raise InputError(f"There is no format {format!r}. Leave `format` out, or use one of: {', '.join(FORMATS)}.")
    sources = open_sources(files, limits)
    format, source = _recognise(sources, format)
    upload = CallFile(source, [one for one in sources if one is not source], spelling.no_calls(missing))
    genotypes = FORMATS[format].read(upload)
    if "" in genotypes.animals or "" in genotypes.markers.names:
        raise InputError(f"{source.name} has an animal or a marker whose name is only blanks. Give it a name.")
    genotypes = without_repeats(genotypes, source.name, upload.warnings)
    upload.warnings += doubts.about_ids(genotypes.animals)
    if upload.others:
        upload.warnings.append(f"These files were not used: {examples([one.name for one in upload.others])}.")
    return GenotypeFile(genotypes, format, upload.warnings)


def _recognise(sources: list[Source], format: str | None) -> tuple[str, Source]:
    if format is None and (unread := [one.name for one in sources if one.suffix in _NOT_READ]):
        raise InputError(f"{unread[0]} is in a format that is not read. Send a VCF, or PLINK's .bed, .bim and .fam.")
    for name in [format] if format else FORMATS:
        found = list(filter(FORMATS[name].recognises, sources))
        if len(found) > 1:
            raise InputError(
                f"The upload has {len(found)} files of calls ({examples([one.name for one in found])}). Send each as "
                "a genotype set of its own; a model can be trained on several."
            )
        if found:
            return name, found[0]
    if len(sources) == 1 and (format or sources[0].is_text) and sources[0].suffix not in COMPANIONS:
        return format or "table", sources[0]  # Its reader will say where the fault is.
    raise InputError(
        f"No file of calls was recognised in {examples([one.name for one in sources])}. The formats are "
        f"{', '.join(FORMATS)}, each plain, gzipped or zipped. "
        "Send PLINK's .bed, .bim and .fam, or .ped and .map, together, and save a workbook as CSV."
    )
