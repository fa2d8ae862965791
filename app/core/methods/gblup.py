"""Genomic best linear unbiased prediction (VanRaden 2008)."""

from typing import ClassVar

from app.core.methods.base import Fit, Method
from app.core.methods.predictor import from_relatives
from app.core.mixed.animal_model import animal_model
from app.core.mixed.multi_trait import multi_trait
from app.core.phenotypes.records import Records
from app.core.relationships.reference import Reference


class Gblup(Method):
    """g ~ N(0, Gσ²g) with variances by REML; multi-trait when there are helper traits."""

    takes_helpers: ClassVar[bool] = True

    def fit(self, reference: Reference, records: Records) -> Fit:
        if records.helpers:
            joint = multi_trait(reference, records)
            predictor = from_relatives(reference, joint.mean, joint.animals, joint.unit * joint.solution.dual(0))
            return Fit(predictor, {"genetic_correlations": joint.genetic_correlations})
        solution = animal_model(reference, records).solution
        return Fit(from_relatives(reference, solution.coefficients[0], records.animals, solution.dual(0)))
