"""VCF: the GT of each site with at most two alleles. ALT is counted."""

import re
from dataclasses import replace

import numpy as np

from app.core.errors import InputError
from app.core.genotypes import packed
from app.core.genotypes.packed import MISSING
from app.core.genotypes.sets import Genotypes
from app.core.names import first_occurrences
from app.formats import text
from app.formats.genotypes import spelling
from app.formats.genotypes.call_file import CallFile
from app.formats.genotypes.calls import BAD, Place, look_up
from app.formats.genotypes.grid import read_grid
from app.formats.genotypes.maps import located
from app.formats.genotypes.scanner import SKIP, TEXT
from app.formats.genotypes.tokens import Block, LineFormat, roles
from app.formats.sources import Source

# Some callers write a male's X as haploid; PLINK too counts that as homozygous.
_GT = {"0/0": 0, "0/1": 1, "1/0": 1, "1/1": 2, "0": 0, "1": 2}
_NO_GT = re.compile(r"\.|\./[.01]|[01]/\.").fullmatch
_ID, _ALT, _FORMAT = 2, 4, 5  # Among the TEXT fields.


def recognises(source: Source) -> bool:
    return b"##fileformat=VCF" in source.start[:20] or any(line.startswith("#CHROM") for _, line in source.head[:1])


def read(upload: CallFile) -> Genotypes:
    source = upload.source
    skip, separator, header = upload.header("#CHROM")
    animals = text.names(header[9:], source.name)
    fields = roles(TEXT, TEXT, TEXT, TEXT, TEXT, SKIP, SKIP, SKIP, TEXT, calls=len(animals))
    usable = []

    def decode(block: Block, _: np.ndarray | None, place: Place) -> np.ndarray:
        table = np.array([_call(word, upload.missing) for word in block.words], np.uint8)
        codes = look_up(table, block.tokens)
        usable.append(~block.contains(_ALT, ",") & np.isin(block.text(_FORMAT, clip=3), [b"GT", b"GT:"]))
        codes[~usable[-1]] = MISSING
        if codes.max() == BAD:
            row, column = divmod(int(codes.argmax()), len(animals))
            word = text.shown(block.words[block.tokens[row, column]])
            raise InputError(
                f"{place(row, column)}: {word} is no diploid GT of this site. Correct it, or declare it in `missing`."
            )
        return codes

    texts, calls = read_grid(
        source, LineFormat(skip, separator, fields, ":"), animals, decode, by_marker=True, name=_ID
    )
    chromosomes, positions, names, ref, alt, _ = texts
    markers, pairs = located(source, names, chromosomes, positions), spelling.alleles(ref, alt, source.name)
    kept = np.flatnonzero(np.concatenate(usable) & ~_split_sites(markers.names, pairs))
    if not len(kept):
        raise InputError(f"{source.name} has no site with two alleles and a GT. Send called, biallelic genotypes.")
    if len(kept) < len(markers):
        upload.warnings.append(f"Skipped {len(markers) - len(kept):,} sites that are multi-allelic or have no GT.")
        markers, pairs, calls = markers.take(kept), pairs[kept], packed.take(calls, np.arange(len(animals)), kept)
    return Genotypes(animals, replace(markers, alleles=spelling.named(pairs, "unknown", upload.warnings)), calls)


def _call(word: str, missing: frozenset[str]) -> int:
    gt = word.replace("|", "/").removeprefix("/")  # Since VCF 4.4 the first allele may have a phase mark too.
    return MISSING if _NO_GT(gt) or (word and spelling.normal(word) in missing) else _GT.get(gt, BAD)


def _split_sites(names: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    """Mark multi-allelic sites that are written as several lines of one name, as `bcftools norm` leaves them."""
    first = first_occurrences(names)
    repeats = np.flatnonzero(first != np.arange(len(first)))
    differ = (np.sort(pairs[repeats]) != np.sort(pairs[first[repeats]])).any(axis=1)
    return np.isin(first, first[repeats[differ]])
