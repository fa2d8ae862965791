"""Whether a file's markers are what it says they are, judged by their allele frequencies among all its animals.

A few wrong markers hide in one animal's calls, but they are the same markers in every animal of the file. This evidence
can refuse a file, or flag its animals. It never changes a call, so a GEBV does not depend on its batch.

The batch is taken as 1 / φ alleles drawn from the frequencies p that its ancestry predicts. φ covers both sampling and
drift, and is estimated from the markers themselves. A frequency m then has KL(m ‖ p) > tφ with a probability under
2·exp(−t) (Chernoff's bound), for rare alleles too.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from scipy.special import ndtr

from app.core.genotypes import packed
from app.core.genotypes.ancestry import Ancestry

MAX_ANIMALS = 256  # More add nothing, given MIN_DRIFT.
MIN_DRIFT = 0.005  # Sound batches differ this much by chip version and cluster file alone.
SURPRISE = 9  # t.
RAREST = 0.02  # An allele that the reference lacks may come with one new sire.
MIN_SUSPECTS = 3
TOLERATED = 0.01  # The share of wrong markers that a file may have.
MIN_CROSSINGS = 8


@dataclass(frozen=True, eq=False)
class BatchFrequencies:
    """The markers that most animals have, with their observed and expected frequencies."""

    markers: np.ndarray
    observed: np.ndarray
    expected: np.ndarray
    n_alleles: np.ndarray
    drift: float  # φ.

    @classmethod
    def of(cls, calls: np.ndarray, rows: np.ndarray, ancestry: Ancestry, n_reference: int) -> Self:
        rows = rows[:: -(-len(rows) // MAX_ANIMALS)]
        _, n_ones, n_twos, n_missing = packed.column_counts(calls, len(ancestry.frequencies), rows).T
        n_called = len(rows) - n_missing
        markers = np.flatnonzero(n_called > len(rows) // 2)
        n_alleles = 2 * n_called[markers].astype(np.float32)
        observed = (n_ones + 2 * n_twos)[markers].astype(np.float32) / n_alleles
        rarest = min(0.25, max(RAREST, 1 / n_reference))
        expected = ancestry.expected(observed, markers).clip(rarest, 1 - rarest).astype(np.float32)
        least = max(MIN_DRIFT, 1 / (2 * len(rows)) + 1 / (2 * n_reference))
        return cls(markers, observed, expected, n_alleles, _drift(observed, expected, least))

    def suspects(self) -> tuple[np.ndarray, float]:
        """Return the markers whose frequency is out of reach, worst first, and the share of wrong markers implied."""
        limit = SURPRISE * np.maximum(self.drift, 1 / self.n_alleles)
        surprise = _divergence(self.observed, self.expected) / limit
        found = np.flatnonzero(surprise > 1)
        found = found[np.argsort(-surprise[found], kind="stable")]
        # A reversal shows only where the frequency is far enough from a half.
        n_telling = np.count_nonzero(_divergence(1 - self.expected, self.expected) > limit)
        share = len(found) / max(float(n_telling), 0.1 * len(self.markers)) if len(found) >= MIN_SUSPECTS else 0
        return self.markers[found], min(share, 1)

    def is_beyond_drift(self, share: float) -> bool:
        """Say whether this share of suspects is too much even for another breed, whose drift has heavier tails."""
        beyond_sampling = max(0, self.drift - 1 / self.n_alleles.max())
        return share > TOLERATED + beyond_sampling / 3

    def follows_own_minor_allele(self, opposite: np.ndarray, *, numbered: bool) -> bool:
        """Say whether the file's alleles were labelled by their frequency in the file itself, as PLINK 1 does.

        With fixed labels, sampling carries some frequencies across a half. `opposite` marks the markers at which the
        file counted the other allele than the reference. Alleles `numbered` 1 and 2 need less proof: that is how
        PLINK writes them.
        """
        observed = np.where(opposite[self.markers], 1 - self.observed, self.observed)
        crossed = min(np.count_nonzero(observed > 0.5), np.count_nonzero(observed < 0.5))
        if crossed > 0.025 * len(observed):
            return False
        distance = abs(self.expected - 0.5)
        # Not φ, which has a floor: the reference's own animals cross nowhere, and rightly so.
        variances = self.expected * (1 - self.expected)
        spread = np.mean((abs(observed - 0.5) - distance) ** 2 / variances) + 1e-12
        crossings = ndtr(-(distance + 0.5 / self.n_alleles) / np.sqrt(spread * variances)).sum()
        enough = max(1 if numbered else MIN_CROSSINGS, TOLERATED * len(observed))
        return bool(crossings > enough and crossed < 0.05 * crossings)


def _drift(observed: np.ndarray, expected: np.ndarray, least: float) -> float:
    """Estimate φ so that wrong markers do not inflate it: from minor allele frequencies, and without the outliers."""
    if not len(observed):
        return least
    observed = np.minimum(observed, 1 - observed)
    expected = np.minimum(expected, 1 - expected)
    squares = (observed - expected) ** 2 / (expected * (1 - expected))
    drift = max(least, np.median(squares) / 0.455)  # The median of χ² with one degree of freedom.
    for _ in range(3):
        drift = max(least, squares[squares <= 2 * SURPRISE * drift].mean())
    # Drift also takes away heterozygosity, which shows where folding hides it, as in a batch of inbred clones.
    lost = 1 - np.sum(observed * (1 - observed)) / np.sum(expected * (1 - expected))
    return float(max(drift, lost - 0.05))


def _divergence(observed: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """KL(observed ‖ expected) between two allele frequencies."""
    observed = observed.clip(1e-6, 1 - 1e-6)
    return observed * np.log(observed / expected) + (1 - observed) * np.log((1 - observed) / (1 - expected))
