"""The routes import the reports when first called, since matplotlib would slow the start of every server."""

from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.responses import HTMLResponse

from app.contracts.errors import ConflictError
from app.features.models.routes import ModelDep
from app.features.models.tables import ModelRow
from app.features.studies.tables import Study
from app.runtime.http.deps import RoleDep, StoreDep
from app.runtime.http.lanes import IN_LARGE_LANE
from app.runtime.http.responses import preferred
from app.web.pages import document, page

models = APIRouter(prefix="/v1/models", tags=["reports"])
studies = APIRouter(prefix="/v1/studies", tags=["reports"])

REPORT: dict[str, Any] = {"response_class": HTMLResponse, "dependencies": [IN_LARGE_LANE]}


@models.get("/{id}/report", **REPORT)
def read_model_report(id: str, request: Request, loaded: ModelDep, store: StoreDep, role: RoleDep) -> Response:
    """A page for a breeder: a verdict, then plots. It is one file, which can be saved and sent on."""
    from app.web.reports.model_report import model_report

    row = store.get(ModelRow, id)
    return _report(request, "model_report.html", row=row, **model_report(row, loaded.model, role))


@studies.get("/{id}/report", **REPORT)
def read_study_report(id: str, request: Request, store: StoreDep) -> Response:
    """The study's verdict, plots and results, as one page."""
    from app.web.reports.study_report import study_report

    row = store.get(Study, id)
    if row.status != "succeeded":
        raise ConflictError(f"The study {id} has no report: its status is {row.status}. See job {row.job_id}.")
    return _report(request, "study_report.html", row=row, **study_report(row))


def _report(request: Request, template: str, **values: Any) -> Response:
    """A browser gets the menu too, and a link to the file without it."""
    if preferred(request, "text/html") and "file" not in request.query_params:
        return page(request, template, without_script=True, **values)
    return document(template, **values)
