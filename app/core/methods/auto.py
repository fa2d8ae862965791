"""`auto`: robust GBLUP, moved toward other learners as far as held-out records support."""

from dataclasses import replace
from typing import Any, ClassVar, NamedTuple

import numpy as np
from pydantic import Field
from scipy.optimize import lsq_linear

from app.contracts.notices import Notice
from app.core.methods.base import Fit, Method
from app.core.methods.bayes_r import BayesR
from app.core.methods.gblup import Gblup
from app.core.methods.held_out import held_out, held_out_records
from app.core.methods.litter_free import LitterFree
from app.core.methods.predictor import combine
from app.core.methods.rkhs import Rkhs
from app.core.methods.svr import Svr
from app.core.mixed.animal_model import corrected
from app.core.mixed.outliers import restoring_scale, with_outliers_tamed
from app.core.phenotypes.folds import Splits, inner_splits
from app.core.phenotypes.records import Records
from app.core.relationships.reference import Reference


class Member(NamedTuple):
    method: Method
    trial: Method  # What stands in for it in the inner folds.
    prior: float  # Its weight before any evidence.


SVR, RKHS = Svr(gamma=1, C=0.6, epsilon=0.2), Rkhs(gammas=[1.5])
ADDITIVE = {"bayes_r": Member(BayesR(iterations=400), BayesR(iterations=90), 0.35)}
CURVED = {"rkhs": Member(RKHS, RKHS, 0.35), "svr": Member(SVR, SVR, 0.15)}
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
    def needs_gram(self) -> bool:
        return not self.additive_only

    def fit(self, reference: Reference, records: Records) -> Fit:
        tamed, n_outliers = with_outliers_tamed(reference, records)
        anchor = Gblup().fit(reference, tamed)
        plain = corrected(reference, tamed).without_helpers()
        splits = inner_splits(plain, N_FOLDS)[: 1 + ENOUGH_HELD_OUT * N_FOLDS // len(plain)]
        members = self._members(plain)
        methods = {name: member.method for name, member in members.items()}
        weights = _weights(reference, splits, members)
        if members and self.additive_only and reference.covers(plain.animals):
            methods["litter_free"] = LitterFree()
            weights["litter_free"] = LITTER_FREE_WEIGHT
        fits = {name: method.fit(reference, plain) for name, method in methods.items() if weights[name]}
        parts = [(1.0, anchor.predictor), (-sum(weights.values()), Gblup().fit(reference, plain).predictor)]
        parts += [(weights[name], fit.predictor) for name, fit in fits.items()]
        scale = 1.0
        if n_outliers and members:
            scale = _restoring_scale(reference, splits, plain.rows, records.animal_means(records.y - tamed.y))
        details: dict[str, Any] = {
            "weights": {"gblup": round(1 - sum(weights.values()), 3), **weights},
            "outliers_tamed": n_outliers,
            "scale": scale,
            "learners": [{"method": name, "weight": weights[name], **fit.details} for name, fit in fits.items()],
        }
        notices = anchor.notices + [_of_member(name, notice) for name, fit in fits.items() for notice in fit.notices]
        predictor = combine(0.0, parts).scaled(scale, about=float(np.average(plain.y, weights=plain.weights)))
        return Fit(predictor, details | anchor.details, notices)

    def _members(self, records: Records) -> dict[str, Member]:
        if len(records) < FEW_ANIMALS:
            return {}
        return ADDITIVE if self.additive_only else ADDITIVE | CURVED


def _of_member(name: str, notice: Notice) -> Notice:
    return replace(notice, text=f"In auto's member {name}, which can also be trained alone: {notice.text}")


def _weights(reference: Reference, splits: Splits, members: dict[str, Member]) -> dict[str, float]:
    """Regress GBLUP's held-out errors on the members' differences from it, between 0 and 1 and under their priors."""
    if not members:
        return {}
    y, precisions = held_out_records(splits)
    root = np.sqrt(precisions)
    gblup = root * held_out(Gblup(), reference, splits)
    errors = root * y - gblup
    trials = np.column_stack([root * held_out(member.trial, reference, splits) for member in members.values()])
    differences = trials - gblup[:, None]
    differences -= np.outer(gblup, gblup @ differences) / (gblup @ gblup or 1)  # A mere change of scale is no merit.
    belief = errors.std() / PRIOR_SPREAD
    design = np.vstack([differences, belief * np.eye(len(members))])
    target = np.r_[errors, [belief * member.prior for member in members.values()]]
    weights = lsq_linear(design, target, (0, 1), method="bvls").x
    return dict(zip(members, weights.round(3).tolist(), strict=True))


def _restoring_scale(reference: Reference, splits: Splits, animals: np.ndarray, clipped_off: np.ndarray) -> float:
    tested = np.concatenate([test.rows for _, test in splits])
    weights = held_out_records(splits)[1]
    return restoring_scale(clipped_off[np.searchsorted(animals, tested)], held_out(Gblup(), reference, splits), weights)
