"""The layouts with one row a marker: which columns are samples, and their calls."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from app.core.errors import InputError
from app.core.genotypes.sets import Genotypes, Markers
from app.core.names import examples
from app.formats import headers, text
from app.formats.genotypes import maps
from app.formats.genotypes.call_file import CallFile
from app.formats.genotypes.calls import Calls, Place
from app.formats.genotypes.grid import read_grid, without_summaries
from app.formats.genotypes.namings import SecondNaming
from app.formats.genotypes.scanner import CALL, SKIP, TEXT
from app.formats.genotypes.spelling import COUNTS, NO_CALL
from app.formats.genotypes.tokens import Block, LineFormat
from app.formats.headers import Header

# Headings of columns about the marker, as `headers.plain` spells them. Most are Axiom's annotations and metrics.
_ANNOTATION = re.compile(
    "|".join([
        *maps.CHROMOSOME_NAMES, *maps.POSITION_NAMES, *headers.SUMMARY_NAMES,
        "affysnpid", "dbsnp.*", "extendedrsid", "cust(id|genes|traits)", "stop", "chromosomestop", "positionend", "cm",
        "strand.*", "flank", "alleles?[ab]?", "(ref|alt|minor|major)(allele)?", "orderedalleles", "allelecount",
        "cytoband", "associatedgene", "genome", "conversiontype", "bestprobeset", "bestandrecommended", "cr",
        "(hom)?fld", "hetso", "homro", "homhet", "nminorallele", "nclus", "n(aa|ab|bb|nc|a|b|cn0|otv)", "hemizygous",
        "specialsnpchr", "gendermetrics", "hwp(value)?", "hwstatistic", "hwchisquared.*", "minorallelefrequency", "maf",
        "(aa|ab|bb)(mean|var)[xy].*", "meany.*", "mmd", "callmodified", "snppriority", "callrate", "otv",
    ])
)  # fmt: skip


@dataclass(frozen=True)
class MarkerColumns:
    """Indices into a header. `spelt_again` has, for other namings of the alleles, one more column for each sample."""

    name: int
    samples: list[int]
    spelt_again: dict[str, list[int]] = field(default_factory=dict)
    place: tuple[int, int] | None = None  # The chromosome and the position.


def read(
    file: CallFile, header: Header, columns: MarkerColumns, ids: list[str], coding: Calls, *, stop: str = "\n"
) -> Genotypes:
    """Read the rows under `header`; `ids` name the samples' animals, and a call ends early at `stop`."""
    source = file.source
    animals = text.names(ids, source.name)
    described = [columns.name, *(columns.place or ())]
    roles = np.full(len(header.cells), SKIP, np.uint8)
    roles[described] = TEXT
    for indices in (columns.samples, *columns.spelt_again.values()):
        roles[indices] = CALL
    token_of = np.cumsum(roles == CALL) - 1
    text_of = np.cumsum(roles == TEXT) - 1
    seconds = {naming: SecondNaming() for naming in columns.spelt_again}

    def decode(block: Block, rows: np.ndarray | None, place: Place) -> np.ndarray:
        tokens = block.tokens.take(token_of[columns.samples], axis=1) if seconds else block.tokens
        codes = coding.read(block.words, tokens, tokens, rows, place)
        for naming, second in seconds.items():
            assert rows is not None
            tokens = block.tokens.take(token_of[columns.spelt_again[naming]], axis=1)
            second.read([file.whole_call(word) for word in block.words], tokens, tokens, rows, codes, place)
        return codes

    line_format = LineFormat(header.line, header.separator, roles, stop)
    name = text_of[columns.name]
    sift = partial(without_summaries, name=name, warnings=file.warnings)
    texts, calls = read_grid(source, line_format, animals, decode, by_marker=True, name=name, sift=sift)
    fields = [texts[text_of[k]] for k in described]
    markers = maps.located(source, *fields) if columns.place else Markers(text.names(fields[0], source.name))
    markers = file.finish(coding, calls, markers)
    alleles = dict(markers.alleles)
    for naming, second in seconds.items():
        alleles |= second.finish(naming, coding.swapped)
    return Genotypes(animals, replace(markers, alleles=alleles), calls)


def is_annotation(heading: str) -> bool:
    return bool(_ANNOTATION.fullmatch(headers.plain(heading)))


def find_place(header: Header, taken: list[int]) -> tuple[int, int] | None:
    """Return the columns of the chromosome and the position, if those not `taken` have both."""
    others = sorted(set(range(len(header.cells))) - set(taken))
    chromosomes = [k for k in others if headers.plain(header.cells[k]) in maps.CHROMOSOME_NAMES]
    positions = [k for k in others if headers.plain(header.cells[k]) in maps.POSITION_NAMES]
    return (chromosomes[0], positions[0]) if chromosomes and positions else None


def sample_columns(
    file: CallFile, header: Header, coding: Calls, *, name: int = 0, certain: Sequence[int] = ()
) -> list[int]:
    """Return the columns after `name` that are samples, and warn of any others but the map's.

    Programs put what they know of a marker before the samples or after them. Such a column is known by its heading,
    or by holding something else than the samples do. Where some columns are `certain`, others need letters too.
    """
    kinds = {k: kind for k, kind in _kinds(file, header, coding).items() if k > name}
    odd = {"other"}
    if "letters" in kinds.values():
        odd.add("numbers")
    if certain:
        odd |= {"numbers", "nothing"}
        kinds |= dict.fromkeys(certain, "letters")
    named = {k for k in kinds if is_annotation(header.cells[k])}
    named -= {k for k in named if kinds[k] == "letters" and "allele" not in header.cells[k].lower()}  # A bull named CR.
    plausible = [k for k in kinds if k not in named and kinds[k] not in odd]
    if not plausible:
        return [k for k in kinds if k not in named]  # Reading them will show the fault.
    # Counts and flags look like calls, so once the annotations have begun only letters can be a sample's.
    end = min((k for k in named if k > plausible[0]), default=len(header.cells))
    last = max(k for k in plausible if k < end or kinds[k] == "letters")
    samples = [k for k in range(plausible[0], last + 1) if k not in named]
    left_out = sorted(set(kinds) - set(samples) - set(find_place(header, [name, *samples]) or ()))
    if left_out:
        listed = examples([text.shown(header.cells[k]) for k in left_out])
        file.warnings.append(f"{len(left_out):,} columns were taken to describe the markers, and no animal: {listed}.")
    return samples


def _kinds(file: CallFile, header: Header, coding: Calls) -> dict[int, str]:
    """Say what each column's first rows mostly hold: calls as "letters" or "numbers", "nothing", or "other" things."""
    rows = [headers.split(line, header.separator) for number, line in file.source.head if number > header.line]
    rows = [row for row in rows if len(row) >= len(header.cells)]
    if len(header.cells) < 2:
        raise InputError(f"{file.source.name} has no animals. Check its header and its separator.")
    kind_of = {word: _kind(word, file, coding) for word in {word for row in rows for word in row[1:]}}
    kinds = {}
    for k in range(1, len(header.cells)):
        shown = [kind_of[row[k]] for row in rows if kind_of[row[k]] != "nothing"]
        kinds[k] = max(("letters", "numbers", "other"), key=shown.count) if shown else "nothing"
    return kinds


def _kind(word: str, file: CallFile, coding: Calls) -> str:
    meaning = coding.meaning(word)
    if meaning is NO_CALL:
        return "nothing"
    if not meaning.codings or (len(word) == 1 and word.isalpha()):
        return "other"
    return "numbers" if COUNTS in file.whole_call(word).codings else "letters"
