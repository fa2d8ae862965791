"""Restricted maximum likelihood: the one entry to the mixed-model core."""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from app.core.mixed.average_information import fit_terms
from app.core.mixed.spectral import fit_one_term
from app.core.mixed.system import System, Term, added


@dataclass(frozen=True, eq=False)
class Solution:
    terms: list[Term]
    variances: list[np.ndarray]  # Each term's Σ, (n_traits, n_traits).
    sampling_covariance: np.ndarray  # Of the lower triangles of `variances`, in order.
    coefficients: np.ndarray  # b; 0 for a column of X that depends on the others.
    estimable: np.ndarray  # False for those columns.
    Py: np.ndarray

    def dual(self, term: int, trait: int = 0) -> np.ndarray:
        """Return a, one value a level, such that Ka is the term's BLUP. For the residual, a / √weight is."""
        designs = self.terms[term].designs
        return added(v * (A.T @ self.Py) for v, A in zip(self.variances[term][trait], designs, strict=True))


def fit_reml(y: np.ndarray, X: sparse.csr_array, terms: list[Term]) -> Solution:
    """Fit y = Xb + Σ terms. The last term is the residual; X is (n_records, n_columns) and may be of any rank."""
    system = System(y, X, terms)
    one_term = len(terms) == 2 and len(terms[0].designs) == 1
    variances, information, Py = (fit_one_term if one_term else fit_terms)(system)
    coefficients = np.zeros(X.shape[1])
    coefficients[system.columns] = system.regress(system.y - system.covariance_times(variances, Py))[:, 0]
    estimable = np.isin(np.arange(X.shape[1]), system.columns)
    sampling_covariance = np.linalg.pinv(information, hermitian=True)
    return Solution(terms, variances, sampling_covariance, coefficients, estimable, system.scaling * Py[:, 0])
