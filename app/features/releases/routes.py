from fastapi import APIRouter

from app.contracts.answers import Page
from app.contracts.jobs import Accepted
from app.contracts.releases import ReleaseRead
from app.features.releases import service
from app.features.releases.retraining import retrain
from app.features.releases.schemas import ReleaseSet, Rollback
from app.features.releases.tables import Release
from app.runtime.http.deps import CallerDep, RoleDep, StoreDep
from app.runtime.http.idempotency import IdempotencyDep
from app.runtime.http.lanes import IN_LARGE_LANE
from app.runtime.http.paging import PagerDep
from app.runtime.jobs.routes import QueueDep

router = APIRouter(prefix="/v1/releases", tags=["releases"])


@router.put("/{name}")
def set_release(name: str, body: ReleaseSet, store: StoreDep, caller: CallerDep) -> ReleaseRead:
    """Point a name at a model, once that model has loaded and scored trial animals."""
    return service.set_release(store, name, body.model, key_id=caller.key_id, force=body.force)


@router.get("")
def list_releases(pager: PagerDep, store: StoreDep, role: RoleDep) -> Page[ReleaseRead]:
    """The releases, in reverse order of their names."""
    return pager.page(Release, lambda release: service.describe_release(store, release, role))


@router.get("/{name}")
def read_release(name: str, store: StoreDep, role: RoleDep) -> ReleaseRead:
    """The model that the name points at, and every switch so far."""
    return service.describe_release(store, store.get(Release, name), role)


@router.post("/{name}/rollback")
def roll_back_release(
    name: str, store: StoreDep, caller: CallerDep, idempotency: IdempotencyDep, body: Rollback | None = None
) -> ReleaseRead:
    """Point the release at the model before. Each further rollback goes one further back."""
    force = body is not None and body.force
    return service.roll_back(store, name, key_id=caller.key_id, force=force, idempotency=idempotency)


@router.post("/{name}/retrain", status_code=202, dependencies=[IN_LARGE_LANE])
def retrain_release(name: str, queue: QueueDep, idempotency: IdempotencyDep) -> Accepted:
    """Train the released model's request on its herd book as it is now. The release does not move.

    Then compare the two with `POST /v1/comparisons`.
    """
    return retrain(queue, name, idempotency=idempotency)


@router.delete("/{name}", status_code=204)
def delete_release(name: str, store: StoreDep) -> None:
    """Forget the name and its history. Its models stay."""
    store.delete(Release, name)
