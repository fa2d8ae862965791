"""Relatives of our formats, which their readers would misread, or refuse with a misleading message."""

import re

from app.core.errors import InputError
from app.formats.sources import Source

_CONVERT = "Send a VCF, or PLINK's .bed, .bim and .fam."
_SUFFIXES = (".tped", ".traw", ".pgen", ".bcf", ".bgen", ".lgen")
# What a header line looks like, what it is, and what to send.
_LAYOUTS = [
    (
        re.compile(r'"?AlleleID"?[,;\t]|"?CloneID"?[,;\t].*(?:AlleleSequence|CallRate)', re.I),
        "a DArT report",
        "Its 0, 1 and 2 are not counts of an allele. Convert it to VCF or PLINK, as dartR's gl2vcf and gl2plink do.",
    ),
    (
        re.compile(r"\s*ID\s.{0,20}Genotypes\s*\(", re.I),
        "QMSim's output",
        "Send counts of 0, 1 and 2 as a table, or as BLUPF90 takes them.",
    ),
    (re.compile(r"ID_1 ID_2 missing"), "part of an Oxford set", _CONVERT),
    (re.compile(r"CHR\tSNP\t\(C\)M\tPOS\tCOUNTED"), "PLINK's .traw", _CONVERT),
    (
        re.compile(r"\s*ID\s+Chip\s+(?:Call|Genotype)", re.I),
        "FImpute's layout",
        "Remove the header and the chip column, and send one chip at a time with its map.",
    ),
]


def check(source: Source, *, by_suffix: bool) -> None:
    if by_suffix and source.suffix in _SUFFIXES:
        raise InputError(f"{source.name} is in a format that is not read. {_CONVERT}")
    for _, line in source.head[:15]:
        for header, layout, advice in _LAYOUTS:
            if header.match(line[:2000]):
                raise InputError(f"{source.name} is {layout}, a format that is not supported. {advice}")
