from typing import Annotated

from fastapi import APIRouter, Depends, Request, Response
from pydantic import RootModel

from app.contracts.releases import Comparison, ReleaseRead
from app.features.releases import service
from app.features.releases.schemas import ComparisonCreate, ReleaseSet, Rollback
from app.features.releases.tables import Release
from app.features.scoring.animals import CANDIDATES_BODY, CandidatesDep, from_set
from app.features.scoring.comparisons import compare
from app.features.scoring.prediction_schemas import PredictionsRead
from app.features.scoring.predictions import prediction_response
from app.runtime.http.deps import RoleDep, StoreDep
from app.runtime.http.idempotency import OnceDep
from app.runtime.http.lanes import IN_TURN
from app.runtime.http.responses import ALSO_CSV, Page, PagerDep, ResourceRead
from app.runtime.store import rows

router = APIRouter(prefix="/v1/releases", tags=["releases"])
scoring = APIRouter(prefix="/v1", tags=["releases"])


def _served(name: str, store: StoreDep) -> service.Served:
    return service.serve(store, store.get(Release, name))


@router.put("/{name}")
def set_release(name: str, body: ReleaseSet, request: Request, store: StoreDep) -> ReleaseRead:
    """Point a name at a model, once that model has loaded and scored trial animals."""
    return service.point(store, name, body.model, key_id=request.state.caller.key_id, force=body.force)


@router.get("", response_model=Page[ReleaseRead])  # type: ignore[type-var]
def list_releases(pager: PagerDep, store: StoreDep, role: RoleDep) -> object:
    """The releases, in reverse order of their names."""
    page = pager.page(Release, ResourceRead)
    with store.read() as db:
        found = [db.get(Release, item.id) for item in page.items]
        return {"items": [service.describe(db, release, role) for release in found if release], "next": page.next}


@router.get("/{name}")
def read_release(name: str, store: StoreDep, role: RoleDep) -> ReleaseRead:
    """The model that the name points at, and every switch so far."""
    with store.read() as db:
        return service.describe(db, rows.get(db, Release, name), role)


@router.post("/{name}/rollback")
def roll_back_release(
    name: str, request: Request, store: StoreDep, once: OnceDep, body: Rollback | None = None
) -> ReleaseRead:
    """Point the release at the model before. Each further rollback goes one further back."""
    force = body is not None and body.force
    roll_back = service.prepare_rollback(store, name, key_id=request.state.caller.key_id, force=force)
    return once.write(RootModel[ReleaseRead], None, roll_back).root


@router.delete("/{name}", status_code=204)
def delete_release(name: str, store: StoreDep) -> None:
    """Forget the name and its history. Its models stay."""
    store.delete(Release, name)


@scoring.post(
    "/releases/{name}/predictions", response_model=PredictionsRead, responses=ALSO_CSV, openapi_extra=CANDIDATES_BODY
)
def predict_with_release(
    served: Annotated[service.Served, Depends(_served)], candidates: CandidatesDep, request: Request
) -> Response:
    """GEBVs from whichever model the name points at. The answer names that model."""
    return prediction_response(request, served.id, served.summary, served.model, candidates)


@scoring.post("/comparisons", dependencies=[IN_TURN])
def compare_models(body: ComparisonCreate, store: StoreDep) -> Comparison:
    """Score the same animals with two models, to see what a switch would change. Nothing is stored."""
    old, new = (service.serve_named(store, name) for name in (body.old, body.new))
    return compare(old, new, from_set(store, body.genotypes).genotypes, better=body.better, n_movers=body.movers)
