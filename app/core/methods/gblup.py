"""Genomic best linear unbiased prediction (VanRaden 2008)."""

from typing import ClassVar

from app.core.methods.base import Fit, Method
from app.core.methods.predictor import from_relatives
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
