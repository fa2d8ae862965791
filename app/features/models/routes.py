from typing import Annotated, Any

from fastapi import APIRouter, Body, Request, Response

from app.features.models.schemas import Exclusion, Exclusions, MarkerEffects, ModelCreate, ModelRead
from app.features.models.service import ModelDep, effect_rows
from app.features.models.tables import ModelRow
from app.runtime.http.deps import RoleDep, StoreDep
from app.runtime.http.idempotency import OnceDep
from app.runtime.http.responses import ALSO_CSV, Page, PagerDep, table_response
from app.runtime.jobs.routes import QueueDep
from app.runtime.jobs.schemas import Accepted
from app.runtime.jobs.service import prepare

router = APIRouter(prefix="/v1/models", tags=["models"])
internals = APIRouter(prefix="/v1/models", tags=["models"])  # Marker effects are the model itself, so not for all.

DATA = {"genotypes": ["PASTE THE GENOTYPES ID"], "phenotypes": "PASTE THE PHENOTYPES ID", "trait": "COLUMN NAME"}
EXAMPLES: dict[str, Any] = {
    "auto": {"summary": "Let herdcast choose the method", "value": DATA | {"better": "higher"}},
    "gblup": {"summary": "GBLUP", "value": DATA | {"method": "gblup"}},
    "effects": {
        "summary": "GBLUP with effects, validated on the youngest animals",
        "value": DATA
        | {"method": "gblup", "fixed": ["sex"], "covariates": ["age"], "random": ["pen"]}
        | {"validation": {"scheme": "forward", "column": "birth_date", "cutoff": "2024-01-01"}},
    },
    "self_training": {"summary": "Self-training, for few records", "value": DATA | {"method": "self_training"}},
    "stacking": {"summary": "Stacking", "value": DATA | {"method": "stacking"}},
}


@router.post("", status_code=202)
def train_model(
    body: Annotated[ModelCreate, Body(openapi_examples=EXAMPLES)], queue: QueueDep, once: OnceDep
) -> Accepted:
    """Start a job that trains and validates a model. Wait for it at `/v1/jobs/{job_id}?wait=60`."""
    return once.write(Accepted, body, prepare(queue, ModelRow, body))


@router.get("")
def list_models(pager: PagerDep, role: RoleDep) -> Page[ModelRead]:
    found, following = pager.rows(ModelRow)
    return Page(items=[ModelRead.for_role(role, row) for row in found], next=following)


@router.get("/{id}")
def read_model(id: str, store: StoreDep, role: RoleDep) -> ModelRead:
    """How the model was made, and how accurate it is."""
    return ModelRead.for_role(role, store.get(ModelRow, id))


@router.delete("/{id}", status_code=204)
def delete_model(id: str, store: StoreDep) -> None:
    store.delete(ModelRow, id)


@internals.get("/{id}/marker-effects", response_model=MarkerEffects, responses=ALSO_CSV)
def read_marker_effects(id: str, model: ModelDep, request: Request) -> Response:
    """Each marker's effect, for a linear model."""
    effects = effect_rows(model)
    return table_response(request, {"model": id, "effects": effects}, effects)


@internals.get("/{id}/excluded", response_model=Exclusions, responses=ALSO_CSV)
def read_excluded(id: str, model: ModelDep, request: Request) -> Response:
    """The animals and markers that were left out of training, and why."""
    excluded = model.excluded
    return table_response(request, {"model": id, "excluded": excluded}, excluded, list(Exclusion.model_fields))
