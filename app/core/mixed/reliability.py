"""Reliability of a GEBV: 1 − PEV / (Gᵢᵢσ²g) under GBLUP, for animals inside the reference or outside it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse

from app.core.kernels.parallel import spans
from app.core.mixed.animal_model import AnimalModel, animal_model, fixed_design
from app.core.mixed.cholesky import factorise, forward
from app.core.mixed.multi_trait import MultiTrait, multi_trait
from app.core.mixed.system import added
from app.core.phenotypes.records import Records, incidence
from app.core.relationships.reference import Reference, Scored

N_MARKERS = 5000  # The most that marker-space reliabilities use; with more in the model they are approximate.
MAX_LEVELS = 5000  # A random effect with more classes counts as residual here.


@dataclass(frozen=True, eq=False)
class AnimalSpace:
    """With c an animal's covariances with the records, its GEBV has variance c′Pc = |L⁻¹c|² − |F′L⁻¹c|².

    LL′ is the covariance of the animals' mean records, and F accounts for estimating the effects. c is the animal's
    relationships to `rows` times `loadings`, in units that make σ²g 1.
    """

    rows: np.ndarray
    loadings: np.ndarray
    factor: np.ndarray
    F: np.ndarray

    def __call__(self, animals: Scored) -> np.ndarray:
        whitened = forward(self.factor, animals.relationships(self.rows) * self.loadings)
        return (_squares(whitened) - _squares(whitened @ self.F)) / animals.diagonal


@dataclass(frozen=True, eq=False)
class MarkerSpace:
    """PEV / σ²g = |L⁻¹z|² / scale, with LL′ the posterior precision of marker effects over their prior precision.

    On a sample of the markers there are fewer effects to estimate, so the PEV is multiplied by `inflation`, which
    restores the full model's mean leave-one-out error.
    """

    rows: np.ndarray  # None are needed.
    markers: np.ndarray
    scale: float
    factor: np.ndarray
    inflation: float

    def __call__(self, animals: Scored) -> np.ndarray:
        Z, diagonal = animals.sampled(self.markers)
        return (_squares(Z) - self.inflation * _squares(forward(self.factor, Z))) / self.scale / diagonal


def reliability_from_state(state: dict[str, Any]) -> AnimalSpace | MarkerSpace:
    return MarkerSpace(**state) if "markers" in state else AnimalSpace(**state)


def prepare_reliability(reference: Reference, records: Records) -> AnimalSpace | MarkerSpace:
    """Factorise the mixed model. In marker space helper traits are not counted, which understates reliability."""
    if not reference.covers(records.animals):
        return _in_marker_space(reference, animal_model(reference, records))
    if records.helpers:
        return _with_helpers(reference, multi_trait(reference, records))
    noise, N, precision = _animal_means(animal_model(reference, records))
    factor = factorise(reference.gram(records.animals), noise)
    return _in_animal_space(records.animals, np.ones(len(noise)), factor, N, precision)


def _with_helpers(reference: Reference, fit: MultiTrait) -> AnimalSpace:
    genetic, residual = (variance / fit.solution.variances[0][0, 0] for variance in fit.solution.variances)
    V = reference.gram(fit.rows) * genetic.astype(np.float32)[fit.traits][:, fit.traits]
    A = fit.solution.terms[1].designs
    noise = added(residual[s, t] * A[s] @ A[t].T for s, t in np.ndindex(residual.shape)).tocoo()
    V[noise.coords] += noise.data
    factor, means = factorise(V, np.zeros(len(V))), incidence(fit.traits, len(A))
    return _in_animal_space(fit.rows, genetic[0, fit.traits], factor, means, np.zeros_like(genetic))


def _animal_means(model: AnimalModel) -> tuple[np.ndarray, sparse.csr_array, np.ndarray]:
    """Reduce the model to one mean record an animal, in units that make σ²g 1.

    Return the variance of that mean about g, the mean design N of all effects, and the precision that the effects
    have already, from their priors and from the differences among an animal's records.
    """
    records, variances = model.records, np.array(model.variances) / model.variances[0]
    designs = [fixed_design(records.effects, len(records))[:, model.solution.estimable]]
    priors, noise = [np.zeros(designs[0].shape[1])], variances[-1] / model.corrected.weights
    for effect, variance in zip((e for e in records.effects if e.kind == "random"), variances[1:], strict=False):
        if len(effect.levels) > MAX_LEVELS:
            noise = noise + variance
        else:
            designs.append(effect.design)
            priors.append(np.full(len(effect.levels), 1 / variance))
    design, W = sparse.hstack(designs, format="csr"), sparse.diags_array(records.weights)
    N = sparse.diags_array(1 / (records.by_animal.T @ records.weights)) @ records.by_animal.T @ W @ design
    within = design - records.by_animal @ N
    return noise, N.tocsr(), (within.T @ W @ within).toarray() / variances[-1] + np.diag(np.concatenate(priors))


def _in_animal_space(
    rows: np.ndarray, loadings: np.ndarray, factor: np.ndarray, N: sparse.csr_array, precision: np.ndarray
) -> AnimalSpace:
    whitened = forward(factor, N.T.astype(np.float32).toarray()).astype(float)
    F = linalg.solve_triangular(linalg.cholesky(whitened @ whitened.T + precision, lower=True), whitened, lower=True)
    return AnimalSpace(rows, loadings.astype(np.float32), factor, np.ascontiguousarray(F.T, np.float32))


def _in_marker_space(reference: Reference, model: AnimalModel) -> MarkerSpace:
    noise, N, precision = _animal_means(model)
    animals, n_markers = model.records.animals, reference.z.n_markers
    markers = np.unique(np.linspace(0, n_markers - 1, N_MARKERS).round().astype(int))
    z, N = reference.z.on_markers(markers), (sparse.diags_array(noise**-0.5) @ N).tocsr()
    C, NtZ = np.zeros((len(markers),) * 2, np.float32), np.zeros((N.shape[1], len(markers)))
    for span in spans(len(animals), 8192):
        Z = z.take(animals[span]).dense() / np.sqrt(z.scale * noise[span, None]).astype(np.float32)
        C += Z.T @ Z
        NtZ += N[span].T @ Z
    absorbed = linalg.solve_triangular(linalg.cholesky((N.T @ N).toarray() + precision, lower=True), NtZ, lower=True)
    C -= absorbed.T @ absorbed
    factor, inflation = factorise(C, np.ones(len(C))), 1.0
    if len(markers) < n_markers:
        # Leave-one-out PEV is proportional to d / (n − d), d being the genetic term's degrees of freedom. At the REML
        # estimates, d = |marker effects|² / their variance.
        effects = reference.z.take(animals).transposed_times(model.solution.dual(0))
        full = effects @ effects / reference.z.scale / model.variances[0]
        sampled = len(markers) - _squares(forward(factor, np.eye(len(markers), dtype=np.float32))).sum()
        inflation = full / (len(animals) - full) * (len(animals) - sampled) / sampled
    return MarkerSpace(np.empty(0, int), markers, z.scale, factor, float(inflation))


def _squares(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows, dtype=float)
