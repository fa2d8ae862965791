"""PLINK text: a .ped with each animal's alleles, and a .map of the markers."""

from dataclasses import replace

import numpy as np

from app.core.errors import InputError
from app.core.genotypes.sets import Genotypes
from app.formats import text
from app.formats.genotypes import maps
from app.formats.genotypes.bed import pedigree
from app.formats.genotypes.call_file import COMPANIONS, CallFile
from app.formats.genotypes.calls import Calls, Place
from app.formats.genotypes.grid import read_grid
from app.formats.genotypes.scanner import SKIP, TEXT
from app.formats.genotypes.spelling import ALPHABETS
from app.formats.genotypes.tokens import Block, LineFormat, roles
from app.formats.headers import WHITESPACE
from app.formats.sources import Source

_FROM_ZERO = str.maketrans("01359", "12000")


def recognises(source: Source) -> bool:
    """Unlike a table, it has alleles in its first line."""
    cells = source.head[0][1][:2000].split()[6:-1] if source.head else []
    alleles = set(cells) <= {*"ACGTBIDN01234-."} and len(cells) > 2 * len(set(cells))
    return source.suffix == ".ped" or (alleles and source.suffix not in COMPANIONS)


def read(upload: CallFile) -> Genotypes:
    source, map_file = upload.source, upload.take(".map", maps.resembles)
    markers = maps.read(map_file)
    line, first = source.head[0] if source.head else (1, "")
    n_fields, n_markers = len(first.split()), len(markers)
    # Six leading fields or only the ID; then two fields a call, or one as in "AG".
    shapes = {6 + n_markers: (6, 1), 1 + 2 * n_markers: (1, 2), 6 + 2 * n_markers: (6, 2)}
    n_leading, step = shapes.get(n_fields, (0, 0))
    if not step or (step == 1 and len(first.split()[-1]) != 2):
        raise InputError(
            f"{source.name}, line {line}: {n_fields:,} fields, where the {n_markers:,} markers of {map_file.name} need "
            f"{6 + 2 * n_markers:,}. Send the .ped and the .map of one whole set."
        )
    leading = (SKIP, TEXT, TEXT, TEXT, SKIP, SKIP) if n_leading == 6 else (TEXT,)
    respelling = _FROM_ZERO if _has_allele_zero(source, n_leading) else {}
    coding = Calls(lambda word: upload.allele_call(word.translate(respelling)), codings=tuple(ALPHABETS))

    def decode(block: Block, _: np.ndarray | None, place: Place) -> np.ndarray:
        return coding.read(block.words, block.tokens[:, ::step], block.tokens[:, step - 1 :: step], None, place)

    layout = LineFormat(0, WHITESPACE, roles(*leading, calls=step * n_markers))
    texts, calls = read_grid(source, layout, markers.names, decode, by_marker=False)
    animals, parents = pedigree(source, *texts) if n_leading == 6 else (text.names(texts[0], source.name), None)
    return Genotypes(
        animals, replace(markers, alleles=coding.finish(calls, n_markers, upload.warnings)), calls, parents
    )


def _has_allele_zero(source: Source, n_leading: int) -> bool:
    """`--recode 01` writes the alleles as 0 and 1, and so needs another sign for no call."""
    alleles = "".join(field for _, line in source.head for field in line[:20_000].split()[n_leading:])
    return "1" in alleles and "0" in alleles and not set(alleles) & set("24ABCGT")
