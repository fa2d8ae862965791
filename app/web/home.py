"""The first page: a card for each release, and what the service is doing."""

from fastapi import APIRouter, Request, Response

from app.runtime.http.deps import RoleDep
from app.runtime.jobs.routes import QueueDep
from app.runtime.jobs.service import cancel_job
from app.web.listings import activity, releases_with_models
from app.web.pages import go_to, page

router = APIRouter(include_in_schema=False)


@router.get("/")
def home(request: Request, queue: QueueDep, role: RoleDep) -> Response:
    return page(request, "home.html", releases=releases_with_models(queue.store, role), **activity(queue, role))


@router.get("/activity")
def show_activity(request: Request, queue: QueueDep, role: RoleDep, herdbook: str | None = None) -> Response:
    """The part that an open page renews."""
    return page(request, "activity.html", **activity(queue, role, herdbook))


@router.post("/jobs/{id}/cancel")
def cancel(id: str, queue: QueueDep) -> Response:
    job = cancel_job(queue, id)
    return go_to("models", job.product_id) if job.kind == "model" else go_to()
