"""PLINK text: a .ped with each animal's alleles, and a .map of the markers."""

import numpy as np

from app.core.errors import InputError
from app.core.genotypes.sets import Genotypes
from app.formats import text
from app.formats.genotypes import axiom, maps, plink_ids, spelling
from app.formats.genotypes.call_file import COMPANIONS, CallFile
from app.formats.genotypes.calls import Calls, Place
from app.formats.genotypes.grid import read_grid
from app.formats.genotypes.scanner import TEXT
from app.formats.genotypes.spelling import ALPHABETS, Meaning
from app.formats.genotypes.tokens import Block, LineFormat, roles
from app.formats.headers import WHITESPACE
from app.formats.sources import Source

_ALLELES = frozenset("ACGTBIDN01234-.")
_FROM_ZERO = str.maketrans("01359", "12000")


def recognises(source: Source) -> bool:
    """Unlike a table, it has alleles in its first line."""
    if source.suffix == ".ped":
        return True
    if not source.records or source.suffix in COMPANIONS:
        return False
    cells = source.records[0][1][:2000].split()[6:-1]
    n_alleles = sum(cell in _ALLELES for cell in cells)
    return n_alleles > 0.9 * len(cells) and len(cells) > 2 * len(set(cells))


def read(file: CallFile) -> Genotypes:
    source = file.source
    map_file = file.companion(".map", maps.resembles)
    if map_file is None:
        raise InputError(f"{source.name} does not name its markers. Send its .map with it, in the same upload.")
    markers, negative = maps.read(map_file)
    file.skip(negative, "have a negative position, which PLINK leaves out")
    n_leading, step = _shape(source, map_file, len(markers))
    respelling = _FROM_ZERO if _has_allele_zero(source, n_leading) else {}

    def meaning(word: str) -> Meaning:
        word = word.translate(respelling)
        return file.allele_call(word) if step == 1 else spelling.one_allele(word, file.missing)

    coding = Calls(meaning, codings=tuple(ALPHABETS), is_unusable=spelling.is_indel)

    def decode(block: Block, _: np.ndarray | None, place: Place) -> np.ndarray:
        return coding.read(block.words, block.tokens[:, ::step], block.tokens[:, step - 1 :: step], None, place)

    leading = plink_ids.ROLES if n_leading == 6 else (TEXT,)
    line_format = LineFormat(source.n_comment_lines, WHITESPACE, roles(*leading, calls=step * len(markers)))
    texts, calls = read_grid(source, line_format, markers.names, decode, by_marker=False, name=int(n_leading == 6))
    markers = file.finish(coding, calls, markers)
    if n_leading == 6:
        animals, parents = plink_ids.animals_and_parents(file, source, texts)
        return Genotypes(animals, markers, calls, parents)
    samples = text.names(texts[0], source.name).tolist()  # Axiom's export has only the sample's file name.
    return Genotypes(np.array([axiom.without_file_suffix(sample) for sample in samples]), markers, calls)


def _shape(source: Source, map_file: Source, n_markers: int) -> tuple[int, int]:
    """Return the leading fields, six or only the ID, and the fields of a call: two, or one as in "AG"."""
    line, first = source.records[0] if source.records else (1, "")
    fields = first.split()
    if len(fields) == 6 + 2 * n_markers:
        return 6, 2
    if len(fields) == 6 + n_markers and 2 * sum(len(call) == 2 for call in fields[6:]) > n_markers:
        return 6, 1
    if len(fields) == 1 + 2 * n_markers:
        return 1, 2
    raise InputError(
        f"{source.name}, line {line}: {len(fields):,} fields, where the {n_markers:,} markers of {map_file.name} need "
        f"{6 + 2 * n_markers:,}. Send the .ped and the .map of one whole set."
    )


def _has_allele_zero(source: Source, n_leading: int) -> bool:
    """`--recode 01` writes the alleles as 0 and 1, and so needs another sign for no call."""
    alleles = "".join(field for _, line in source.records for field in line[:20_000].split()[n_leading:])
    return "1" in alleles and "0" in alleles and not set(alleles) & set("24ABCGT")
