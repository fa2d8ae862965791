from typing import Annotated

from pydantic import BaseModel, BeforeValidator, Field

from app.core.training.spec import ModelSpec
from app.features.datasets.schemas import Name


class TrainingData(BaseModel):
    """The fields that a request for a model or a study has beside its scientific settings."""

    genotypes: Annotated[list[str], BeforeValidator(lambda ids: [ids] if isinstance(ids, str) else ids)] = Field(
        min_length=1, max_length=100, description="The IDs of one or more genotype sets."
    )
    phenotypes: str = Field(description="The ID of a phenotype set.")
    name: Name = None


class ModelCreate(TrainingData, ModelSpec):
    pass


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
