"""Axiom calls: one row a probe set, and for each sample one column, or two of one name (AB, then nucleotides)."""

import re
from itertools import islice

import numpy as np

from app.core.genotypes.sets import Genotypes, Markers
from app.formats import headers, text
from app.formats.genotypes import spelling
from app.formats.genotypes.call_file import CallFile
from app.formats.genotypes.calls import Calls, Place
from app.formats.genotypes.grid import read_grid
from app.formats.genotypes.namings import SecondNaming
from app.formats.genotypes.scanner import CALL, SKIP, TEXT
from app.formats.genotypes.tokens import Block, LineFormat, blocks, roles
from app.formats.sources import Source

# Numbers count allele B. −1 is no call, and −2 an off-target variant.
_CODES = {"0": "AA", "1": "AB", "2": "BB", "-1": "", "-2": "", "OTV": ""}
_FILE_SUFFIX = re.compile(
    r"\.(?:CEL|(?:AxiomGT1\.)?CHP)(?:[_ ](?:call[_ ]codes?|forward[_ ]strand[_ ]base[_ ]calls?))?$", re.I
)
_ANNOTATIONS = frozenset({
    "affysnpid", "dbsnprsid", "extendedrsid", "chrid", "chromosome", "start", "stop", "position", "chromosomestart",
    "chromosomestop", "chromosomalposition", "physicalposition", "strand", "flank", "allelea", "alleleb", "refallele",
    "altallele", "cytoband", "conversiontype", "bestprobeset", "bestandrecommended", "custid",
})  # fmt: skip


def recognises(source: Source) -> bool:
    return source.header("probeset_id") is not None


def read(upload: CallFile) -> Genotypes:
    source = upload.source
    skip, separator, header = upload.header("probeset_id")
    fields = roles(TEXT, *[SKIP if headers.plain(cell) in _ANNOTATIONS else CALL for cell in header[1:]])
    samples = text.names([_FILE_SUFFIX.sub("", header[k]) for k in np.flatnonzero(fields == CALL)], source.name)
    ab, bases = _paired(upload, samples, LineFormat(skip, separator, fields))
    coding = Calls(lambda word: upload.whole_call(_as_letters(word, upload.missing)))
    second, numbers_seen = SecondNaming(), set()

    def decode(block: Block, markers: np.ndarray | None, place: Place) -> np.ndarray:
        tokens = block.tokens[:, ab]
        codes = coding.read(block.words, tokens, tokens, markers, place)
        numbers_seen.update({"0", "1", "2"} & set(block.words))
        if bases and markers is not None:
            meanings = [upload.whole_call(word) for word in block.words]
            second.read(meanings, block.tokens[:, bases], block.tokens[:, bases], markers, codes, place)
        return codes

    (names,), calls = read_grid(source, LineFormat(skip, separator, fields), samples[ab], decode, by_marker=True)
    alleles = coding.finish(calls, len(names), upload.warnings)
    if bases and "ab" in alleles:
        alleles["observed"] = second.finish(coding.swapped)
    elif numbers_seen and "ab" in alleles:
        alleles = {"coded": alleles["ab"]}
    return Genotypes(samples[ab], Markers(text.names(names, source.name), alleles), calls)


def _as_letters(word: str, missing: frozenset[str]) -> str:
    normal = spelling.normal(word)
    return "" if normal in missing else _CODES.get(normal, word)


def _paired(upload: CallFile, samples: np.ndarray, layout: LineFormat) -> tuple[slice, slice | None]:
    """Return the columns of the calls, and those of their nucleotides where each sample has both."""
    if len(samples) and np.array_equal(samples[::2], samples[1::2]):
        for block in islice(blocks(upload.source, layout), 1):
            is_base = np.array([upload.whole_call(word).codings == (spelling.NUCLEOTIDES,) for word in block.words])
            sides = sorted(
                [slice(0, None, 2), slice(1, None, 2)], key=lambda side: is_base[block.tokens[:, side]].any()
            )
            if is_base[block.tokens[:, sides[0]]].any() != is_base[block.tokens[:, sides[1]]].any():
                return sides[0], sides[1]
    return slice(None), None
