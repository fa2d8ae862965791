"""An animal's closest relatives in the reference, recognised from the calls.

A parent and its offspring are never opposite homozygotes, bar call errors, and the sparsest chip has enough markers to
show it. So a genotyped parent is used whether or not anyone recorded it, and a wrongly recorded one does no harm.
"""

from dataclasses import dataclass

import numpy as np

from app.core.kernels.parallel import in_parallel, kernel, spans
from app.core.kernels.simd import load, popcount, splat, total

N_RELATIVES = 8  # Their haplotypes fill one vector.
ERRORS = 0.02  # What call errors may leave between parent and offspring, as a share of the usual rate of opposition.
OTHERS = 150.0  # The prior weight of all other donors together. A parent's is about 1,000, and a half-sib's 4.
LEAST_SHARE, MOST_SHARE = 0.4, 0.9


@dataclass(frozen=True)
class Relatives:
    """Arrays of shape (n_animals, N_RELATIVES): reference rows, and the prior probability of copying from each."""

    rows: np.ndarray
    shares: np.ndarray


def closest_relatives(
    calls: np.ndarray, reference: np.ndarray, eligible: np.ndarray, own_rows: np.ndarray
) -> Relatives:
    """Search the `eligible` rows of the packed `reference`. `own_rows` has each animal's own row there, or −1."""
    rows = np.zeros((len(calls), N_RELATIVES), np.int64)
    rates = np.full(rows.shape, np.inf)
    sums = np.zeros(len(calls))

    def search(span: slice) -> None:
        _search(calls[span], own_rows[span], reference, eligible, rows[span], rates[span], sums[span])

    in_parallel(search, spans(len(calls), 32))
    usual = sums[:, None] / len(eligible)
    weights = (rates / usual + ERRORS) ** -2
    together = weights.sum(axis=1, keepdims=True)
    share = np.clip(together / (together + OTHERS), LEAST_SHARE, MOST_SHARE)
    return Relatives(rows, share * weights / together)


@kernel
def _search(
    calls: np.ndarray,
    own_rows: np.ndarray,
    reference: np.ndarray,
    eligible: np.ndarray,
    rows: np.ndarray,
    rates: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Keep each animal's lowest rates, in order. A rate is opposite homozygotes ÷ markers where both are homozygous."""
    n_words = calls.shape[2]
    for row in eligible:
        for i in range(len(calls)):
            if row == own_rows[i]:
                continue
            ours, theirs = 2 * i * n_words, 2 * row * n_words
            n_both = n_opposite = splat(0)
            for word in range(0, n_words, 8):
                both = load(calls, ours + word) & load(reference, theirs + word)
                differ = load(calls, ours + n_words + word) ^ load(reference, theirs + n_words + word)
                n_both = n_both + popcount(both)
                n_opposite = n_opposite + popcount(both & differ)
            rate = (total(n_opposite) + 0.5) / (total(n_both) + 2)
            sums[i] += rate
            place = N_RELATIVES - 1
            if rate >= rates[i, place]:
                continue
            while place and rate < rates[i, place - 1]:
                rates[i, place], rows[i, place] = rates[i, place - 1], rows[i, place - 1]
                place -= 1
            rates[i, place], rows[i, place] = rate, row


@kernel
def donor_prior(shares: np.ndarray, n_found: int) -> np.ndarray:
    """Return the prior of each slot: first the donors found by search, then two for each relative."""
    prior = np.full(n_found + 2 * N_RELATIVES, (1 - shares.sum()) / n_found, np.float32)
    prior[n_found:] = np.repeat(shares / 2, 2)
    return prior
