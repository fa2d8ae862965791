from typing import Any, Self

from pydantic import BaseModel, Field

from app.contracts.roles import Role
from app.core.training.spec import ModelSpec
from app.features.models.notices import error_for, summary_for
from app.features.models.tables import ModelRow
from app.runtime.jobs.schemas import JobInputs, ProductRead


class ModelCreate(JobInputs, ModelSpec):
    pass


class ModelRead(ProductRead):
    """The figures are null until the job has succeeded."""

    method: str
    better: str | None = None
    predicts: str | None = Field(None, description="`additive` or `total_genetic`.")
    animals: dict[str, Any] | None = Field(None, description="Counts: `phenotyped`, `unphenotyped` and `excluded`.")
    markers: int | None = None
    heritability: float | None = None
    validation: dict[str, Any] | None = Field(None, description="Accuracy on held-out animals, beside GBLUP's.")
    details: dict[str, Any] | None = Field(None, description="What the method chose.")

    @classmethod
    def for_role(cls, role: Role, row: ModelRow) -> Self:
        seen = summary_for(role, row.summary) if row.summary else {}
        return cls.model_validate(cls.model_validate(row).model_dump() | seen | {"error": error_for(role, row.error)})


class MarkerEffect(BaseModel):
    marker: str
    chromosome: str | None
    position: int | None
    allele: str | None = Field(description="The allele that is counted, where the files named it.")
    effect: float = Field(description="Of one more copy of that allele, in the trait's units.")


class MarkerEffects(BaseModel):
    model: str
    effects: list[MarkerEffect]


class Exclusion(BaseModel):
    kind: str = Field(description="`animal` or `marker`.")
    name: str
    reason: str
    value: float | None = Field(description="The figure that failed the test.")


class Exclusions(BaseModel):
    model: str
    excluded: list[Exclusion]
