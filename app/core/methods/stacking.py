"""Stacking, by default as SELF (Liang et al. 2021)."""

from typing import Literal

import numpy as np
from pydantic import Field
from scipy.optimize import nnls

from app.core.errors import InputError
from app.core.methods.base import Fit, Method
from app.core.methods.held_out import held_out, held_out_records
from app.core.methods.learners import Learner
from app.core.methods.predictor import combine
from app.core.mixed.animal_model import corrected
from app.core.phenotypes.folds import inner_splits
from app.core.phenotypes.records import Records
from app.core.relationships.reference import Reference


class Stacking(Method):
    """Learners are tuned, their out-of-fold predictions train a linear meta-learner, and each is refitted on all."""

    learners: list[Learner] = Field(
        [Learner(method=name) for name in ("svr", "krr", "elastic_net")], min_length=1, max_length=12
    )
    meta: Literal["ols", "nnls"] = "ols"
    folds: int = Field(5, ge=2, le=50)

    @property
    def members(self) -> list[Method]:
        return [learner.build(features="relationships") for learner in self.learners]

    @property
    def additive(self) -> bool:
        return all(member.additive for member in self.members)

    @property
    def needs_gram(self) -> bool:
        return any(member.needs_gram for member in self.members)

    def check(self, records: Records) -> None:
        if len(records.animals) < self.folds:
            raise InputError(f"options.folds is {self.folds}, but a fit has {len(records.animals)} animals; use fewer.")

    def fit(self, reference: Reference, records: Records) -> Fit:
        records = corrected(reference, records)
        splits = inner_splits(records, self.folds)
        fits = [member.fit(reference, records) for member in self.members]
        settled = [fit.settled or member for fit, member in zip(fits, self.members, strict=True)]
        X = np.column_stack([held_out(method, reference, splits) for method in settled])
        y, precisions = held_out_records(splits)
        problem = X * np.sqrt(precisions)[:, None], y * np.sqrt(precisions)
        weights = np.linalg.lstsq(*problem, rcond=1e-6)[0] if self.meta == "ols" else nnls(*problem)[0]

        animals = reference.candidates(records.rows)
        means = [np.average(fit.predictor(animals), weights=records.weights) for fit in fits]
        intercept = np.average(records.y, weights=records.weights) - weights @ means
        predictor = combine(intercept, zip(weights, (fit.predictor for fit in fits), strict=True))
        members = [
            {"method": learner.method, "weight": float(weight), **fit.details}
            for learner, weight, fit in zip(self.learners, weights, fits, strict=True)
        ]
        names = [learner.method for learner in self.learners]
        names = [name if names.count(name) == 1 else f"{name}_{k}" for k, name in enumerate(names, 1)]
        details = {"meta": self.meta, "weights": dict(zip(names, weights.tolist(), strict=True)), "learners": members}
        return Fit(predictor, details, [notice for fit in fits for notice in fit.notices])
