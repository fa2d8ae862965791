from typing import Any

from pydantic import Field

from app.core.training.spec import StudySpec
from app.runtime.jobs.schemas import JobInputs, ProductRead


class StudyCreate(JobInputs, StudySpec):
    pass


class StudyRead(ProductRead):
    kind: str
    results: list[dict[str, Any]] = Field([], description="A row for each method, size or grid cell, once it has run.")
