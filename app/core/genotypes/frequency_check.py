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

FITS_AT_ALL = 0.35
NEAR = 0.8
OWN_KIND = 0.7
MIN_CALLS = 10
_SCALE = 1024  # w is rounded to integers, whose sums vectorise and are the same in any batch.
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
    weights = np.zeros(calls.shape[2] * 64, np.int32)
    weights[:n_markers] = np.rint((2 * frequencies - 1) * _SCALE)
    sums = np.concatenate(in_parallel(lambda rows: _sums(calls[rows], weights), spans(len(calls), 256)))
    n, x, w, xw, ww = sums.T / np.array([1, 1, _SCALE, _SCALE, _SCALE**2])[:, None]
    n -= len(weights) - n_markers
    heterozygous = n_markers - np.bitwise_count(calls[:, 0] | calls[:, 1]).sum(axis=1, dtype=np.int64)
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
def _sums(calls: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """Return Σ1, Σx, Σw, Σxw and Σw² over each animal's calls (padding included), with x = call − 1."""
    sums = np.zeros((len(calls), 5), np.int64)
    for i in range(len(calls)):
        homozygous, high = calls[i, 0].view(np.uint32), calls[i, 1].view(np.uint32)
        for start in range(0, len(high), 16):
            n = x = w = xw = ww = np.int32(0)
            for word in range(start, start + 16):
                called, twos = homozygous[word] | ~high[word], homozygous[word] & high[word]
                part = weights[32 * word : 32 * word + 32]
                for k in range(32):
                    has = np.int32(np.uint32(called) >> np.uint32(k) & 1)
                    sign = np.int32(2 * (np.uint32(twos) >> np.uint32(k) & 1) - (homozygous[word] >> np.uint32(k) & 1))
                    n, x = np.int32(n + has), np.int32(x + sign)
                    w, xw = np.int32(w + has * part[k]), np.int32(xw + sign * part[k])
                    ww = np.int32(ww + has * part[k] * part[k])
            for k, total in enumerate((n, x, w, xw, ww)):
                sums[i, k] += total
    return sums
