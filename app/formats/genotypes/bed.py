"""PLINK 1 binary: a .bed of calls, a .bim of markers and a .fam of animals."""

from dataclasses import replace

import numpy as np

from app.core.errors import InputError
from app.core.genotypes import packed
from app.core.genotypes.sets import Genotypes
from app.core.kernels.parallel import kernel
from app.formats import text
from app.formats.genotypes import spelling
from app.formats.genotypes.call_file import CallFile
from app.formats.genotypes.grid import read_columns
from app.formats.genotypes.maps import located
from app.formats.genotypes.scanner import SKIP, TEXT
from app.formats.genotypes.tokens import LineFormat, roles
from app.formats.headers import WHITESPACE
from app.formats.sources import Source

MAGIC = b"\x6c\x1b\x01"
NO_PARENT = ("0", "NA", ".", "-9")


def recognises(source: Source) -> bool:
    return source.start.startswith(MAGIC[:2])


def read(upload: CallFile) -> Genotypes:
    bed = upload.source
    if not bed.start.startswith(MAGIC):
        raise InputError(f"{bed.name} is not a marker-major PLINK 1 .bed. Write it again with `plink --make-bed`.")
    fam = upload.take(".fam", _resembles_fam)
    bim = upload.take(".bim", lambda one: bool(one.head) and len(one.head[0][1].split()) == 6)
    ids = read_columns(fam, LineFormat(0, WHITESPACE, roles(SKIP, TEXT, TEXT, TEXT, SKIP, SKIP)), "max_animals")
    chromosomes, names, positions, counted, other = read_columns(
        bim, LineFormat(0, WHITESPACE, roles(TEXT, TEXT, SKIP, TEXT, TEXT, TEXT)), "max_markers"
    )
    animals, parents = pedigree(fam, *ids)
    bed.limits.check_size(bed.name, len(animals), len(names))
    misfit = (
        f"{bed.name} does not fit the {len(animals):,} animals of {fam.name} and {len(names):,} markers of {bim.name}"
    )
    calls = _calls(bed, len(animals), len(names), misfit)
    pairs = spelling.alleles(other, counted, bim.name)
    markers = replace(
        located(bim, names, chromosomes, positions), alleles=spelling.named(pairs, "unknown", upload.warnings)
    )
    return Genotypes(animals, markers, calls, parents)


def pedigree(source: Source, animals: np.ndarray, sires: np.ndarray, dams: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the IDs and the parents from PLINK's columns 2 to 4."""
    ids = text.names(np.concatenate([animals, sires, dams]), source.name).reshape(3, -1)
    return ids[0], np.where(np.isin(ids[1:].T, NO_PARENT), "", ids[1:].T)


def _resembles_fam(source: Source) -> bool:
    rows = [line.split() for _, line in source.head]
    return source.suffix != ".bim" and all(len(row) == 6 and row[4] in ("0", "1", "2", "-9") for row in rows)


def _calls(bed: Source, n_animals: int, n_markers: int, misfit: str) -> np.ndarray:
    """A marker's row has two bits an animal, so transposing the bits of many rows gives two planes an animal."""
    row_bytes, step = -(-n_animals // 4), 512 * max(1, min(4, 2**22 // (128 * n_animals)))
    expected = len(MAGIC) + row_bytes * n_markers
    calls, bits = packed.empty(n_animals, n_markers), packed.empty(step, 4 * row_bytes)
    size, last_bytes = len(MAGIC), np.zeros(256, bool)
    for piece in bed.pieces(step * row_bytes, skip=len(MAGIC)):
        first, size = (size - len(MAGIC)) // row_bytes, size + len(piece)
        if size <= expected and len(piece) % row_bytes == 0:
            rows = np.frombuffer(piece, np.uint8).reshape(-1, row_bytes)
            last_bytes[rows[:, -1]] = True
            bits.view(np.uint8).reshape(step, -1)[: len(rows), :row_bytes] = rows
            _store(packed.transpose(bits[: len(rows)], 64 * bits.shape[2]), calls, first // 64, len(rows))
    if size != expected:
        raise InputError(f"{misfit}: it has {size:,} bytes, not {expected:,}. Send the three files of one whole set.")
    # A .fam that is out by up to three animals leaves the size right, but not the padding of each row's last byte.
    used, seen = 2 * (n_animals - 4 * row_bytes + 4), np.flatnonzero(last_bytes)
    if len(set(seen >> used)) > 1:
        raise InputError(f"{misfit}: it has calls for more animals. Send the three files of one whole set.")
    if used > 2 and n_markers >= 100 and not (seen >> (used - 2)).any():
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
