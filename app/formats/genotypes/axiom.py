"""Axiom calls: one row a probe set, and for each sample one column, or two of one name (AB, then nucleotides)."""

import re
from dataclasses import replace

from app.core.genotypes.sets import Genotypes
from app.formats import headers
from app.formats.genotypes import marker_rows, spelling
from app.formats.genotypes.call_file import CallFile
from app.formats.genotypes.calls import Calls
from app.formats.genotypes.marker_rows import MarkerColumns
from app.formats.genotypes.spelling import Meaning
from app.formats.headers import Header
from app.formats.sources import Source

# Numbers count allele B. −1 is no call, and −2 an off-target variant. A single letter is a haploid call.
_CODES = {"0": "AA", "1": "AB", "2": "BB", "-1": "", "-2": "", "OTV": "", "OTV_1": "", "NOCALL_1": "", "ZEROCN": ""}
_CODES |= {letter: 2 * letter for letter in "ABCGT"}
_FURTHER_ALLELE = re.compile("[A-F]{2}|[3-9]|[1-9][0-9]")  # A multi-allelic probe set goes on to C, and past code 2.
_FILE_SUFFIX = re.compile(
    r"\.(?:CEL|(?:AxiomGT1\.)?CHP)(?:[_ ](?:call[_ ]codes?|forward[_ ]strand[_ ]base[_ ]calls?))?$", re.I
)
_SIGNAL = re.compile(r"\.(?:CEL|CHP)[_ ]\w", re.I)  # As in a.CEL_confidence.


def recognises(source: Source) -> bool:
    """The tables of metrics that come with the calls start with the same heading."""
    header = source.header("probeset_id")
    return header is not None and not all(map(marker_rows.is_annotation, header.cells[1:4] or [""]))


def without_file_suffix(sample: str) -> str:
    return _FILE_SUFFIX.sub("", sample)


def read(file: CallFile) -> Genotypes:
    header = file.header("probeset_id")
    words_seen = set()

    def meaning(word: str) -> Meaning:
        words_seen.add(word)
        normal = spelling.normal(word)
        return file.whole_call("" if normal in file.missing else _CODES.get(normal, word))

    coding = Calls(meaning, is_unusable=_is_unusable)
    columns = _columns(file, header, coding)
    ids = [without_file_suffix(header.cells[k]) for k in columns.samples]
    words_seen.clear()
    genotypes = marker_rows.read(file, header, columns, ids, coding)
    alleles = genotypes.markers.alleles
    if list(alleles) == ["ab"] and words_seen & {"0", "1", "2"}:
        return replace(genotypes, markers=replace(genotypes.markers, alleles={"coded": alleles["ab"]}))
    return genotypes


def _is_unusable(word: str) -> bool:
    return spelling.is_indel(word) or bool(_FURTHER_ALLELE.fullmatch(word))


def _columns(file: CallFile, header: Header, coding: Calls) -> MarkerColumns:
    cells = header.cells
    signals = {k for k, cell in enumerate(cells) if _SIGNAL.search(cell) and not _FILE_SUFFIX.search(cell)}
    suffixed = [k for k, cell in enumerate(cells) if _FILE_SUFFIX.search(cell)]
    samples = suffixed if signals else marker_rows.sample_columns(file, header, coding, certain=suffixed)
    place = marker_rows.find_place(header, [0, *samples])
    ids = [without_file_suffix(cells[k]) for k in samples]
    if samples and ids[::2] == ids[1::2]:
        first, second = samples[::2], samples[1::2]
        if _has_nucleotides(file, header, first):
            first, second = second, first
        if _has_nucleotides(file, header, second) and not _has_nucleotides(file, header, first):
            return MarkerColumns(0, first, {"observed": second}, place)
    return MarkerColumns(0, samples, place=place)


def _has_nucleotides(file: CallFile, header: Header, columns: list[int]) -> bool:
    """A multi-allelic call code may have a C too, but then stands among calls with a B."""
    rows = [headers.split(line, header.separator) for number, line in file.source.head if number > header.line]
    words = {row[k] for row in rows for k in columns if k < len(row)}
    bases = [word for word in words if file.whole_call(word).codings == (spelling.NUCLEOTIDES,)]
    has_b = any(file.whole_call(word).codings == (spelling.AB,) for word in words)
    return bool(bases) and not has_b
