"""`auto`: robust GBLUP, moved toward other learners as far as held-out records support."""

from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field

from app.contracts.notices import Notice
from app.core.methods.base import Fit, Method
from app.core.methods.gblup import Gblup, from_helpers, single_trait
from app.core.methods.held_out import enough, held_out, held_out_records, shrunk_weights
from app.core.methods.large_genes import LargeGenes
from app.core.methods.litter_free import LitterFree
from app.core.methods.predictor import combine
from app.core.methods.rkhs import Rkhs
from app.core.methods.svr import Svr
from app.core.mixed.animal_model import animal_model, corrected
from app.core.mixed.outliers import restoring_scale, with_outliers_tamed
from app.core.phenotypes.folds import Splits, inner_splits
from app.core.phenotypes.records import Records
from app.core.relationships.reference import Reference


class Member(NamedTuple):
    method: Method
    prior: float  # Its weight before any evidence.


ADDITIVE = {"large_genes": Member(LargeGenes(), 0.2)}
CURVED = {"rkhs": Member(Rkhs(gammas=[1.5]), 0.2), "svr": Member(Svr(gamma=1, C=0.6, epsilon=0.2), 0.15)}
PRIOR_SPREAD = 0.3
LITTER_FREE_WEIGHT = 0.5  # Fixed: held-out records share their litters' effects, so they would always argue against it.
N_FOLDS = 4
ENOUGH_HELD_OUT = 1800  # Animals; further inner folds would hardly change the weights.
FEW_ANIMALS = 60  # With fewer, nothing can be shown to beat GBLUP.


class Auto(Method):
    """Predicts gblup + Σ weight × (member − gblup). Members add different signal, so each has its own weight."""

    takes_helpers: ClassVar[bool] = True
    additive_only: bool = Field(True, description="False predicts an animal's own performance, not its offspring's.")

    @property
    def additive(self) -> bool:
        return self.additive_only

    @property
    def uses_kernels(self) -> bool:
        return not self.additive_only

    def fit(self, reference: Reference, records: Records) -> Fit:
        tamed, n_outliers = with_outliers_tamed(reference, records)
        single = single_trait(reference, tamed)
        helped = from_helpers(reference, tamed)
        anchor = combine(0.0, [(1.0, single), (1.0, helped.predictor)])
        notices = list(dict.fromkeys(animal_model(reference, tamed).solution.notices + helped.notices))
        details: dict[str, Any] = {"weights": {"gblup": 1}, "outliers_tamed": n_outliers, "scale": 1.0, "learners": []}
        details |= helped.details
        if len(records.animals) < FEW_ANIMALS:
            return Fit(anchor, details, notices)

        splits = _inner_splits(reference, tamed)
        gblup = held_out(Gblup(), reference, splits)
        members = ADDITIVE if self.additive_only else ADDITIVE | CURVED
        methods = {name: member.method for name, member in members.items()}
        weights = _weights(reference, splits, gblup, members)
        if self.additive_only and reference.covers(records.animals):
            methods["litter_free"] = LitterFree()
            weights["litter_free"] = LITTER_FREE_WEIGHT
        fits = {name: method.fit(reference, tamed) for name, method in methods.items() if weights[name]}

        moved = sum(weights.values())
        terms = [(1.0, anchor), (-moved, single)]
        terms += [(weights[name], fit.predictor) for name, fit in fits.items()]
        predictor = combine(0.0, terms)
        if n_outliers:
            details["scale"] = _restoring_scale(splits, gblup, records, tamed)
            plain = corrected(reference, tamed)
            predictor = predictor.scaled(details["scale"], about=float(np.average(plain.y, weights=plain.weights)))
        details["weights"] = {"gblup": round(1 - moved, 3), **weights}
        details["learners"] = [{"method": name, "weight": weights[name], **fit.details} for name, fit in fits.items()]
        notices += [_of_member(name, notice) for name, fit in fits.items() for notice in fit.notices]
        return Fit(predictor, details, notices)


def _inner_splits(reference: Reference, records: Records) -> Splits:
    """Split the corrected records. The variances are given, as a fold's own would hardly differ."""
    model = animal_model(reference, records)
    known = replace(records, helpers={}, given=model.components, rough=True)
    plain = known.derived(records.animals, model.corrected.y, model.corrected.weights)
    return enough(inner_splits(plain, N_FOLDS), ENOUGH_HELD_OUT)


def _weights(reference: Reference, splits: Splits, gblup: np.ndarray, members: dict[str, Member]) -> dict[str, float]:
    """Regress GBLUP's held-out errors on the members' differences from it, between 0 and 1 and under their priors."""
    y, precisions = held_out_records(splits)
    roots = np.sqrt(precisions)
    trials = np.column_stack([held_out(member.method, reference, splits) for member in members.values()])
    differences = roots[:, None] * (trials - gblup[:, None])
    anchor = roots * gblup
    slopes = anchor @ differences / (anchor @ anchor or 1)
    differences -= np.outer(anchor, slopes)  # A mere change of scale is no merit.
    priors = np.array([member.prior for member in members.values()])
    weights = shrunk_weights(differences, roots * (y - gblup), priors, spread=PRIOR_SPREAD, highest=1)
    return dict(zip(members, weights.round(3).tolist(), strict=True))


def _restoring_scale(splits: Splits, gblup: np.ndarray, records: Records, tamed: Records) -> float:
    clipped_off = records.animal_means(records.y - tamed.y)
    tested = np.concatenate([test.rows for _, test in splits])
    weights = held_out_records(splits)[1]
    return restoring_scale(clipped_off[np.searchsorted(records.animals, tested)], gblup, weights)


def _of_member(name: str, notice: Notice) -> Notice:
    return replace(notice, text=f"In auto's member {name}: {notice.text}")
