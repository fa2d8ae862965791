"""What the whole herd's records say of each genotyped animal, as one weighted record of its own."""

from dataclasses import dataclass

import numpy as np

from app.core.mixed.animal_model import AnimalModel, animal_model
from app.core.mixed.mean_records import mean_records
from app.core.mixed.messages import KNOWN, precision_from_relatives, through_offspring
from app.core.mixed.traits import Traits
from app.core.phenotypes.records import Records
from app.core.relationships.herd import HerdKinship

MIN_PRECISION = 0.03  # Times 1 / σ²g. An animal with less has no proof worth the name.


@dataclass(frozen=True, eq=False)
class Proofs:
    """Deregressed proofs: GBLUP on them, with this noise, gives back single-step's marker effects."""

    rows: np.ndarray
    y: np.ndarray
    precisions: np.ndarray  # Of y about the animal's whole value, times σ²g: own records and ungenotyped relatives'.
    noise: np.ndarray  # The variance of y about the part that markers explain, over σ²g.
    marker_effects: np.ndarray


def own_precisions(herd: HerdKinship, model: AnimalModel) -> np.ndarray:
    """Return σ²g times the precision of each animal's own records, net of estimating their effects."""
    means = mean_records(Traits([model.records]), model.solution, max_levels=0)
    own = np.zeros(len(herd.population))
    own[means.rows] = 1 / means.noise.diagonal()
    return own


def beyond_calls(herd: HerdKinship, records: Records) -> np.ndarray:
    """Return what is known of each ungenotyped animal that its calls would not say again, as a precision times σ²g.

    That is its own records and its ungenotyped offspring's. For the genotyped it is 0.
    """
    own = own_precisions(herd, animal_model(herd, records))
    genotyped = np.arange(len(own)) < herd.population.n_genotyped
    return np.where(genotyped, 0, own + through_offspring(herd.pedigree_alone, own, ignored=genotyped))


def proofs(herd: HerdKinship, records: Records) -> Proofs:
    """For a herd with genotypes, and the trait without its helpers."""
    combined = herd.combined
    assert combined is not None
    model = animal_model(herd, records)
    own = own_precisions(herd, model)
    # With all genotyped animals' values given, information reaches each only through ungenotyped relatives.
    given = np.where(np.arange(len(own)) < herd.population.n_genotyped, KNOWN, 0.0)
    pedigree = herd.pedigree_alone
    precisions = own + precision_from_relatives(pedigree, own + given) - precision_from_relatives(pedigree, given)
    rows = np.flatnonzero(precisions[combined.genotyped] > MIN_PRECISION)
    noise = 1 / precisions[rows] + combined.polygenic_share

    parts = combined.parts(model.solution.dual(0), records.animals)
    z = combined.reference.z
    by_markers = parts.values[rows] - parts.polygenic[rows]
    y = by_markers + noise * parts.genotyped_dual[rows]
    return Proofs(rows, y, precisions[rows], noise, z.transposed_times(parts.dual) / z.scale)
