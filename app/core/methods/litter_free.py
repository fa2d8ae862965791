"""GBLUP beside terms for what full sibs share and do not pass on."""

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.centred import Centred
from app.core.methods.base import Fit, Method
from app.core.methods.predictor import from_relatives
from app.core.mixed.traits import Traits
from app.core.phenotypes.records import Records
from app.core.relationships.gram import gram
from app.core.relationships.reference import Reference
from app.core.relationships.relationship import Dense

N_MARKERS = 8000


class LitterFree(Method):
    """Fits G, the dominance relationships D (Su et al. 2012) and D∘D, and predicts from G alone.

    D is about a quarter between full sibs and 0 between parent and offspring, so D∘D stands in for unrecorded litters.
    """

    def fit(self, reference: Reference, records: Records) -> Fit:
        D = gram(_heterozygosity(reference.z.take(records.animals)))
        D /= np.diag(D).mean() or 1
        solution = Traits([records]).fit([reference.among(records.animals), Dense(D), Dense(D * D)])
        variances = (float(variance[0, 0]) for variance in solution.variances)
        details = dict(zip(["additive_variance", "dominance_variance", "litter_variance"], variances, strict=False))
        predictor = from_relatives(reference, solution.coefficients[0], records.animals, solution.dual(0))
        return Fit(predictor, details, solution.notices)


def _heterozygosity(z: Centred) -> Centred:
    """Code heterozygotes 2 and others 0, at the most balanced markers: there that is nearly unrelated to the call."""
    markers = np.sort(np.argsort(abs(z.frequencies - 0.5))[: min(N_MARKERS, -(-z.n_markers // 2))])
    codes = packed.unpack(z.on_markers(markers).calls, len(markers))
    shares = (0.5 + (codes == 1).sum(axis=0)) / (1 + (codes != packed.MISSING).sum(axis=0))
    return Centred(packed.pack(np.array([0, 2, 0, packed.MISSING], np.uint8)[codes]), shares)
