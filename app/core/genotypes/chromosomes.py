"""Which markers are on autosomes, and which on X.

Names say so in many spellings. Numbers do not: X is 19 in pigs, 23 in PLINK's default, 27 in sheep and 30 in cattle,
where those others are autosomes. So the last numbers, and accessions such as NC_037357.1, are judged by the calls.
"""

import re
from typing import NamedTuple

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.sets import Genotypes, Markers
from app.core.names import numbered

_PREFIX = re.compile(r"^(?:chromosome|chrom|chr|bta|oar|ssc|eca|gga|chi|cfa|mmu)?[ _.-]?")
_X_NAMES = ("x", "z")
_OTHER_NAMES = ("y", "w", "m", "mt", "mito", "xy", "x;y", "x/y", "par", "par1", "par2", "psa")
N_LAST = 4  # PLINK numbers X, Y, XY and MT after the autosomes.
MIN_MARKERS = 10  # On a chromosome that is judged by its calls.
MAX_JUDGED = 120  # Chromosomes; any more are scaffolds.
N_SAMPLED = 2000  # Animals.
HAPLOID = (
    0.15  # Heterozygosity, as a share of the animal's usual, that errors and X's pseudo-autosomal end can explain.
)


class Kinds(NamedTuple):
    """One value a marker. Y and MT are neither; a marker with no place counts as autosomal."""

    autosomal: np.ndarray
    on_x: np.ndarray  # Or on a bird's Z.


def marker_kinds(genotypes: Genotypes) -> Kinds:
    chromosomes = genotypes.markers.chromosomes
    if chromosomes is None:
        return Kinds(np.ones(len(genotypes.markers), bool), np.zeros(len(genotypes.markers), bool))
    distinct, codes = numbered(chromosomes)
    sizes = np.bincount(codes)
    names = _plain(distinct)
    on_x = np.isin(names, _X_NAMES)
    other = np.isin(names, _OTHER_NAMES)
    unnamed = np.flatnonzero(~on_x & ~other & ~np.isin(names, ["", "0"]) & (sizes >= MIN_MARKERS))
    if not on_x.any() and 2 < len(unnamed) <= MAX_JUDGED:
        haploid = unnamed[_haploid_in_some(genotypes, [codes == k for k in unnamed]) & _may_be_sex(names[unnamed])]
        other[haploid] = True
        if len(haploid):
            on_x[haploid[sizes[haploid].argmax()]] = True
    return Kinds(~(on_x | other)[codes], on_x[codes])


def surely_autosomal(markers: Markers, kinds: Kinds) -> np.ndarray:
    """As `kinds.autosomal`, but where no X was found, less the last numbers: among cows alone X looks like the rest."""
    if markers.chromosomes is None or kinds.on_x.any():
        return kinds.autosomal
    distinct, codes = numbered(markers.chromosomes)
    names = _plain(distinct)
    suspect = _may_be_sex(names) & np.strings.isdecimal(names)
    return kinds.autosomal & ~suspect[codes] if len(distinct) > 4 * N_LAST else kinds.autosomal


def has_z(markers: Markers) -> bool:
    """Whether the map is a bird's, in which it is the females that have one copy of the larger sex chromosome."""
    return markers.chromosomes is not None and "z" in _plain(numbered(markers.chromosomes)[0])


def heterozygosity(calls: np.ndarray, markers: np.ndarray) -> np.ndarray:
    """Return each animal's share of heterozygous calls at the marked markers; NaN if it has no call there."""
    mask = packed.mask(markers)
    words = np.flatnonzero(mask)
    calls = calls[:, :, words]
    mask = mask[words]
    homozygous = np.bitwise_count(calls[:, 0] & mask).sum(axis=1, dtype=np.int64)
    heterozygous = np.bitwise_count(~(calls[:, 0] | calls[:, 1]) & mask).sum(axis=1, dtype=np.int64)
    with np.errstate(invalid="ignore"):
        return heterozygous / (heterozygous + homozygous)


def _plain(chromosomes: np.ndarray) -> np.ndarray:
    return np.array([_PREFIX.sub("", name.strip().casefold()) for name in chromosomes.tolist()])


def _may_be_sex(names: np.ndarray) -> np.ndarray:
    numbers = np.array([int(name) if name.isdecimal() and len(name) < 9 else -1 for name in names.tolist()])
    return (numbers < 0) | (numbers >= np.sort(numbers)[-N_LAST:][0])


def _haploid_in_some(genotypes: Genotypes, chromosomes: list[np.ndarray]) -> np.ndarray:
    """Mark the chromosomes that are without heterozygous calls in far more animals than inbreeding explains."""
    calls = genotypes.calls[:: len(genotypes.animals) // N_SAMPLED + 1]
    shares = np.array([heterozygosity(calls, markers) for markers in chromosomes])
    usual = np.median(np.nan_to_num(shares), axis=0)
    counts = np.sum(shares < HAPLOID * usual, axis=1)
    typical = np.quantile(counts, 0.75)
    return counts > 2 * typical + 3 * np.sqrt(typical)
