"""GBLUP beside terms for what full sibs share and do not pass on."""

import numpy as np
from scipy import linalg, sparse
from scipy.optimize import lsq_linear

from app.core.genotypes import packed
from app.core.genotypes.centred import Centred
from app.core.methods.base import Fit, Method
from app.core.methods.predictor import from_relatives
from app.core.mixed import solvers
from app.core.mixed.animal_model import animal_model, corrected
from app.core.mixed.fixed import FixedDesign
from app.core.mixed.system import System, Term
from app.core.mixed.traits import Traits
from app.core.phenotypes.records import Records
from app.core.relationships.gram import gram
from app.core.relationships.reference import Kinship, Reference, submatrix
from app.core.relationships.relationship import Dense

N_MARKERS = 8000
N_PROBES = 15
LEAST_KEPT = 0.2  # Of GBLUP's genetic and residual variances.


class LitterFree(Method):
    """Fits G, the dominance relationships D (Su et al. 2012) and D∘D, and predicts from G alone.

    D is about a quarter between full sibs and 0 between parent and offspring, so D∘D stands in for unrecorded litters.
    The reference must hold G among the animals.
    """

    def fit(self, reference: Reference, records: Records) -> Fit:
        model = animal_model(reference, records)
        records = corrected(reference, records)
        places = np.searchsorted(reference.covered, records.rows)
        G = reference.gram(records.rows)
        D = submatrix(reference.fitted(_dominance, reference.z), places, places)
        start = np.array([model.variances[0], 0, 0, model.variances[-1]])
        additive, dominance, litter, residual = _scoring_step(records, [G, D, D * D], start).tolist()

        K = D * (litter / additive)
        K += dominance / additive
        K *= D
        K += G
        solution = Traits([records]).fit([Dense(K)], [np.array([[additive]]), np.array([[residual]])])
        predictor = from_relatives(reference, solution.coefficients[0], records.animals, solution.dual(0))
        details = {"additive_variance": additive, "dominance_variance": dominance, "litter_variance": litter}
        return Fit(predictor, details, solution.notices)


def _scoring_step(records: Records, kernels: list[np.ndarray], start: np.ndarray) -> np.ndarray:
    """Return the kernels' variances and the residual's after one round of REML from GBLUP's.

    One round from a consistent start is nearly as efficient as many, and at that start V holds G alone.
    """
    identity = sparse.eye_array(len(records), format="csr")
    terms = [*(Term([identity], Dense(K)) for K in kernels), Term.residual(records.weights)]
    mean = FixedDesign.of((), len(records))
    system = System(records.y, mean, terms)
    gblup = System(records.y, mean, [terms[0], terms[-1]])
    unit = system.units[0] ** 2
    current = start / unit
    variances = [np.array([[current[0]]]), np.array([[current[-1]]])]

    sides = np.hstack([system.residuals, system.probes()[:, :N_PROBES]])
    solutions = solvers.solve(gblup, variances, sides, tolerance=3e-3)[0]
    Py = solutions[:, 0]
    products = solvers.derivatives_times(system, np.column_stack([Py, sides[:, 1:]]))
    working = np.column_stack([product[:, 0] for product in products])
    traces = np.array([np.sum(solutions[:, 1:] * product[:, 1:]) / N_PROBES for product in products])
    score = (Py @ working - traces) / 2
    information = working.T @ solvers.solve(gblup, variances, system.project(working), tolerance=1e-2)[0] / 2

    # Without full sibs D∘D is the residual over again, and the information is singular.
    values, vectors = linalg.eigh((information + information.T) / 2)
    roots = np.sqrt(values.clip(0) + 1)
    least = (LEAST_KEPT - 1) * current
    step = lsq_linear(roots[:, None] * vectors.T, vectors.T @ score / roots, (least, np.inf), method="bvls").x
    return unit * (current + step)


def _dominance(reference: Kinship, z: Centred) -> np.ndarray:
    """Return D among the animals that G covers."""
    assert isinstance(reference, Reference)
    D = gram(_heterozygosity(z.take(reference.covered)))
    D /= np.diag(D).mean() or 1
    return D


def _heterozygosity(z: Centred) -> Centred:
    """Code heterozygotes 2 and others 0, at the most balanced markers: there that is nearly unrelated to the call."""
    n_markers = min(N_MARKERS, -(-z.n_markers // 2))
    markers = np.sort(np.argsort(abs(z.frequencies - 0.5))[:n_markers])
    codes = packed.unpack(z.on_markers(markers).calls, n_markers)
    shares = (0.5 + (codes == 1).sum(axis=0)) / (1 + (codes != packed.MISSING).sum(axis=0))
    recoded = np.array([0, 2, 0, packed.MISSING], np.uint8)[codes]
    return Centred(packed.pack(recoded), shares)
