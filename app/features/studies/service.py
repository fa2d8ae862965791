"""Starting studies and reading their results."""

from typing import Any, cast

from app.contracts.jobs import Accepted
from app.contracts.models import StudyRead
from app.contracts.notices import readable
from app.contracts.roles import Role
from app.core.training.warm import warm_up
from app.features.models.inputs import check_request, find_inputs
from app.features.studies.schemas import StudyCreate
from app.features.studies.tables import Study
from app.features.studies.task import run_study_task
from app.runtime.jobs.kinds import JobKind
from app.runtime.jobs.queue import Queue
from app.runtime.jobs.service import describe_product, submit
from app.runtime.store.replies import Idempotency

STUDY = JobKind(Study, find_inputs, run_study_task, warm_up)


def start_study(queue: Queue, request: StudyCreate, *, idempotency: Idempotency | None = None) -> Accepted:
    settled = check_request(queue.store, request)
    return submit(queue, STUDY, settled, name=request.name, idempotency=idempotency)


def describe_study(row: Study) -> StudyRead:
    """Studies are for train keys only."""
    asked = {name: row.request[name] for name in ("trait", "method", "kind") if name in row.request}
    found: dict[str, Any] = {"results": [], "warnings": []}
    if row.summary is not None:
        summary = row.read_summary()
        found = summary.model_dump(mode="json") | {"warnings": readable(summary.notices, Role.TRAIN)}
    return cast(StudyRead, {**asked, **found, **describe_product(row, Role.TRAIN)})
