"""Reliabilities of a whole herd: exact when it is small, and otherwise in time linear in the animals.

At scale, the genotyped animals get GBLUP's PEV on their deregressed proofs. An ungenotyped animal's PEV by pedigree has
a part that is doubt about its genotyped relatives, and that part falls as their own PEV does. Groups are left out.
"""

from dataclasses import dataclass

import numpy as np
from scipy import sparse

from app.core.kernels.parallel import spans
from app.core.mixed.animal_model import animal_model
from app.core.mixed.deregression import Proofs, own_precisions, proofs
from app.core.mixed.mean_records import MeanRecords, mean_records
from app.core.mixed.messages import KNOWN, precision_from_relatives
from app.core.mixed.multi_trait import multi_trait
from app.core.mixed.reliability import Reliability, in_animal_space, in_marker_space
from app.core.phenotypes.records import Records
from app.core.relationships.combined import Combined
from app.core.relationships.herd import HerdKinship

MAX_EXACT_ANIMALS = 12_000
MAX_EXACT_INFORMED = 6000  # Mean records of any trait, plus genotyped animals.


@dataclass(frozen=True)
class CalfVariances:
    """What turns the reliability of a new calf's marker part into that of its whole value; in units of σ²g."""

    marker_share: float  # Times Gᵢᵢ, the variance of the marker part.
    polygenic: float
    total: float

    def pev(self, marker_reliability: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
        """Return the PEV of the marker part."""
        return self.marker_share * diagonal * (1 - marker_reliability)

    def reliability(self, marker_reliability: np.ndarray, diagonal: np.ndarray) -> np.ndarray:
        return 1 - (self.pev(marker_reliability, diagonal) + self.polygenic) / self.total


@dataclass(frozen=True, eq=False)
class HerdReliability:
    values: np.ndarray  # Of every animal.
    exact: bool
    of_markers: Reliability | None  # With `calf`, for new calves.
    calf: CalfVariances | None


def herd_reliability(herd: HerdKinship, records: Records) -> HerdReliability:
    combined = herd.combined
    exact = _exact(herd, records)
    if combined is None:
        values, is_exact = exact or (_by_pedigree(herd, records), False)
        return HerdReliability(values, is_exact, None, None)
    found = proofs(herd, records)
    of_markers = _of_markers(combined, found, animal_model(herd, records).variances[0])
    total = 1 + float(herd.inbreeding[combined.genotyped].mean())
    calf = CalfVariances(combined.marker_share, combined.polygenic_share, total)
    if exact:
        return HerdReliability(*exact, of_markers, calf)
    pev = _with_genotypes(herd, records, _genotyped_pev(combined, found, of_markers, calf))
    return HerdReliability(1 - pev / (1 + herd.inbreeding), False, of_markers, calf)


def _exact(herd: HerdKinship, records: Records) -> tuple[np.ndarray, bool] | None:
    """Return 1 − PEV / (Hᵢᵢσ²g), and whether nothing was left out; None if the herd is too large.

    Between breeds Hᵢᵢ is not the variance that an animal is chosen within, so those are left to the other way too.
    """
    population, joint = herd.population, multi_trait(herd, records)
    n_informed = sum(len(part.animals) for part in joint.traits.parts) + population.n_genotyped
    if len(population) > MAX_EXACT_ANIMALS or n_informed > MAX_EXACT_INFORMED:
        return None
    if herd.combined and herd.groups.breeds:
        return None
    means = mean_records(joint.traits, joint.solution)
    block, diagonal = herd.without_groups().block(np.arange(len(population)), means.rows)
    space = in_animal_space(means, block[means.rows].astype(np.float32))
    explained = np.concatenate([space.explained(block[span]) for span in spans(len(block), 2048)])
    return explained / diagonal, means.exact and not len(herd.groups.variances)


def _by_pedigree(herd: HerdKinship, records: Records) -> np.ndarray:
    own = own_precisions(herd, animal_model(herd, records))
    return 1 - _pev(herd, own) / (1 + herd.inbreeding)


def _pev(herd: HerdKinship, own: np.ndarray) -> np.ndarray:
    return 1 / (own + precision_from_relatives(herd.pedigree_alone, own))


def _of_markers(combined: Combined, found: Proofs, genetic_variance: float) -> Reliability:
    """GBLUP's reliability on the proofs, with one mean fitted."""
    reference, n = combined.reference, len(found.rows)
    noise = sparse.diags_array(found.noise / combined.marker_share).tocsr()
    ones = sparse.csr_array(np.ones((n, 1)))
    means = MeanRecords(found.rows, np.zeros(n, int), np.ones((1, 1)), noise, ones, np.ones((1, 1)) / KNOWN, False)
    if reference.covers(found.rows):
        return in_animal_space(means, reference.gram(found.rows))
    effect_variance = combined.marker_share * genetic_variance / reference.z.scale
    return in_marker_space(means, reference, found.marker_effects @ found.marker_effects / effect_variance)


def _genotyped_pev(combined: Combined, found: Proofs, of_markers: Reliability, calf: CalfVariances) -> np.ndarray:
    """An animal's proof settles a share of its polygenic part, and makes up for that share of the markers' error."""
    marker_pev = np.empty(len(combined.genotyped))
    for span in spans(len(marker_pev), 2048):
        animals = combined.reference.candidates(combined.genotyped[span])
        marker_pev[span] = calf.pev(of_markers(animals), animals.diagonal)
    unsettled = np.ones(len(marker_pev))
    unsettled[found.rows] = 1 / (found.precisions * found.noise)
    return unsettled**2 * marker_pev + unsettled * calf.polygenic


def _with_genotypes(herd: HerdKinship, records: Records, genotyped_pev: np.ndarray) -> np.ndarray:
    assert herd.combined is not None
    n = len(genotyped_pev)
    own = own_precisions(herd, animal_model(herd, records))
    by_pedigree = _pev(herd, own)
    own[:n] = KNOWN
    given_the_genotyped = _pev(herd, own)
    left = (genotyped_pev / by_pedigree[:n]).clip(0, 1)
    weighted, weights = herd.combined.spread(np.column_stack([left - left.mean(), np.ones(n)])).T
    left_nearby = (left.mean() + weighted / weights.clip(0.2)).clip(left.min(), left.max())
    pev = given_the_genotyped + left_nearby * (by_pedigree - given_the_genotyped).clip(0)
    pev[:n] = genotyped_pev
    return pev
