"""What a caller asks for. Everything that can be judged without the data is judged here."""

from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from app.contracts.summaries import Better, Variances
from app.core.evaluation.schemes import AnyScheme, KFold
from app.core.genotypes.filters import Thresholds
from app.core.methods.base import Method
from app.core.methods.learners import Learner, build
from app.core.methods.registry import METHODS

MIN_RECORDS = 10  # Recorded animals in any one fit.
MAX_STUDY_FITS = 50_000
Columns = Annotated[list[str], Field(max_length=50)]


class Effects(BaseModel):
    model_config = ConfigDict(extra="forbid")

    fixed: Columns = Field([], description="Columns of classes, such as sex or herd.")
    covariates: Columns = Field([], description="Columns of numbers, such as age.")
    random: list[str] = Field([], max_length=8, description="Columns of many small classes, such as pen.")

    @property
    def effect_columns(self) -> list[str]:
        return [*self.fixed, *self.covariates, *self.random]


class Base(BaseModel):
    """The animals of the pedigree that match every field given."""

    model_config = ConfigDict(extra="forbid")

    born: int | None = Field(None, ge=1800, le=2200, description="A year.")
    sex: Literal["M", "F"] | None = None
    breed: str | None = None
    herd: str | None = None

    def __str__(self) -> str:
        return ", ".join(f"{field} {value}" for field, value in self.model_dump(exclude_none=True).items())


class DataSpec(Effects):
    trait: str
    seed: int = Field(0, ge=0, lt=2**63)
    better: Better | None = Field(None, description="Which end of the trait is good.")
    qc: Thresholds = Thresholds()
    weight: str | None = Field(None, description="A column of effective record counts.")
    helper_traits: list[str] = Field([], max_length=4, description="Correlated traits. Not for every method.")
    helper_effects: dict[str, Effects] = Field({}, description="For a helper whose effects are not the trait's.")
    variances: Variances | None = Field(None, description="As a trained model gives them. They replace REML.")
    polygenic_share: float = Field(0.2, ge=0, le=0.95, description="With a pedigree: the variance that markers miss.")
    groups: bool = Field(True, description="With a pedigree: groups for unknown parents, by breed and year.")
    validation: AnyScheme = Field(KFold(), description="Unless given, forward if the pedigree has birth dates.")

    @property
    def estimators(self) -> list[Method]:
        """Every method that the job fits, GBLUP as the yardstick aside."""
        raise NotImplementedError

    @model_validator(mode="after")
    def _is_coherent(self) -> Self:
        traits = [self.trait, *self.helper_traits]
        _named_once([*traits, *self.effect_columns, *([self.weight] if self.weight else [])])
        for helper, effects in self.helper_effects.items():
            if helper not in self.helper_traits:
                raise ValueError(f"helper_effects names {helper!r}, which is not among helper_traits")
            _named_once([*traits, *effects.effect_columns])
        takers = [method.takes_helpers for method in self.estimators]
        if self.helper_traits and not all(takers):
            *others, last = [name for name, method in METHODS.items() if method.takes_helpers]
            names = f"{', '.join(others)} and {last}"
            raise ValueError(f"Only {names} use helper_traits; choose one of them, or leave the helpers out")
        return self


def _named_once(roles: list[str]) -> None:
    columns = [column.strip().casefold() for column in roles]
    for column in columns:
        if columns.count(column) > 1:
            raise ValueError(f"Column {column!r} is named twice; give it one role")


class ModelSpec(DataSpec):
    base: Base | None = Field(None, description="The animals whose mean GEBV is 0; unless given, those with records.")
    method: str = Field("auto", json_schema_extra={"enum": list(METHODS)})
    options: dict[str, Any] = Field({}, description="The method's own settings.")

    @property
    def estimators(self) -> list[Method]:
        return [build(METHODS, self.method, self.options)]


class AnyMethod(Learner):
    """Any method: its name alone, or its name and options."""

    method: str = Field(json_schema_extra={"enum": list(METHODS)})

    def build(self, **defaults: Any) -> Method:
        return build(METHODS, self.method, self.options)


Sizes = Annotated[list[Annotated[int, Field(ge=MIN_RECORDS)]], Field(min_length=1, max_length=100)]
Counts = Annotated[list[Annotated[int, Field(ge=0)]], Field(min_length=1, max_length=100)]
# Each kind's fields with their defaults; None marks a required one.
STUDY_FIELDS: dict[str, dict[str, Any]] = {
    "comparison": {"methods": None},
    "learning_curve": {"method": "gblup", "options": {}, "sizes": None, "replicates": 10},
    "self_training": {
        "options": {},
        "sizes": [300, 400, 500],
        "pseudo_labelled": [200, 400, 600, 800],
        "replicates": 10,
    },
}


class StudySpec(DataSpec):
    kind: Literal["comparison", "learning_curve", "self_training"]
    methods: Annotated[list[AnyMethod], Field(min_length=1, max_length=30)] | None = None
    method: str | None = Field(None, description="Of a learning curve; gblup unless given.")
    options: dict[str, Any] | None = Field(None, description="Of that method, or of self-training.")
    sizes: Sizes | None = Field(None, description="Numbers of measured animals.")
    pseudo_labelled: Counts | None = None
    replicates: int | None = Field(
        None, ge=1, le=1000, description="Samples of each size in each fold; 10 unless given."
    )

    @model_validator(mode="before")
    @classmethod
    def _has_the_fields_of_its_kind(cls, values: Any) -> Any:
        if not isinstance(values, dict) or values.get("kind") not in list(STUDY_FIELDS):
            return values
        kind = values["kind"]
        given = {name: value for name, value in values.items() if value is not None}
        for name in cls.model_fields:
            if name in given and name not in STUDY_FIELDS[kind] and any(name in f for f in STUDY_FIELDS.values()):
                raise ValueError(f"A {kind} study takes no {name}; its own fields are {', '.join(STUDY_FIELDS[kind])}")
            if name not in given and STUDY_FIELDS[kind].get(name, "") is None:
                raise ValueError(f"A {kind} study needs {name}")
        return values | {name: default for name, default in STUDY_FIELDS[kind].items() if name not in given}

    @model_validator(mode="after")
    def _can_be_scored(self) -> Self:
        if self.validation.scheme == "none":
            raise ValueError("A study measures accuracy, so its validation scheme cannot be none")
        return self

    @property
    def estimators(self) -> list[Method]:
        """One for each compared method, or for each pseudo-labelled count, 0 being the base learner."""
        options = self.options or {}
        if self.kind != "self_training":
            return [m.build() for m in self.methods or []] or [build(METHODS, self.method or "", options)]
        if "pseudo_labelled" in options:
            raise ValueError("Give the study's counts as the list pseudo_labelled, not in options")
        method = build(METHODS, self.kind, options)
        return [method.model_copy(update={"pseudo_labelled": count}) for count in self.pseudo_labelled or []]
