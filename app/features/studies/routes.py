from typing import Annotated, Any

from fastapi import APIRouter, Body, Request, Response

from app.contracts.answers import Page
from app.contracts.errors import ConflictError
from app.contracts.jobs import Accepted
from app.contracts.models import StudyRead
from app.features.models.routes import DATA
from app.features.studies import service
from app.features.studies.schemas import StudyCreate
from app.features.studies.tables import Study
from app.runtime.http.deps import StoreDep
from app.runtime.http.idempotency import IdempotencyDep
from app.runtime.http.paging import PagerDep
from app.runtime.http.responses import ALSO_CSV, table_response, wants_csv
from app.runtime.jobs.routes import QueueDep

router = APIRouter(prefix="/v1/studies", tags=["studies"])

EXAMPLES: dict[str, Any] = {
    "comparison": {
        "summary": "Which method is the most accurate?",
        "value": DATA | {"kind": "comparison", "methods": ["gblup", "bayes_b", "rkhs"]},
    },
    "learning_curve": {
        "summary": "Is it worth measuring more animals?",
        "value": DATA | {"kind": "learning_curve", "method": "gblup", "sizes": [100, 200, 300], "replicates": 10},
    },
    "self_training": {
        "summary": "Do animals without records help?",
        "value": DATA | {"kind": "self_training", "sizes": [200], "pseudo_labelled": [50, 100], "replicates": 5},
    },
}


@router.post("", status_code=202)
def start_study(
    body: Annotated[StudyCreate, Body(openapi_examples=EXAMPLES)], queue: QueueDep, idempotency: IdempotencyDep
) -> Accepted:
    """Start a job that measures accuracy. Wait for it at `/v1/jobs/{job_id}?wait=60`."""
    return service.start_study(queue, body, idempotency=idempotency)


@router.get("")
def list_studies(pager: PagerDep) -> Page[StudyRead]:
    return pager.page(Study, service.describe_study)


@router.get("/{id}", response_model=StudyRead, responses=ALSO_CSV)
def read_study(id: str, request: Request, store: StoreDep) -> Response:
    """The study and its results. CSV has the results alone."""
    row = store.get(Study, id)
    if wants_csv(request) and row.status != "succeeded":
        raise ConflictError(f"The study {id} has no results: its status is {row.status}. See job {row.job_id}.")
    study = service.describe_study(row)
    return table_response(request, study, study["results"])


@router.delete("/{id}", status_code=204)
def delete_study(id: str, store: StoreDep) -> None:
    store.delete(Study, id)
