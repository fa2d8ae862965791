"""Reliability of a GEBV: 1 − PEV / (Gᵢᵢσ²g) under GBLUP, for animals inside the reference or outside it."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy import linalg, sparse

from app.core.genotypes.sampling import evenly_spaced
from app.core.mixed.animal_model import AnimalModel, animal_model
from app.core.mixed.cholesky import factorise, forward
from app.core.mixed.fixed import independent_columns
from app.core.mixed.mean_records import MeanRecords, mean_records
from app.core.mixed.multi_trait import multi_trait
from app.core.mixed.traits import Traits
from app.core.phenotypes.records import Records
from app.core.relationships.cross import sparse_times
from app.core.relationships.reference import Reference, Scored
from app.core.relationships.relationship import Genomic

N_MARKERS = 5000  # The most that marker-space reliabilities use; with more in the model they are approximate.
N_PROBES = 128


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
        return self.explained(animals.relationships(self.rows)) / animals.diagonal

    def explained(self, relationships: np.ndarray) -> np.ndarray:
        """Return c′Pc for each row of relationships to `rows`."""
        whitened = forward(self.factor, relationships * self.loadings)
        return _squares(whitened) - _squares(whitened @ self.F)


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


Reliability = AnimalSpace | MarkerSpace


def reliability_from_state(state: dict[str, Any]) -> Reliability:
    return MarkerSpace(**state) if "markers" in state else AnimalSpace(**state)


def in_range(reliability: np.ndarray) -> np.ndarray:
    return np.nan_to_num(reliability).clip(0, 0.999)


def prepare_reliability(reference: Reference, records: Records) -> tuple[Reliability, bool]:
    """Factorise the mixed model, and say whether the result is exact for GBLUP.

    In marker space helper traits are not counted, which understates reliability.
    """
    if reference.covers(records.animals):
        joint = multi_trait(reference, records)
        means = mean_records(joint.traits, joint.solution)
        return in_animal_space(means, reference.gram(means.rows)), means.exact
    model = animal_model(reference, records)
    means = mean_records(Traits([records]), model.solution)
    reliability = in_marker_space(means, reference, _freedom(reference, model))
    return reliability, means.exact and not records.helpers and len(reliability.markers) == reference.z.n_markers


def in_animal_space(means: MeanRecords, K: np.ndarray) -> AnimalSpace:
    """`K` is the relationships among `means.rows`."""
    if len(means.genetic) == 1:
        factor = factorise(K, means.noise.diagonal())
    else:
        V = K * means.genetic.astype(K.dtype)[means.traits][:, means.traits]
        noise = means.noise.tocoo()
        V[noise.coords] += noise.data
        factor = factorise(V, np.zeros(len(V)))
    estimable = _estimable(means)
    whitened = forward(factor, means.design[:, estimable].T.astype(np.float32).toarray()).astype(float)
    root = linalg.cholesky(whitened @ whitened.T + means.precision[np.ix_(estimable, estimable)], lower=True)
    F = linalg.solve_triangular(root, whitened, lower=True)
    loadings = means.genetic[0, means.traits].astype(np.float32)
    return AnimalSpace(means.rows, loadings, factor, np.ascontiguousarray(F.T, np.float32))


def in_marker_space(means: MeanRecords, reference: Reference, freedom: float) -> MarkerSpace:
    """For one trait. `freedom` is the genetic term's degrees of freedom in the model with all markers."""
    noise = means.noise.diagonal()
    G = reference.genomic(means.rows)
    markers = evenly_spaced(G.z.n_markers, N_MARKERS)
    is_sample = len(markers) < G.z.n_markers
    if is_sample:
        G = Genomic(G.z.on_markers(markers))
    estimable = _estimable(means)
    N = (sparse.diags_array(noise**-0.5) @ means.design[:, estimable]).tocsr()
    C = G.cross(1 / noise)
    NtZ = sparse_times(N.T @ sparse.diags_array((G.z.scale * noise) ** -0.5), G.z)
    root = linalg.cholesky((N.T @ N).toarray() + means.precision[np.ix_(estimable, estimable)], lower=True)
    absorbed = linalg.solve_triangular(root, NtZ, lower=True)
    absorbed = absorbed.astype(np.float32)
    C -= absorbed.T @ absorbed
    factor = factorise(C, np.ones(len(C)))
    inflation = 1.0
    if is_sample:
        probes = np.random.default_rng(0).choice([-1.0, 1.0], (N_PROBES, len(markers)))
        sampled = len(markers) - _squares(forward(factor, probes)).mean()  # tr(I − C⁻¹)
        inflation = _left_out_pev(noise, freedom) / _left_out_pev(noise, sampled)
    return MarkerSpace(np.empty(0, int), markers, G.z.scale, factor, float(inflation))


def _left_out_pev(noise: np.ndarray, freedom: float) -> float:
    """Return the PEV p of an animal whose record is left out. A fit has Σ p / (p + noise) degrees of freedom."""
    pevs = np.geomspace(1e-4, 1, 200)
    return float(np.interp(freedom, [np.sum(p / (p + noise)) for p in pevs], pevs))


def _freedom(reference: Reference, model: AnimalModel) -> float:
    """At the REML estimates, the genetic term's degrees of freedom are |marker effects|² / their variance."""
    z = reference.genomic(model.records.animals).z
    effects = z.transposed_times(model.solution.dual(0))
    return effects @ effects / z.scale / model.variances[0]


def _estimable(means: MeanRecords) -> np.ndarray:
    return independent_columns((means.design.T @ means.design).toarray() + means.precision)[0]


def _squares(rows: np.ndarray) -> np.ndarray:
    return np.vecdot(rows, rows).astype(float)
