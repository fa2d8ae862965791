"""The main fields of the API's answers; docs/api.md has them all. A test holds these types to a running service."""

from typing import Any, Literal

from typing_extensions import TypedDict

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class DataSet(TypedDict):
    id: str
    name: str
    animals: int
    warnings: list[str]


class GenotypeSet(DataSet):
    markers: int
    format: str
    trusted: bool


class PhenotypeSet(DataSet):
    records: int
    columns: list[str]
    left_out: dict[str, int] | None


class Accepted(TypedDict):
    id: str
    job_id: str


class Job(TypedDict):
    id: str
    status: Status
    progress: float
    stage: str
    error: str | None


class Product(TypedDict):
    id: str
    status: Status
    trait: str
    warnings: list[str]


class Model(Product):
    method: str
    better: str | None
    predicts: str | None
    heritability: float | None
    validation: dict[str, Any] | None
    details: dict[str, Any] | None


class Study(Product):
    kind: str
    results: list[dict[str, Any]]


class Prediction(TypedDict):
    animal_id: str
    gebv: float
    reliability: float
    coverage: float
    flags: list[str]


class Predictions(TypedDict):
    model: str
    predicts: str
    predictions: list[Prediction]
    rejected: list[dict[str, str]]
    warnings: list[str]
