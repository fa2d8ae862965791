from datetime import datetime
from typing import Any

from sqlalchemy.orm import Mapped, mapped_column

from app.runtime.store.tables import Resource

UNFINISHED = ("queued", "running")


class Job(Resource):
    """`attempt` is a token that only the current attempt holds; no other may report or publish."""

    __tablename__ = "jobs"
    noun = "job"
    prefix = "job"
    to_let_go = "Cancel the job"

    kind: Mapped[str]
    product_id: Mapped[str]
    status: Mapped[str] = mapped_column(index=True)
    progress: Mapped[float] = mapped_column(default=0.0)
    stage: Mapped[str] = mapped_column(default="queued")
    error: Mapped[str | None]
    interruptions: Mapped[int] = mapped_column(default=0)
    workflow_id: Mapped[str]
    attempt: Mapped[str | None]
    started_at: Mapped[datetime | None]
    ended_at: Mapped[datetime | None]


class Product(Resource):
    """What a job makes, such as a model. It has the status too, since the job's row may be deleted."""

    __abstract__ = True

    name: Mapped[str | None]
    job_id: Mapped[str]
    status: Mapped[str]
    error: Mapped[str | None]
    request: Mapped[dict[str, Any]]
    provenance: Mapped[dict[str, Any] | None]
    summary: Mapped[dict[str, Any] | None]
