"""Any method on a whole herd.

Single-step GBLUP is the anchor (Aguilar et al. 2010; Christensen and Lund 2010). Another method trains on the genotyped
animals' deregressed proofs, which carry their ungenotyped relatives' records too. How it differs from GBLUP on the same
proofs is added to the anchor, and reaches the ungenotyped through the pedigree.
"""

from dataclasses import dataclass, replace

import numpy as np

from app.contracts.notices import Notice
from app.core.methods.auto import Auto
from app.core.methods.base import Fit, Method
from app.core.methods.gblup import Gblup
from app.core.methods.predictor import Predictor, combine, from_relatives
from app.core.methods.self_training import SelfTraining
from app.core.mixed.animal_model import animal_model, corrected
from app.core.mixed.deregression import proofs
from app.core.mixed.fixed import FixedDesign, LeastSquares
from app.core.mixed.multi_trait import multi_trait
from app.core.mixed.outliers import restoring_scale, with_outliers_tamed
from app.core.phenotypes.records import Records
from app.core.relationships.herd import HerdKinship
from app.core.relationships.reference import Kinship, Reference

MIN_PROOFS = 30
HELD_OUT_SHARE = 0.25  # Of the animals, to find the scale of a clipped trait.


@dataclass(frozen=True, eq=False)
class GenomicFit:
    """A method fitted to genotyped animals alone."""

    fit: Fit
    reference: Reference

    def values(self, rows: np.ndarray) -> np.ndarray:
        return self.fit.predictor.of_rows(self.reference, rows)


@dataclass(frozen=True, eq=False)
class HerdFit:
    """A genotyped animal's value is `fit.predictor` of its calls plus its `polygenic` part."""

    fit: Fit
    of_all: np.ndarray
    polygenic: np.ndarray

    def values(self, rows: np.ndarray) -> np.ndarray:
        return self.of_all[rows]


Fitted = GenomicFit | HerdFit


def fit_method(method: Method, kinship: Kinship, records: Records) -> Fitted:
    if isinstance(kinship, Reference):
        return GenomicFit(method.fit(kinship, records), kinship)
    assert isinstance(kinship, HerdKinship)
    if isinstance(method, Auto):
        return _robust(method, kinship, records)
    return _anchored(method, kinship, records)


def fit_to_own_records(method: Method, kinship: Kinship, records: Records) -> Fitted | None:
    """Fit the genotyped animals' own records alone, or return None if those are too few.

    A pedigree then serves only to estimate the effects, and to carry the result to the ungenotyped.
    """
    if not isinstance(kinship, HerdKinship) or kinship.combined is None:
        return fit_method(method, kinship, records)
    combined = kinship.combined
    own = replace(corrected(kinship, records).only(combined.genotyped), given=None)
    if len(own) < MIN_PROOFS or not np.ptp(own.y):
        return None
    fit = method.fit(combined.reference, own)
    values = fit.predictor.of_rows(combined.reference, combined.genotyped)
    of_all = values.mean() + combined.spread((values - values.mean())[:, None])[:, 0]
    return HerdFit(fit, of_all, np.zeros(len(of_all)))


def _anchor(herd: HerdKinship, records: Records, *, trusting: bool = True) -> HerdFit:
    """Unless `trusting`, helper traits count only as far as their covariances with the trait are beyond noise."""
    joint, single = multi_trait(herd, records), animal_model(herd, records).solution
    animals = joint.traits.animals
    weight = 1.0 if trusting else joint.belief
    mean = weight * joint.solution.coefficients[0] + (1 - weight) * single.coefficients[0]
    dual = weight * joint.solution.dual(0)
    dual[np.searchsorted(animals, records.animals)] += (1 - weight) * single.dual(0)
    details = {"genetic_correlations": joint.genetic_correlations, "helper_weight": round(weight, 3)}
    fit = Fit(Predictor(mean, []), details if records.helpers else {}, joint.solution.notices)
    if herd.combined is None:
        values = herd.times(dual[:, None], animals)[:, 0]
        return HerdFit(fit, mean + values, values)
    parts = herd.combined.parts(dual, animals)
    predictor = from_relatives(herd.combined.reference, mean + parts.level, herd.combined.genotyped, parts.dual)
    return HerdFit(replace(fit, predictor=predictor), mean + parts.values, parts.polygenic)


