"""What the routes of jobs answer."""

from typing import Any, Literal

from typing_extensions import TypedDict

from app.contracts.answers import ResourceRead, documented

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]


class Accepted(TypedDict):
    """`id` is that of what the job makes."""

    id: str
    job_id: str


@documented
class JobRead(ResourceRead):
    kind: str
    """What the job makes, such as `model` or `study`."""
    product_id: str
    """The ID of what it makes."""
    status: Status
    progress: float
    """From 0 to 1."""
    stage: str
    error: str | None
    interruptions: int
    started_at: str | None
    ended_at: str | None


class ProductRead(ResourceRead):
    """What a job makes."""

    name: str | None
    job_id: str
    status: Status
    error: str | None
    request: dict[str, Any]
    provenance: dict[str, Any] | None
