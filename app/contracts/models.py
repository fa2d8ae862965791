"""What the routes of models and studies answer. Once the job has succeeded, all its summary's fields are there too."""

from typing import Any

from app.contracts.answers import documented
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
    validation: dict[str, Any] | None
    """Accuracy on held-out animals, beside GBLUP's."""
    details: dict[str, Any] | None
    """What the method chose."""
    warnings: list[str]


@documented
class StudyRead(ProductRead):
    trait: str
    kind: str
    results: list[dict[str, Any]]
    """A row for each method, size or grid cell, once it has run."""
    warnings: list[str]
