"""How the calls of one side read in the alleles of another, marker by marker and call by call.

Each call is judged by its own letters, never by the pair that the file shows at the marker: an animal alone shows
only one allele at most markers, and must be read as it would be in a batch.
"""

from collections.abc import Collection

import numpy as np

from app.core.errors import InputError
from app.core.genotypes import packed
from app.core.genotypes.packed import MISSING
from app.core.genotypes.sets import Markers
from app.core.kernels.parallel import in_parallel, inlined, kernel, spans

# A reading is the call in its two low bits, and above them:
FLIPPED = 4  # It was read on the other strand.
DOUBTFUL = 8  # It is right only if both sides use one strand, which must be shown, as at an A/T marker.
PRESUMED = 16  # Likewise, but presumed until flips are seen: our side names only one of the marker's alleles.

# These follow from the marker's own sequence. Forward and Plus follow a database or an assembly, and change with it.
FIXED_NAMINGS = ("ab", "top")
_COMPLEMENTS = str.maketrans("ACGT", "TGCA")
_A, _C, _G, _T = map(ord, "ACGT")


def namings_against(markers: Markers, other: Markers) -> dict[str, np.ndarray]:
    """Return the alleles of `markers` as `other` can read them.

    Alleles 1 and 2 are A and B. Axiom's counts of allele B are AB if the other side knows B, and else bare counts.
    """
    if "numbered" in markers.alleles:
        return {"ab": markers.alleles["numbered"]}
    if "coded" not in markers.alleles:
        return markers.alleles
    if {"ab", "coded", "numbered"} & set(other.alleles):
        return {"ab": markers.alleles["coded"]}
    return {}


def comparable(theirs: Collection[str], ours: Collection[str]) -> list[tuple[str, str]]:
    """Return the pairs of namings in which two sides that both name their alleles can be compared, likeliest first."""
    for naming in FIXED_NAMINGS:
        if naming in theirs and naming in ours:
            return [(naming, naming)]
    pairs = [(a, b) for a in theirs for b in ours if "ab" not in (a, b)]
    if not pairs:
        raise InputError(
            "One side names its alleles A and B (or 1 and 2) and the other by nucleotide, and nothing says which "
            "nucleotide is A. Send the genotypes in the reference's coding, or as a long FinalReport that has both."
        )
    return sorted(pairs, key=lambda pair: pair[0] != pair[1])


def readings(theirs: np.ndarray, ours: np.ndarray, *, same_strand: bool) -> np.ndarray:
    """Return how calls 0, 1 and 2 in the allele pairs `theirs` read in `ours`, as (3, n_markers)."""
    return _readings(_keys(theirs), _keys(ours), same_strand)


def completed(ours: np.ndarray, theirs: np.ndarray) -> np.ndarray:
    """Return our allele pairs with the letters that our animals never showed filled in from `theirs`."""
    pairs = ours.astype(np.result_type(ours, theirs))
    for j in np.flatnonzero((ours == "").any(axis=1)):
        named, shown = "".join(ours[j]), [letter for letter in theirs[j].tolist() if letter]
        if not named:
            pairs[j] = theirs[j]
            continue
        opposite = [letter.translate(_COMPLEMENTS) for letter in shown]
        new = [
            letter for letter in (opposite if named in opposite and named not in shown else shown) if letter != named
        ]
        if len(new) == 1:
            pairs[j, int(ours[j, 1] == "")] = new[0]
    return pairs


def recode(calls: np.ndarray, table: np.ndarray) -> None:
    """Replace, in place, call c of marker j by the low bits of `table[c, j]`. Missing calls stay missing."""
    planes = packed.pack(table & 3)
    in_parallel(lambda rows: _recode(calls[rows], planes), spans(len(calls), 256))


def reverse(calls: np.ndarray, markers: np.ndarray) -> None:
    """Count, in place, the other allele wherever `markers` is true."""
    recode(calls, np.where(markers, [[2], [1], [0]], [[0], [1], [2]]))


