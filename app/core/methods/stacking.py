"""Stacking (Wolpert 1992). On `relationships` it is SELF (Liang et al. 2021)."""

from typing import Annotated, Any, ClassVar, Literal, Self

import numpy as np
from pydantic import Field, model_validator
from scipy.optimize import nnls

from app.core.errors import InputError
from app.core.methods.base import Fit, Method
from app.core.methods.features import FeatureKind
from app.core.methods.gblup import Gblup, from_helpers
from app.core.methods.held_out import enough, held_out, held_out_records, shrunk_weights
from app.core.methods.learners import Learner
from app.core.methods.predictor import combine
from app.core.mixed.animal_model import corrected
from app.core.phenotypes.folds import Splits, inner_splits
from app.core.phenotypes.records import Records
from app.core.relationships.reference import Reference

Meta = Literal["shrunk", "nnls", "ols"]

PUBLISHED = [Learner(method=name) for name in ("svr", "krr", "elastic_net")]
LINEAR = {"gamma": 0, "gammas": [0]}
PRIOR_SPREAD = 0.5
ENOUGH_HELD_OUT = 5000  # Animals; further folds would hardly change the weights.


class Stacking(Method):
    """Learners are tuned, their out-of-fold predictions train a linear meta-learner, and each is refitted on all."""

    takes_helpers: ClassVar[bool] = True

    features: FeatureKind = Field("markers", description="The learners' default. relationships is the published form.")
    learners: Annotated[list[Learner], Field(min_length=1, max_length=12)] | None = Field(
        None, description="svr, krr and elastic_net unless given, and on markers gblup too."
    )
    meta: Meta | None = Field(None, description="Unless given, shrunk on markers and ols on relationships.")
    folds: int = Field(5, ge=2, le=50)
    additive_only: bool = Field(False, description="True makes the kernels linear, for choosing parents.")

    @model_validator(mode="after")
    def _is_additive_if_asked(self) -> Self:
        for learner, member in zip(self._learners, self.members, strict=True):
            if self.additive_only and not member.additive:
                raise ValueError(f"additive_only is true, but the learner {learner.method} is not additive as given")
        return self

    @property
    def _learners(self) -> list[Learner]:
        if self.learners:
            return self.learners
        return [*PUBLISHED, Learner(method="gblup")] if self.features == "markers" else PUBLISHED

    @property
    def _meta(self) -> Meta:
        return self.meta or ("shrunk" if self.features == "markers" else "ols")

    @property
    def members(self) -> list[Method]:
        defaults: dict[str, Any] = LINEAR if self.additive_only else {}
        return [learner.build(features=self.features, **defaults) for learner in self._learners]

    @property
    def additive(self) -> bool:
        return all(member.additive for member in self.members)

    @property
    def needs_gram(self) -> bool:
        return any(member.needs_gram for member in self.members)

    @property
    def uses_kernels(self) -> bool:
        return any(member.uses_kernels for member in self.members)

    def check(self, records: Records) -> None:
        if len(records.animals) < self.folds:
            raise InputError(f"options.folds is {self.folds}, but a fit has {len(records.animals)} animals; use fewer.")

    def fit(self, reference: Reference, records: Records) -> Fit:
        stack = self._fit_one_trait(reference, corrected(reference, records).without_helpers())
        helped = from_helpers(reference, records)
        predictor = combine(0.0, [(1.0, stack.predictor), (1.0, helped.predictor)])
        return Fit(predictor, stack.details | helped.details, stack.notices + helped.notices)

    def _fit_one_trait(self, reference: Reference, records: Records) -> Fit:
        fits = [member.fit(reference, records) for member in self.members]
        settled = [fit.settled or member for fit, member in zip(fits, self.members, strict=True)]
        weights = self._weights(reference, enough(inner_splits(records, self.folds), ENOUGH_HELD_OUT), settled)
        blend = combine(0.0, zip(weights, [fit.predictor for fit in fits], strict=True))
        offset = np.average(records.y - blend.of_rows(reference, records.rows), weights=records.weights)

        names = [learner.method for learner in self._learners]
        labels = [name if names.count(name) == 1 else f"{name}_{k}" for k, name in enumerate(names, 1)]
        details = {
            "meta": self._meta,
            "weights": dict(zip(labels, weights, strict=True)),
            "learners": [
                {"method": name, "weight": weight, **fit.details}
                for name, weight, fit in zip(names, weights, fits, strict=True)
            ],
        }
        notices = [notice for weight, fit in zip(weights, fits, strict=True) if weight for notice in fit.notices]
        return Fit(combine(float(offset), [(1.0, blend)]), details, notices)

    def _weights(self, reference: Reference, splits: Splits, members: list[Method]) -> list[float]:
        y, precisions = held_out_records(splits)
        roots = np.sqrt(precisions)
        X = np.column_stack([roots * held_out(member, reference, splits) for member in members])
        if self._meta == "ols":
            return np.linalg.lstsq(X, roots * y, rcond=1e-6)[0].tolist()
        if self._meta == "nnls":
            return nnls(X, roots * y)[0].tolist()
        trusted = np.array([isinstance(member, Gblup) for member in members])
        if not trusted.any():
            trusted[:] = True
        return shrunk_weights(X, roots * y, trusted / trusted.sum(), spread=PRIOR_SPREAD, highest=np.inf).tolist()
