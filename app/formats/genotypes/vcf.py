"""VCF: the GT of each site with at most two alleles. ALT is counted."""

import re
from dataclasses import replace

import numpy as np

from app.core.errors import InputError
from app.core.genotypes.packed import MISSING
from app.core.genotypes.sets import Genotypes
from app.core.names import first_occurrences
from app.formats import text
from app.formats.genotypes import maps, spelling
from app.formats.genotypes.call_file import CallFile
from app.formats.genotypes.calls import BAD, Place, look_up
from app.formats.genotypes.grid import read_grid
from app.formats.genotypes.scanner import SKIP, TEXT
from app.formats.genotypes.tokens import Block, LineFormat, roles
from app.formats.sources import Source

# Some callers write a male's X as haploid; PLINK too counts that as homozygous.
_GT = {"0/0": 0, "0/1": 1, "1/0": 1, "1/1": 2, "0": 0, "1": 2}
_NO_GT = re.compile(r"\.|\./[.01]|[01]/\.").fullmatch
_ID, _ALT, _FORMAT = 2, 4, 5  # Among the TEXT fields.


def recognises(source: Source) -> bool:
    return b"##fileformat=VCF" in source.start[:20] or any(line.startswith("#CHROM") for _, line in source.head[:1])


def read(file: CallFile) -> Genotypes:
    source = file.source
    header = file.header("#CHROM")
    animals = text.names(header.cells[9:], source.name)
    fields = roles(TEXT, TEXT, TEXT, TEXT, TEXT, SKIP, SKIP, SKIP, TEXT, calls=len(animals))
    several_alts, no_gt = [], []

    def decode(block: Block, _: np.ndarray | None, place: Place) -> np.ndarray:
        table = np.array([_call(word, file.missing) for word in block.words], np.uint8)
        codes = look_up(table, block.tokens)
        several_alts.append(block.contains(_ALT, ","))
        no_gt.append(_lacks_gt(source, block))
        codes[several_alts[-1] | no_gt[-1]] = MISSING
        if codes.max() == BAD:
            row, column = divmod(int(codes.argmax()), len(animals))
            word = text.shown(block.words[block.tokens[row, column]])
            raise InputError(
                f"{place(row, column)}: {word} is no diploid GT of this site. Correct it, or declare it in `missing`."
            )
        return codes

    line_format = LineFormat(header.line, header.separator, fields, stop=":")
    texts, calls = read_grid(source, line_format, animals, decode, by_marker=True, name=_ID)
    chromosomes, positions, names, ref, alt, _ = texts
    markers = maps.located(source, names, chromosomes, positions)
    pairs = spelling.alleles(ref, alt, source.name)
    multi_allelic = np.concatenate(several_alts) | _split_sites(markers.names, pairs)
    file.skip(markers.names[multi_allelic], "are multi-allelic")
    file.skip(markers.names[np.concatenate(no_gt) & ~multi_allelic], "have no GT")
    pairs[multi_allelic] = ""
    return Genotypes(animals, replace(markers, alleles=spelling.named(pairs, "unknown", file.warnings)), calls)


def _call(word: str, missing: frozenset[str]) -> int:
    gt = word.replace("|", "/").removeprefix("/")  # Since VCF 4.4 the first allele may have a phase mark too.
    if _NO_GT(gt) or (word and spelling.normal(word) in missing):
        return MISSING
    return _GT.get(gt, BAD)


def _lacks_gt(source: Source, block: Block) -> np.ndarray:
    lacking = ~np.isin(block.text(_FORMAT, clip=3), [b"GT", b"GT:"])
    rows = np.flatnonzero(lacking)
    for row, keys in zip(rows, block.text(_FORMAT, rows).tolist(), strict=True):
        if b"GT" in keys.split(b":"):
            raise InputError(
                f"{source.name}, line {block.lines[row]}: FORMAT is {text.shown(keys.decode('latin-1'))}, but the VCF "
                "specification requires GT to come first. Write the file again with GT first."
            )
    return lacking


def _split_sites(names: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Mark multi-allelic sites that are written as several lines of one name, as `bcftools norm` leaves them."""
    first = first_occurrences(names)
    repeats = np.flatnonzero(first != np.arange(len(first)))
    differ = (np.sort(pairs[repeats]) != np.sort(pairs[first[repeats]])).any(axis=1)
    return np.isin(first, first[repeats[differ]])
