"""PLINK 1 binary: a .bed of calls, a .bim of markers and a .fam of animals."""

from dataclasses import replace

import numpy as np

from app.core.errors import InputError
from app.core.genotypes import packed
from app.core.genotypes.sets import Genotypes, Markers
from app.core.kernels.parallel import kernel
from app.formats import headers
from app.formats.genotypes import maps, plink_ids, spelling
from app.formats.genotypes.call_file import CallFile
from app.formats.genotypes.grid import read_columns
from app.formats.genotypes.scanner import SKIP, TEXT
from app.formats.genotypes.tokens import LineFormat, roles
from app.formats.headers import WHITESPACE
from app.formats.sources import Source

MAGIC = b"\x6c\x1b\x01"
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
    """A marker's row has two bits an animal, so transposing the bits of many rows gives two planes an animal."""
    row_bytes = -(-n_animals // 4)
    step = 512 * max(1, min(4, 2**22 // (128 * n_animals)))
    expected = len(MAGIC) + row_bytes * n_markers
    calls = packed.empty(n_animals, n_markers)
    bits = packed.empty(step, 4 * row_bytes)
    last_bytes = np.zeros(256, bool)
    size = len(MAGIC)
    for piece in bed.pieces(step * row_bytes, skip=len(MAGIC)):
        first = (size - len(MAGIC)) // row_bytes
        size += len(piece)
        if size <= expected and len(piece) % row_bytes == 0:
            rows = np.frombuffer(piece, np.uint8).reshape(-1, row_bytes)
            last_bytes[rows[:, -1]] = True
            bits.view(np.uint8).reshape(step, -1)[: len(rows), :row_bytes] = rows
            _store(packed.transpose(bits[: len(rows)], 64 * bits.shape[2]), calls, first // 64, len(rows))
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


@kernel
def _store(bits: np.ndarray, calls: np.ndarray, first_word: int, n_markers: int) -> None:
    """PLINK's (high, low) bits are 00 for two copies of the .bim's column 5, 10 for one, 11 for none, else no call."""
    for i in range(len(calls)):
        half, k = divmod(2 * i, len(bits))
        for word in range(-(-n_markers // 64)):
            low, high = bits[k, half, word], bits[k + 1, half, word]
            used = ~np.uint64(0) >> np.uint64(max(0, 64 * word + 64 - n_markers))
            calls[i, 0, first_word + word] = ~(low ^ high) & used
            calls[i, 1, first_word + word] = ~high & used
