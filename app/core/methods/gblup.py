"""Genomic best linear unbiased prediction (VanRaden 2008)."""

from typing import ClassVar

from app.core.methods.base import Fit, Method
from app.core.methods.predictor import Predictor, combine, from_relatives
from app.core.mixed.animal_model import animal_model
from app.core.mixed.multi_trait import multi_trait
from app.core.phenotypes.records import Records
from app.core.relationships.reference import Reference


class Gblup(Method):
    """g ~ N(0, Gσ²g) with variances by REML; multi-trait when there are helper traits."""

    takes_helpers: ClassVar[bool] = True

    def fit(self, reference: Reference, records: Records) -> Fit:
        joint = multi_trait(reference, records)
        solution = joint.solution
        predictor = from_relatives(reference, solution.coefficients[0], joint.traits.animals, solution.dual(0))
        details = {"genetic_correlations": joint.genetic_correlations} if records.helpers else {}
        return Fit(predictor, details, solution.notices)


def single_trait(reference: Reference, records: Records) -> Predictor:
    """Return GBLUP without the helper traits, from the fit that other learners share."""
    solution = animal_model(reference, records).solution
    return from_relatives(reference, solution.coefficients[0], records.animals, solution.dual(0))


def from_helpers(reference: Reference, records: Records) -> Fit:
    """Return what helper traits add to `single_trait`, as far as their covariances with the trait are beyond noise."""
    if not records.helpers:
        return Fit(Predictor(0.0, []))
    helped = Gblup().fit(reference, records)
    weight = multi_trait(reference, records).belief
    difference = combine(0.0, [(weight, helped.predictor), (-weight, single_trait(reference, records))])
    return Fit(difference, helped.details | {"helper_weight": round(weight, 3)}, helped.notices)
