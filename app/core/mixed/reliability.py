"""Reliability of a GEBV: 1 − PEV / (Gᵢᵢσ²g) under GBLUP, for animals inside the reference or outside it."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse

from app.core.genotypes.reference import Reference, Scored
from app.core.mixed.animal_model import AnimalModel, animal_model, fixed_design
from app.core.mixed.multi_trait import MultiTrait, multi_trait
from app.core.mixed.system import added
from app.core.parallel import N_CORES, in_parallel, spans
from app.core.phenotypes.records import Records, incidence

N_MARKERS = 5000  # The most that marker-space reliabilities use; with more in the model they are approximate.
MAX_LEVELS = 5000  # A random effect with more classes counts as residual here.
PANEL = 512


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
        whitened = _forward(self.factor, animals.relationships(self.rows) * self.loadings)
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
        return (_squares(Z) - self.inflation * _squares(_forward(self.factor, Z))) / self.scale / diagonal


def reliability_from_state(state: dict[str, Any]) -> AnimalSpace | MarkerSpace:
    return MarkerSpace(**state) if "markers" in state else AnimalSpace(**state)


def prepare_reliability(reference: Reference, records: Records) -> AnimalSpace | MarkerSpace:
    """Factorise the mixed model. In marker space helper traits are not counted, which understates reliability."""
    if not reference.covers(records.animals):
        return _in_marker_space(reference, animal_model(reference, records))
    if records.helpers:
        return _with_helpers(reference, multi_trait(reference, records))
    noise, N, precision = _animal_means(animal_model(reference, records))
    V = reference.gram(records.animals).copy()
    V[np.diag_indices_from(V)] += noise
    return _in_animal_space(records.animals, np.ones(len(V)), V, N, precision)


def _with_helpers(reference: Reference, fit: MultiTrait) -> AnimalSpace:
    genetic, residual = (variance / fit.solution.variances[0][0, 0] for variance in fit.solution.variances)
    V = reference.gram(fit.rows) * genetic.astype(np.float32)[fit.traits][:, fit.traits]
    A = fit.solution.terms[1].designs
    noise = added(residual[s, t] * A[s] @ A[t].T for s, t in np.ndindex(residual.shape)).tocoo()
    V[noise.coords] += noise.data
    return _in_animal_space(fit.rows, genetic[0, fit.traits], V, incidence(fit.traits, len(A)), np.zeros_like(genetic))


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
    rows: np.ndarray, loadings: np.ndarray, V: np.ndarray, N: sparse.csr_array, precision: np.ndarray
) -> AnimalSpace:
    factor = _factorise(V)
    whitened = _forward(factor, N.T.astype(np.float32).toarray()).astype(float)
    F = linalg.solve_triangular(linalg.cholesky(whitened @ whitened.T + precision, lower=True), whitened, lower=True)
    return AnimalSpace(rows, loadings.astype(np.float32), factor, np.ascontiguousarray(F.T, np.float32))


def _in_marker_space(reference: Reference, model: AnimalModel) -> MarkerSpace:
    noise, N, precision = _animal_means(model)
    animals, n_markers = model.records.animals, reference.z.n_markers
    markers = np.unique(np.linspace(0, n_markers - 1, N_MARKERS).round().astype(int))
    z, N = reference.z.on_markers(markers), (sparse.diags_array(noise**-0.5) @ N).tocsr()
    C, NtZ = np.eye(len(markers), dtype=np.float32), np.zeros((N.shape[1], len(markers)))
    for span in spans(len(animals), 8192):
        Z = z.take(animals[span]).dense() / np.sqrt(z.scale * noise[span, None]).astype(np.float32)
        C += Z.T @ Z
        NtZ += N[span].T @ Z
    absorbed = linalg.solve_triangular(linalg.cholesky((N.T @ N).toarray() + precision, lower=True), NtZ, lower=True)
    C -= absorbed.T @ absorbed
    factor, inflation = _factorise(C), 1.0
    if len(markers) < n_markers:
        # Leave-one-out PEV is proportional to d / (n − d), d being the genetic term's degrees of freedom. At the REML
        # estimates, d = |marker effects|² / their variance.
        effects = reference.z.take(animals).transposed_times(model.solution.dual(0))
        full = effects @ effects / reference.z.scale / model.variances[0]
        sampled = len(markers) - _squares(_forward(factor, np.eye(len(markers), dtype=np.float32))).sum()
        inflation = full / (len(animals) - full) * (len(animals) - sampled) / sampled
    return MarkerSpace(np.empty(0, int), markers, z.scale, factor, float(inflation))


def _factorise(V: np.ndarray) -> np.ndarray:
    """Return V's Cholesky factor in half the space: panels of rows, each with its diagonal block inverted."""
    L = linalg.cholesky(V.T, overwrite_a=True, check_finite=False).T
    factor = np.empty(sum((rows.stop - rows.start) * rows.stop for rows in spans(len(L), PANEL)), np.float32)
    for rows, left, inverse in _panels(factor, len(L)):
        left[:], inverse[:] = L[rows, : rows.start], linalg.lapack.strtri(L[rows, rows], lower=1)[0]
    return factor


def _panels(factor: np.ndarray, size: int) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    for rows in spans(size, PANEL):
        panel, factor = np.split(factor, [(rows.stop - rows.start) * rows.stop])
        left, inverse = np.hsplit(panel.reshape(-1, rows.stop), [rows.start])
        yield rows, left, inverse


def _forward(factor: np.ndarray, vectors: np.ndarray) -> np.ndarray:
    """Return L⁻¹ applied to each row."""
    vectors, out = vectors.astype(np.float32, copy=False), np.empty(vectors.shape, np.float32)

    def solve(share: slice) -> None:
        for rows, left, inverse in _panels(factor, vectors.shape[1]):
            out[share, rows] = (vectors[share, rows] - out[share, : rows.start] @ left.T) @ inverse.T

    in_parallel(solve, spans(len(vectors), max(128, -(-len(vectors) // N_CORES))))
    return out


def _squares(rows: np.ndarray) -> np.ndarray:
    return np.einsum("ij,ij->i", rows, rows, dtype=float)