def _anchored(method: Method, herd: HerdKinship, records: Records) -> HerdFit:
    anchor = _anchor(herd, records, trusting=isinstance(method, Gblup) or not records.helpers)
    if herd.combined is None or isinstance(method, Gblup):
        return anchor
    deregressed = _as_records(herd, records)
    if len(deregressed) < MIN_PROOFS:
        text = (
            f"Only {len(deregressed)} genotyped animals have records of their own or of close relatives, too few for "
            "another method to learn from, so the model is single-step GBLUP."
        )
        return replace(anchor, fit=replace(anchor.fit, notices=[*anchor.fit.notices, Notice("few_proofs", text)]))
    reference = herd.combined.reference
    if isinstance(method, SelfTraining):  # Its teacher draws on relatives through the proofs.
        own = method.fit_informed(reference, deregressed)
    else:
        own = method.fit(reference, deregressed)
    difference = combine(0.0, [(1.0, own.predictor), (-1.0, Gblup().fit(reference, deregressed).predictor)])
    changes = difference.of_rows(reference, herd.combined.genotyped)
    level = changes.mean()  # Left in, it would move the genotyped against the rest.
    predictor = combine(-level, [(1.0, anchor.fit.predictor), (1.0, difference)])
    fit = Fit(predictor, own.details | anchor.fit.details, anchor.fit.notices + own.notices)
    return HerdFit(fit, anchor.of_all + herd.combined.spread((changes - level)[:, None])[:, 0], anchor.polygenic)


def _as_records(herd: HerdKinship, records: Records) -> Records:
    found = proofs(herd, records)
    unrecorded = records.unrecorded[records.unrecorded < herd.population.n_genotyped]  # A study's sample adds others.
    hidden_by_a_fold = np.setdiff1d(found.rows, np.r_[records.rows, unrecorded])
    unrecorded = np.r_[unrecorded, hidden_by_a_fold]
    deregressed = records.derived(found.rows, found.y, 1 / found.noise)
    return replace(deregressed, helpers={}, unrecorded=unrecorded, given=None)


def _robust(method: Auto, herd: HerdKinship, records: Records) -> HerdFit:
    """Clip outliers among the records themselves, before they reach relatives' proofs."""
    tamed, n_outliers = with_outliers_tamed(herd, records)
    fitted = _anchored(method, herd, tamed)
    if not n_outliers:
        return fitted
    scale = _restoring_scale(herd, tamed, records.y - tamed.y)
    mean = float(fitted.values(records.animals).mean())
    details = fitted.fit.details | {"outliers_tamed": n_outliers, "scale": scale}
    fit = replace(fitted.fit, predictor=fitted.fit.predictor.scaled(scale, about=mean), details=details)
    return HerdFit(fit, mean + scale * (fitted.of_all - mean), scale * fitted.polygenic)


def _restoring_scale(herd: HerdKinship, tamed: Records, clipped_off: np.ndarray) -> float:
    rng = np.random.default_rng([tamed.seed, 4])
    hidden = rng.random(len(tamed.animals)) < HELD_OUT_SHARE
    if hidden.sum() < MIN_PROOFS:
        return 1.0
    test = tamed.animals[hidden]
    train = replace(tamed.without_helpers().without(test), given=animal_model(herd, tamed).components)
    tested = np.flatnonzero(np.isin(tamed.rows, test))
    held_out = tamed.take(tested)
    predicted = _anchor(herd, train).values(held_out.rows)
    # Fixed effects take up what predictions share within a class, such as a year, so only the rest is regressed on.
    fixed = LeastSquares(*FixedDesign.of(held_out.effects, len(held_out)))
    deviations = held_out.animal_means(fixed.project(predicted[:, None])[:, 0])
    weights = animal_model(herd, tamed).corrected.weights[hidden]
    return restoring_scale(held_out.animal_means(clipped_off[tested]), deviations, weights)
