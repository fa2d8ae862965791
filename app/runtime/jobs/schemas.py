from datetime import datetime
from typing import Annotated, Any, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from app.contracts.roles import Role
from app.features.datasets.schemas import Name
from app.features.models.notices import error_for
from app.runtime.http.responses import ResourceRead
from app.runtime.jobs.tables import Job, Product, Status


class JobRead(ResourceRead):
    kind: str = Field(description="What the job makes: `model` or `study`.")
    product_id: str = Field(description="The ID of that model or study.")
    status: Status
    progress: float = Field(ge=0, le=1)
    stage: str
    error: str | None
    interruptions: int
    started_at: datetime | None
    ended_at: datetime | None

    @classmethod
    def for_role(cls, role: Role, job: Job) -> Self:
        return cls.model_validate(job).model_copy(update={"error": error_for(role, job.error)})


class JobInputs(BaseModel):
    """The fields that a request for a model or a study has beside its scientific settings."""

    genotypes: Annotated[list[str], BeforeValidator(lambda ids: [ids] if isinstance(ids, str) else ids)] = Field(
        min_length=1, max_length=100, description="The IDs of one or more genotype sets."
    )
    phenotypes: str = Field(description="The ID of a phenotype set.")
    name: Name = None


class Accepted(BaseModel):
    id: str
    job_id: str


class ProductRead(ResourceRead):
    """The summary's fields stand beside these once the job has succeeded."""

    model_config = ConfigDict(extra="allow")

    name: str | None
    job_id: str
    status: Status
    error: str | None
    trait: str
    request: dict[str, Any] = Field(description="The request, with every default filled in.")
    provenance: dict[str, Any] | None = Field(description="The inputs' hashes, and the versions that did the work.")
    warnings: list[str] = Field([])

    @model_validator(mode="before")
    @classmethod
    def _flatten(cls, row: Any) -> Any:
        if not isinstance(row, Product):
            return row
        asked = {name: row.request[name] for name in ("trait", "method", "kind") if name in row.request}
        own = ("id", "created_at", "name", "job_id", "status", "error", "request", "provenance")
        summary = row.summary or {}
        warnings = [notice["text"] for notice in summary.get("notices", [])]
        return asked | summary | {"warnings": warnings} | {name: getattr(row, name) for name in own}
