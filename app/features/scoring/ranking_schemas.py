from typing import Annotated, Any, Self

from pydantic import ConfigDict, Field, field_validator, model_validator
from pydantic_core import from_json

from app.features.datasets.schemas import CallsForm
from app.features.models.schemas import AnimalFilter
from app.features.scoring.comparison_schemas import Better

Weight = Annotated[float, Field(ge=-1e12, le=1e12, allow_inf_nan=False)]


class Goal(AnimalFilter):
    """What to rank by: one release, or weights over several. Only animals that pass the filters are ranked."""

    model_config = ConfigDict(extra="forbid")

    release: str | None = Field(None, description="Rank by this release alone, its good end first.")
    better: Better = None
    weights: dict[str, Weight] | None = Field(
        None, min_length=1, max_length=50, description='Or a signed weight for each release: {"gain": 2, "rfi": -1}.'
    )
    top: int | None = Field(None, ge=1, description="Keep only this many of the best.")

    @model_validator(mode="after")
    def _has_one_goal(self) -> Self:
        if (self.release is None) == (self.weights is None):
            raise ValueError("Give either `release`, for one trait, or `weights`, for an index")
        if self.weights and self.better:
            raise ValueError("With `weights`, each sign gives the direction; leave `better` out")
        if self.weights and not any(self.weights.values()):
            raise ValueError("Every weight is 0, which ranks nothing; give at least one another value")
        return self


class RankingCreate(Goal):
    genotypes: str | None = Field(None, description="The ID of a genotype set.")
    herdbook: str | None = Field(None, description="Or a herd book's name, for all its animals, genotyped or not.")

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.genotypes is None) == (self.herdbook is None):
            raise ValueError("Give either `genotypes`, for a stored set, or `herdbook`")
        return self


class RankingForm(CallsForm, Goal):
    @field_validator("weights", mode="before")
    @classmethod
    def _from_json(cls, given: Any) -> Any:
        try:
            return from_json(given) if isinstance(given, str) else given
        except ValueError:
            raise ValueError('Write them as JSON, such as {"gain": 2, "rfi": -1}') from None
