"""Whether an animal's calls fit the reference population's allele frequencies.

With w = 2p − 1, a call from the reference has E(call − 1) = w however inbred it is. So the slope of call − 1 on w is
near 1 for such an animal, near −1 if the other allele was counted, near 0 if the alleles are muddled, and about 0.6
to 0.8 for another breed.
"""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.ancestry import Ancestry
from app.core.kernels.parallel import in_parallel, kernel, spans
from app.core.kernels.simd import LANES, choose, load, splat, total

FITS_AT_ALL = 0.35
NEAR = 0.8
OWN_KIND = 0.7
MIN_CALLS = 10
_FREQUENCY_NOISE = 0.015  # The sampling variance of w in a reference of 30 animals, which shrinks the slope.

REVERSED = (
    "Its calls fit the reference's allele frequencies only when reversed, so the file seems to count the other allele. "
    "Count the same allele as the reference, or send a format that names the alleles correctly."
)
MISFIT = (
    "Its calls do not fit the reference's allele frequencies, so other alleles may be counted or the markers "
    "mislabelled. Send a format that names the alleles, and check that the sample belongs to this population."
)


@dataclass(frozen=True, eq=False)
class Fit:
    """One entry an animal. The slope may be out by `margin`, and `best` is the most that the calls allow it to be."""

    slope: np.ndarray
    margin: np.ndarray
    best: np.ndarray
    too_heterozygous: np.ndarray


def check(
    calls: np.ndarray, frequencies: np.ndarray, ancestry: Callable[[], Ancestry], *, named: bool
) -> tuple[dict[str, np.ndarray], dict[int, str]]:
    """Return each flag's animals, and the reasons for rejections. `named` says that alleles were matched by name."""
    fit = _fit(calls, frequencies)
    for row in np.flatnonzero(fit.best < NEAR).tolist():
        _refit_by_ancestry(fit, row, calls[row : row + 1], ancestry())
    highest = fit.slope + fit.margin
    mirrored = highest < -FITS_AT_ALL
    misfit = fit.best < FITS_AT_ALL
    # A sample that failed in the lab keeps few calls, too many heterozygous: they say nothing of the coding.
    failed = fit.too_heterozygous & misfit & ~mirrored
    rejected = mirrored
    if not named:
        nearer_reversed = highest < np.minimum(-fit.slope, NEAR)
        rejected = (misfit | nearer_reversed) & ~failed
    flags = {"failed_sample": failed, "distant_from_reference": ~rejected & ~failed & (fit.best < NEAR)}
    if not named:
        flags["alleles_unchecked"] = ~rejected & ~(fit.margin < 1 - FITS_AT_ALL)
    reasons = {int(row): REVERSED if fit.slope[row] < -FITS_AT_ALL else MISFIT for row in np.flatnonzero(rejected)}
    return flags, reasons


def _refit_by_ancestry(fit: Fit, row: int, calls: np.ndarray, ancestry: Ancestry) -> None:
    """The smaller of two breeds fits the whole reference poorly, so judge such an animal by its own kind."""
    codes = packed.unpack(calls, len(ancestry.frequencies))[0]
    called = np.flatnonzero(codes != packed.MISSING)
    frequencies = ancestry.frequencies.copy()
    frequencies[called] = ancestry.expected(codes[called] / 2, called)
    own = _fit(calls, frequencies)
    # Placing an animal raises any slope a little, so only a close fit counts.
    if own.best[0] >= NEAR and own.slope[0] > OWN_KIND:
        fit.slope[row] = own.slope[0]
        fit.margin[row] = own.margin[0]
        fit.best[row] = own.best[0]


def _fit(calls: np.ndarray, frequencies: np.ndarray) -> Fit:
    n_markers = len(frequencies)
    weights = np.zeros(calls.shape[2] * 64, np.float32)
    weights[:n_markers] = 2 * frequencies - 1
    bits = calls.view(np.uint16)
    xw, w, ww = np.concatenate(in_parallel(lambda rows: _sums(bits[rows], weights), spans(len(calls), 128))).T
    zeros, heterozygous, twos, _ = packed.row_counts(calls, n_markers).T
    n = zeros + heterozygous + twos
    x = twos - zeros
    with np.errstate(divide="ignore", invalid="ignore"):
        slope, margin = _slope(xw, ww, n)
        # Where the minor allele is counted throughout, mislabelled markers fit on average; an intercept exposes them.
        centred, centred_margin = _slope(xw - x * w / n, ww - w * w / n, n)
    best = np.fmin(slope + margin, centred + centred_margin)
    return Fit(slope, margin, best, (n < n_markers / 4) & (heterozygous > 0.75 * (n - ww)))


def _slope(xw: np.ndarray, ww: np.ndarray, n: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the slope and how far it may be out: a call's variance is at most 1, so its error is at most 1 / √Σw²."""
    return xw / ww, np.where(n >= MIN_CALLS, (3 * np.sqrt(ww) + _FREQUENCY_NOISE * n) / ww, np.inf)


@kernel
def _sums(bits: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return Σxw, Σw and Σw² over each animal's calls, with x = call − 1."""
    sums = np.zeros((len(bits), 3))
    zero = splat(0.0)
    for i in range(len(bits)):
        for start in range(0, bits.shape[2], 32):
            xw = w = ww = zero  # Short single-precision sums, added up in double precision.
            for k in range(np.uint64(start), np.uint64(start + 32)):
                homozygous, high = bits[i, 0, k], bits[i, 1, k]
                weight = choose(high & ~homozygous, zero, load(weights, LANES * np.int64(k)))
                xw = xw + choose(homozygous, choose(high, weight, zero - weight), zero)
                w = w + weight
                ww = ww + weight * weight
            for kind, lanes in enumerate((xw, w, ww)):
                sums[i, kind] += total(lanes)
    return sums
