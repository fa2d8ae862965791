"""What the routes of models and studies answer. Once the job has succeeded, all its summary's fields are there too."""

from typing import Any

from typing_extensions import TypedDict

from app.contracts.answers import Page, TablePage, documented
from app.contracts.jobs import ProductRead


@documented
class ModelRead(ProductRead):
    """`request` has every default filled in. The figures are null until the job has succeeded."""

    trait: str
    method: str
    better: str | None
    predicts: str | None
    """`additive` or `total_genetic`."""
    animals: dict[str, Any] | None
    """Counts: `phenotyped`, `unphenotyped` and `excluded`."""
    markers: int | None
    heritability: float | None
    variances: dict[str, Any] | None
    """They can be given to a later request, in place of REML."""
    validation: dict[str, Any] | None
    """Accuracy on held-out animals, beside GBLUP's."""
    details: dict[str, Any] | None
    """What the method chose."""
    notices: list[dict[str, str]] | None
    """The warnings as `{code, text, role}`."""
    warnings: list[str]


@documented
class StudyRead(ProductRead):
    trait: str
    kind: str
    results: list[dict[str, Any]]
    """A row for each method, size or grid cell, once it has run."""
    warnings: list[str]


@documented
class EvaluatedAnimal(TypedDict):
    animal_id: str
    gebv: float
    reliability: float | None
    parent_average: float | None
    """The mean of the parents' GEBVs, if both are known."""
    inbreeding: float | None
    """By pedigree, from 0 to 1."""
    genotyped: bool
    """Whether its calls were used in training."""
    records: int
    """How many of the trait."""
    progeny: int
    sire: str | None
    dam: str | None
    sex: str | None
    born: str | None
    herd: str | None
    breed: str | None


@documented
class EvaluationPage(TablePage[EvaluatedAnimal]):
    model: str
    warnings: list[str]
    """What the model says against itself."""


@documented
class TrendYear(TypedDict):
    """The means of the animals born in a year."""

    born: int
    animals: int
    gebv: float
    inbreeding: float


@documented
class Trend(Page[TrendYear]):
    """Every year is on the one page."""

    model: str
    warnings: list[str]