def count(calls: np.ndarray, marked: np.ndarray) -> np.ndarray:
    """Count each animal's marked calls, as (n_kinds, n_animals); `marked` is (n_kinds, 3, n_markers)."""
    masks = np.zeros((len(marked), 3, calls.shape[2]), np.uint64)
    masks.view(np.uint8)[:, :, : -(-marked.shape[2] // 8)] = np.packbits(marked, axis=2, bitorder="little")
    return np.concatenate(in_parallel(lambda rows: _count(calls[rows], masks), spans(len(calls), 256)), axis=1)


@inlined
def _by_call(homozygous: np.uint64, high: np.uint64, if_0: np.uint64, if_1: np.uint64, if_2: np.uint64) -> np.uint64:
    """Take each bit from the word for its call. A missing call gets 0."""
    return homozygous & ~high & if_0 | ~(homozygous | high) & if_1 | homozygous & high & if_2


@kernel
def _recode(calls: np.ndarray, planes: np.ndarray) -> None:
    for i in range(len(calls)):
        for k in range(calls.shape[2]):
            homozygous, high = calls[i, 0, k], calls[i, 1, k]
            missing = high & ~homozygous
            calls[i, 0, k] = _by_call(homozygous, high, planes[0, 0, k], planes[1, 0, k], planes[2, 0, k])
            calls[i, 1, k] = _by_call(homozygous, high, planes[0, 1, k], planes[1, 1, k], planes[2, 1, k]) | missing


@kernel
def _count(calls: np.ndarray, masks: np.ndarray) -> np.ndarray:
    counts = np.zeros((len(masks), len(calls)), np.int64)
    for kind in range(len(masks)):
        mask = masks[kind]
        if not mask.any():
            continue
        for i in range(len(calls)):
            n_marked = 0
            for k in range(calls.shape[2]):
                n_marked += packed.ones(_by_call(calls[i, 0, k], calls[i, 1, k], mask[0, k], mask[1, k], mask[2, k]))
            counts[kind, i] = n_marked
    return counts


def _keys(pairs: np.ndarray) -> np.ndarray:
    """Return a number for each allele: 0 for "", the code point for one letter, a hash for more."""
    points = np.ascontiguousarray(pairs).view(np.uint32).reshape(len(pairs), 2, -1)
    keys = points[:, :, 0].astype(np.int64)
    for k in range(1, points.shape[2]):
        keys += points[:, :, k].astype(np.int64) * pow(1_000_003, k, 2**61 - 1)
    return keys


@kernel
def _complement(letter: int) -> int:
    return _A + _T - letter if letter in (_A, _T) else _C + _G - letter if letter in (_C, _G) else -1


@kernel
def _homozygote(letter: int, other: int, counted: int, may_flip: bool) -> int:
    if letter == counted:
        return 2
    if letter == other:
        return 0
    if counted == 0 or other == 0:  # Only one of our alleles has a name, so any other letter is the second.
        return 2 if counted == 0 else 0
    if may_flip and _complement(letter) == counted:
        return 2 | FLIPPED
    return FLIPPED if may_flip and _complement(letter) == other else MISSING


@kernel
def _caution(letter: int, named: int) -> int:
    return PRESUMED if letter == named else DOUBTFUL if letter == _complement(named) else 0


@kernel
def _readings(theirs: np.ndarray, ours: np.ndarray, same_strand: bool) -> np.ndarray:
    table = np.full((3, len(ours)), MISSING, np.uint8)
    for j in range(len(ours)):
        a, b, x, y = theirs[j, 0], theirs[j, 1], ours[j, 0], ours[j, 1]
        if (a == 0 and b == 0) or (x == 0 and y == 0):
            continue
        may_flip = (x == 0 or _complement(x) > 0) and (y == 0 or _complement(y) > 0)
        low, high = _homozygote(a, x, y, may_flip), _homozygote(b, x, y, may_flip)
        if a == 0:  # An allele with no name, as in a PLINK .raw, is whichever the named one is not.
            low = high if high == MISSING else high ^ 2
        if b == 0:
            high = low if low == MISSING else low ^ 2
        middle = 1 | (low & FLIPPED) if low != MISSING and high == low ^ 2 else MISSING
        if x == 0 or y == 0:
            named = x + y
            if middle == MISSING and may_flip and _complement(named) in (a, b):
                middle = 1 | FLIPPED
            if may_flip and not same_strand:
                low, high = low | _caution(a or b, named), high | _caution(b or a, named)
        elif not same_strand and _complement(x) == y:
            low, middle, high = low | DOUBTFUL, middle | DOUBTFUL, high | DOUBTFUL
        table[0, j], table[1, j], table[2, j] = low, middle, high
    return table
