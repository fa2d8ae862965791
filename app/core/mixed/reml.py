"""Restricted maximum likelihood: the one entry to the mixed-model core."""

from dataclasses import dataclass, replace

import numpy as np

from app.contracts.notices import NOT_CONVERGED, Notice
from app.core.mixed import solvers
from app.core.mixed.average_information import fit_terms
from app.core.mixed.fixed import FixedDesign
from app.core.mixed.spectral import fit_one_term
from app.core.mixed.system import Estimate, System, Term, added, lower_triangles


@dataclass(frozen=True, eq=False)
class Solution:
    terms: list[Term]  # Without their K, which may be a fold's own copy of G.
    variances: list[np.ndarray]  # Each term's Σ, over its traits.
    sampling_covariance: np.ndarray  # Of the lower triangles of `variances`, in order; 0 if they were given.
    coefficients: np.ndarray  # b; 0 for a column of X that depends on the others.
    estimable: np.ndarray  # False for those columns.
    Py: np.ndarray
    converged: bool

    @property
    def notices(self) -> list[Notice]:
        if self.converged:
            return []
        text = (
            "The mixed model had not converged when it reached its limit of iterations, so the variances and the GEBVs "
            "may be off. Train again with fewer random effects or helper traits."
        )
        return [Notice.for_all(NOT_CONVERGED, text)]

    def dual(self, term: int) -> np.ndarray:
        """Return a, one value a level, such that Ka is the BLUP of the term for its first trait.

        For the residual, a / √weight is.
        """
        designs = self.terms[term].designs
        return added(v * (A.T @ self.Py) for v, A in zip(self.variances[term][0], designs, strict=True))


def fit_reml(
    y: np.ndarray, fixed: FixedDesign, terms: list[Term], given: list[np.ndarray] | None = None, *, rough: bool = False
) -> Solution:
    """Fit y = Xb + Σ terms, the last term being the residual. If each term's Σ is `given`, only solve."""
    system = System(y, fixed, terms)
    if given is not None:
        variances = [variance / unit for variance, unit in zip(given, system.variance_units, strict=True)]
        estimate = _solve(system, variances, solvers.ROUGH if rough else solvers.SOLVED)
    elif len(terms) == 2 and len(terms[0].designs) == 1:
        estimate = fit_one_term(system)
    else:
        estimate = fit_terms(system)
    record_units = system.units[system.traits, None]
    fixed_part = record_units * (system.y - system.covariance_times(estimate.variances, estimate.Py))
    coefficients = np.zeros(fixed.X.shape[1])
    coefficients[system.fixed.columns] = system.fixed.regress(fixed_part)[:, 0]
    units = lower_triangles(system.variance_units)
    return Solution(
        terms=[replace(term, K=None) for term in terms],
        variances=[variance * unit for variance, unit in zip(estimate.variances, system.variance_units, strict=True)],
        sampling_covariance=np.linalg.pinv(estimate.information, hermitian=True) * np.outer(units, units),
        coefficients=coefficients,
        estimable=np.isin(np.arange(len(coefficients)), system.fixed.columns),
        Py=system.scaling * (estimate.Py / record_units)[:, 0],
        converged=estimate.converged,
    )


def _solve(system: System, variances: list[np.ndarray], tolerance: float) -> Estimate:
    Py, converged = solvers.solve(system, variances, system.residuals, tolerance=tolerance)
    n_parameters = len(lower_triangles(variances))
    return Estimate(variances, np.zeros((n_parameters, n_parameters)), Py, converged)
