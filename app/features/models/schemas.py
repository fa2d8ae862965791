import re
from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, Field, model_validator
from pydantic.json_schema import SkipJsonSchema

from app.core.training.spec import ModelSpec
from app.features.datasets.schemas import Name


class TrainingData(BaseModel):
    """The fields that a request for a model or a study has beside its scientific settings."""

    genotypes: Annotated[list[str], BeforeValidator(lambda ids: [ids] if isinstance(ids, str) else ids)] = Field(
        [], max_length=100, description="The IDs of genotype sets. With a pedigree there may be none."
    )
    phenotypes: str | None = Field(None, description="The ID of a phenotype set.")
    pedigree: str | None = Field(None, description="The ID of a pedigree, so that ungenotyped animals count too.")
    herdbook: str | None = Field(None, description="A herd book's name, in place of the three above.")
    batches: list[str] | None = Field(None, description="Which of its batches; unless given, all that it has now.")
    record_key: SkipJsonSchema[list[str] | None] = None  # The herd book's, which a stored request has.
    name: Name = None

    @model_validator(mode="before")
    @classmethod
    def _less_what_batches_imply(cls, values: Any) -> Any:
        """A model's stored request lists its batches' genotype sets, and can be sent again as it is."""
        return values | {"genotypes": []} if isinstance(values, dict) and values.get("batches") else values

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.herdbook is None and self.phenotypes is None:
            raise ValueError("Give `phenotypes`, with `genotypes` or a `pedigree`; or else `herdbook`")
        if self.herdbook is not None and (self.genotypes or self.phenotypes or self.pedigree):
            raise ValueError("`herdbook` stands in place of `genotypes`, `phenotypes` and `pedigree`; leave those out")
        if self.herdbook is None and self.batches is not None:
            raise ValueError("`batches` are those of a herd book; name it in `herdbook`")
        if self.batches is None and self.record_key is not None:
            raise ValueError("`record_key` belongs to the herd book; set it there")
        return self


class ModelCreate(TrainingData, ModelSpec):
    pass


def _year_or_date(text: str) -> str:
    if text and not re.fullmatch("[0-9]{4}", text):
        try:
            return date.fromisoformat(text).isoformat()
        except ValueError:
            raise ValueError("give a year such as 2024, or a date such as 2024-03-31") from None
    return text


Birth = Annotated[
    str,
    BeforeValidator(lambda year: str(year) if type(year) is int else year),
    AfterValidator(_year_or_date),
    Field(description="A year or a date, which is included."),
]


class AnimalFilter(BaseModel):
    """An animal whose value is unknown does not pass a filter."""

    sex: Literal["M", "F"] | None = Field(None, description="Only animals of this sex: M or F.")
    herd: str | None = Field(None, description="Only animals of this herd.")
    sire: str | None = Field(None, description="Only this sire's progeny.")
    dam: str | None = Field(None, description="Only this dam's progeny.")
    born_from: Birth = ""
    born_to: Birth = ""

    @property
    def filters(self) -> dict[str, str]:
        """Those that are set."""
        return {name: value for name in AnimalFilter.model_fields if (value := getattr(self, name))}


class AnimalQuery(AnimalFilter):
    """Which animals of an evaluation to give."""

    animal_id: str | None = None
    breed: str | None = None
    genotyped: bool | None = None
    order: Literal["highest", "lowest"] | None = Field(None, description="Which GEBVs come first.")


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
