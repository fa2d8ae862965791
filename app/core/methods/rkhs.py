"""Reproducing kernel Hilbert space regression by kernel averaging (de los Campos et al. 2010)."""

from typing import Annotated

from pydantic import Field

from app.core.methods.base import Fit, Method
from app.core.methods.features import Features
from app.core.methods.low_rank import LowRankKernel
from app.core.methods.predictor import Predictor, combine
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
    def uses_kernels(self) -> bool:
        return True

    def fit(self, reference: Reference, records: Records) -> Fit:
        records = corrected(reference, records)
        features = Features(reference, records.animals, "markers")
        if features.too_many:
            kernels = [LowRankKernel(features, gamma) for gamma in self.gammas]
            solution = Traits([records]).fit(list(kernels))
            terms = [K.predictor(0.0, solution.dual(k)) for k, K in enumerate(kernels)]
        else:
            solution = Traits([records]).fit([Dense(features.kernel(gamma)) for gamma in self.gammas])
            terms = [Predictor(0.0, [features.part(gamma, solution.dual(k))]) for k, gamma in enumerate(self.gammas)]
        predictor = combine(solution.coefficients[0], [(1.0, term) for term in terms])
        variances = [float(variance[0, 0]) for variance in solution.variances]
        details = {"gammas": self.gammas, "kernel_variances": variances[:-1], "residual_variance": variances[-1]}
        return Fit(predictor, details, solution.notices)
