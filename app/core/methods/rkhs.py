"""Reproducing kernel Hilbert space regression by kernel averaging (de los Campos et al. 2010)."""

from typing import Annotated

from pydantic import Field

from app.core.methods.base import Fit, Method
from app.core.methods.features import Features
from app.core.methods.predictor import Predictor
from app.core.mixed.animal_model import corrected
from app.core.mixed.traits import Traits
from app.core.phenotypes.records import Records
from app.core.relationships.reference import Reference
from app.core.relationships.relationship import Dense


class Rkhs(Method):
    """One random term for each kernel on marker distances, with variances by REML."""

    gammas: list[Annotated[float, Field(ge=0, le=100)]] = Field(
        [0.2, 1, 5], min_length=1, max_length=5, description="Relative to the mean squared distance; 0 is linear."
    )

    @property
    def additive(self) -> bool:
        return not any(self.gammas)

    @property
    def needs_gram(self) -> bool:
        return True

    def fit(self, reference: Reference, records: Records) -> Fit:
        records = corrected(reference, records)
        features = Features(reference, records.animals, "markers")
        solution = Traits([records]).fit([Dense(features.kernel(gamma)) for gamma in self.gammas])
        parts = [features.part(gamma, solution.dual(k)) for k, gamma in enumerate(self.gammas)]
        *kernels, residual = (float(variance[0, 0]) for variance in solution.variances)
        details = {"gammas": self.gammas, "kernel_variances": kernels, "residual_variance": residual}
        return Fit(Predictor(solution.coefficients[0], parts), details, solution.notices)
