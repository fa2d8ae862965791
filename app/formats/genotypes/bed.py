"""PLINK 1 binary: a .bed of calls, a .bim of markers and a .fam of animals."""

from dataclasses import replace

import numpy as np

from app.core.errors import InputError
from app.core.genotypes import packed
from app.core.genotypes.sets import Genotypes, Markers
from app.core.kernels.parallel import N_CORES, in_parallel, inlined, kernel, spans
from app.formats import headers
from app.formats.genotypes import maps, plink_ids, spelling
from app.formats.genotypes.call_file import CallFile
from app.formats.genotypes.grid import read_columns
from app.formats.genotypes.scanner import SKIP, TEXT
from app.formats.genotypes.tokens import LineFormat, roles
from app.formats.headers import WHITESPACE
from app.formats.sources import Source

MAGIC = b"\x6c\x1b\x01"
SHARE_BYTES = 2**21  # About what one thread turns round at a time.
SQUARE_ANIMALS = 2048
_SEXES = ("0", "1", "2", "-9")


def recognises(source: Source) -> bool:
    return source.start.startswith(MAGIC[:2])


def read(file: CallFile) -> Genotypes:
    bed = file.source
    if not bed.start.startswith(MAGIC):
        raise InputError(f"{bed.name} is not a marker-major PLINK 1 .bed. Write it again with `plink --make-bed`.")
    fam = file.companion(".fam", _resembles_fam)
    bim = file.companion(".bim", _resembles_bim)
    if fam is None or bim is None:
        lacking = " and ".join(suffix for suffix, found in ((".bim", bim), (".fam", fam)) if found is None)
        raise InputError(
            f"{bed.name} names neither animals nor markers. Send its {lacking} with it, in the same upload."
        )
    animals, parents = plink_ids.animals_and_parents(file, fam, read_columns(fam, _fam_format(fam), "max_animals"))
    markers = _markers(file, bim)
    bed.limits.check_size(bed.name, len(animals), len(markers))
    misfit = (
        f"{bed.name} does not fit the {len(animals):,} animals of {fam.name} and {len(markers):,} markers of {bim.name}"
    )
    return Genotypes(animals, markers, _calls(bed, len(animals), len(markers), misfit), parents)


def _fam_format(fam: Source) -> LineFormat:
    """GEMMA and others keep further traits after the sixth column."""
    first = fam.records[0][1] if fam.records else ""
    separator = "\t" if first.strip().count("\t") >= 5 else WHITESPACE
    n_extra = max(0, len(headers.trimmed(headers.split(first, separator))) - len(plink_ids.ROLES))
    return LineFormat(fam.n_comment_lines, separator, roles(*plink_ids.ROLES, *[SKIP] * n_extra))


def _markers(file: CallFile, bim: Source) -> Markers:
    line_format = LineFormat(bim.n_comment_lines, WHITESPACE, roles(TEXT, TEXT, SKIP, TEXT, TEXT, TEXT))
    chromosomes, names, positions, counted, other = read_columns(bim, line_format, "max_markers")
    markers = maps.located(bim, names, chromosomes, positions)
    file.skip(markers.names[maps.is_negative(positions)], "have a negative position, which PLINK leaves out")
    pairs = spelling.alleles(other, counted, bim.name)
    return replace(markers, alleles=spelling.named(pairs, "unknown", file.warnings))


def _resembles_fam(source: Source) -> bool:
    rows = [line.split() for _, line in source.records]
    return bool(rows) and all(len(row) >= 6 and row[4] in _SEXES for row in rows) and not _has_numbered_alleles(rows)


def _resembles_bim(source: Source) -> bool:
    return bool(source.records) and len(source.records[0][1].split()) == 6 and not _resembles_fam(source)


def _has_numbered_alleles(rows: list[list[str]]) -> bool:
    return all(sorted(row[4:]) == ["1", "2"] and row[3] != "0" for row in rows)


def _calls(bed: Source, n_animals: int, n_markers: int, misfit: str) -> np.ndarray:
    """The file has a row for each marker, with two bits an animal."""
    row_bytes = -(-n_animals // 4)
    share = 512 * max(1, SHARE_BYTES // (512 * row_bytes))
    expected = len(MAGIC) + row_bytes * n_markers
    calls = packed.empty(n_animals, n_markers)
    last_bytes = np.zeros(256, bool)
    size = len(MAGIC)
    for piece in bed.pieces(N_CORES * share * row_bytes, skip=len(MAGIC)):
        first = (size - len(MAGIC)) // row_bytes
        size += len(piece)
        if size <= expected and len(piece) % row_bytes == 0:
            rows = np.frombuffer(piece, np.uint8).reshape(-1, row_bytes)
            last_bytes[rows[:, -1]] = True
            shares = [(rows[span], first + span.start) for span in spans(len(rows), share)]
            in_parallel(lambda part: _store(*part, calls), shares)
    if size != expected:
        raise InputError(f"{misfit}: it has {size:,} bytes, not {expected:,}. Send the three files of one whole set.")
    # A .fam that is out by up to three animals leaves the size right, but not the padding of each row's last byte.
    n_used_bits = 2 * (n_animals - 4 * row_bytes + 4)
    seen = np.flatnonzero(last_bytes)
    if len(set(seen >> n_used_bits)) > 1:
        raise InputError(f"{misfit}: it has calls for more animals. Send the three files of one whole set.")
    if n_used_bits > 2 and n_markers >= 100 and not (seen >> (n_used_bits - 2)).any():
        raise InputError(f"{misfit}: it has no calls for the last animal. Send the three files of one whole set.")
    return calls


def _store(rows: np.ndarray, first_marker: int, calls: np.ndarray) -> None:
    """Turn the rows round in squares that stay in the cache."""
    words = np.zeros((512, SQUARE_ANIMALS // 32), np.uint64)
    by_marker = packed.empty(512, SQUARE_ANIMALS)
    for markers in spans(len(rows), 512):
        for animals in spans(len(calls), SQUARE_ANIMALS):
            square = rows[markers, animals.start // 4 : -(-animals.stop // 4)]
            words.view(np.uint8)[: len(square), : square.shape[1]] = square
            _to_planes(words[: len(square)], -(-square.shape[1] // 8), by_marker)
            packed.transpose_into(by_marker[: len(square)], 0, calls[animals], first_marker + markers.start)


@kernel
def _to_planes(pairs: np.ndarray, n_words: int, calls: np.ndarray) -> None:
    """PLINK's (high, low) bits are 00 for two copies of the .bim's column 5, 10 for one, 11 for none, else no call."""
    halves = calls.view(np.uint32)
    for j in range(len(pairs)):
        for k in range(n_words):
            low, high = pairs[j, k], pairs[j, k] >> np.uint64(1)
            halves[j, 0, k] = _even_bits(~(low ^ high))
            halves[j, 1, k] = _even_bits(~high)


@inlined
def _even_bits(word: np.uint64) -> np.uint64:
    """Move bits 0, 2, 4 and so on together into the low 32."""
    word &= np.uint64(0x5555555555555555)
    word = (word | word >> np.uint64(1)) & np.uint64(0x3333333333333333)
    word = (word | word >> np.uint64(2)) & np.uint64(0x0F0F0F0F0F0F0F0F)
    word = (word | word >> np.uint64(4)) & np.uint64(0x00FF00FF00FF00FF)
    word = (word | word >> np.uint64(8)) & np.uint64(0x0000FFFF0000FFFF)
    return word | word >> np.uint64(16)
