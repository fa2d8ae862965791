"""GBLUP again, with more variance at the markers that its first fit suggests are near large genes.

This is one round of expectation and maximisation for a mixture like BayesR's, started from GBLUP. Every marker keeps
its small share of σ²g, and may belong to a class with a larger effect too. Further rounds would move a gene's variance
onto one of its linked markers, which predicts worse than leaving it spread over them.
"""

from dataclasses import dataclass

import numpy as np
from scipy.special import softmax

from app.core.genotypes import packed
from app.core.genotypes.centred import Centred
from app.core.methods.base import Fit, Method
from app.core.methods.predictor import MarkerEffects, Predictor, from_relatives
from app.core.mixed.animal_model import animal_model
from app.core.mixed.traits import Traits
from app.core.phenotypes.records import Records
from app.core.relationships.reference import Reference
from app.core.relationships.relationship import Relationship

SHARES = np.array([0, 0.003, 0.02, 0.1])  # Of σ²g that a gene of each class explains,
COUNTS = np.array([30, 5, 1])  # and the genes expected in each class but the first.
MIN_CHOSEN = 400
CHOSEN_SHARE = 0.04  # Of the markers. The others would get too little variance to matter.


class LargeGenes(Method):
    def fit(self, reference: Reference, records: Records) -> Fit:
        first = animal_model(reference, records).solution
        z = reference.genomic(records.animals).z
        extra = _extra_variances(z, first.dual(0), float(first.variances[0][0, 0]))
        n_chosen = max(MIN_CHOSEN, int(CHOSEN_SHARE * z.n_markers))
        chosen = np.sort(np.argsort(-extra)[:n_chosen])
        K = _Reweighted(reference.among(records.animals), z.on_markers(chosen), extra[chosen])
        solution = Traits([records]).fit([K], first.variances)

        dual = solution.dual(0)
        effects = np.zeros(z.n_markers)
        effects[chosen] = K.variances * K.z.transposed_times(dual)
        polygenic = from_relatives(reference, solution.coefficients[0], records.animals, dual)
        predictor = Predictor(polygenic.intercept, [*polygenic.parts, MarkerEffects(effects)])
        return Fit(predictor, notices=solution.notices)


@dataclass(frozen=True, eq=False)
class _Reweighted:
    """G + Z·diag(variances)·Z′."""

    G: Relationship
    z: Centred
    variances: np.ndarray
    matrix: None = None

    def times(self, B: np.ndarray) -> np.ndarray:
        return self.G.times(B) + self.z.times(self.variances[:, None] * self.z.transposed_times(B))


def _extra_variances(z: Centred, dual: np.ndarray, genetic_variance: float) -> np.ndarray:
    """Return the expected variance of each marker's class, over σ²g.

    A marker's score z′Py has mean 0 and variance z′Pz, or z′Pz·(1 + v·z′Pz) given an effect of variance v. z′Pz is
    taken to be proportional to the variance of the marker's calls (Svishcheva et al. 2012).
    """
    scores = z.transposed_times(dual) / genetic_variance
    spreads = _call_variances(z).clip(1e-6)
    precisions = spreads * (scores @ scores) / spreads.sum()
    variances = SHARES * z.n_markers / z.scale
    priors = np.minimum(COUNTS / z.n_markers, 0.1)
    priors = np.r_[1 - priors.sum(), priors]
    widening = 1 + genetic_variance * variances * precisions[:, None]
    log_odds = (scores[:, None] ** 2 * genetic_variance * variances / widening - np.log(widening)) / 2
    extra = softmax(np.log(priors) + log_odds, axis=1) @ variances
    return extra / (1 + np.maximum(extra @ spreads - SHARES[1:] @ COUNTS, 0))  # Linked markers each claim a whole gene.


def _call_variances(z: Centred) -> np.ndarray:
    counts = packed.column_counts(z.calls, z.n_markers, np.arange(len(z)))[:, :3]
    centred = np.arange(3) - 2 * z.frequencies[:, None]
    means = (counts * centred).sum(axis=1) / len(z)
    return (counts * centred**2).sum(axis=1) / len(z) - means**2
