from functools import partial
from typing import Annotated, Any

from fastapi import APIRouter, Body, Depends, Request, Response

from app.contracts.answers import Page
from app.contracts.imputation import Phasing
from app.contracts.jobs import Accepted
from app.contracts.models import EvaluationPage, ModelRead, Trend
from app.features.models import evaluation, phasing, service
from app.features.models.notices import gebv_warnings
from app.features.models.schemas import AnimalQuery, Exclusion, Exclusions, MarkerEffects, ModelCreate
from app.features.models.tables import ModelRow
from app.runtime.http.deps import RoleDep, StoreDep
from app.runtime.http.idempotency import IdempotencyDep
from app.runtime.http.lanes import IN_LARGE_LANE
from app.runtime.http.long_tables import LongTableDep, long_csv
from app.runtime.http.paging import PagerDep
from app.runtime.http.responses import ALSO_CSV, table_response
from app.runtime.jobs.routes import QueueDep

router = APIRouter(prefix="/v1/models", tags=["models"])
internals = APIRouter(prefix="/v1/models", tags=["models"])  # The model itself, and the herd's animals.
phasings = APIRouter(prefix="/v1/phasings", tags=["predictions"])

TRAIT = {"trait": "COLUMN NAME", "better": "higher"}
DATA = {"genotypes": ["PASTE THE GENOTYPES ID"], "phenotypes": "PASTE THE PHENOTYPES ID"} | TRAIT
# Other columns are those of the demo's records.csv, so that every example runs on its files.
EXAMPLES: dict[str, Any] = {
    "auto": {"summary": "Let herdcast choose the method", "value": DATA},
    "herdbook": {"summary": "On a herd book", "value": {"herdbook": "HERD BOOK NAME"} | TRAIT},
    "gblup": {"summary": "GBLUP", "value": DATA | {"method": "gblup"}},
    "effects": {
        "summary": "GBLUP with an effect, validated on the youngest animals",
        "value": DATA
        | {"method": "gblup", "random": ["herd_year"], "validation": {"scheme": "forward", "column": "birth_date"}},
    },
    "single_step": {
        "summary": "The whole herd, genotyped or not, on a fixed base",
        "value": DATA | {"pedigree": "PASTE THE PEDIGREE ID", "base": {"sex": "F", "born": 2020}},
    },
    "self_training": {"summary": "Self-training, for few records", "value": DATA | {"method": "self_training"}},
    "stacking": {"summary": "Stacking", "value": DATA | {"method": "stacking"}},
}


def _model(id: str, store: StoreDep) -> service.LoadedModel:
    return service.load_model(store, store.get(ModelRow, id))


ModelDep = Annotated[service.LoadedModel, Depends(_model)]


@router.post("", status_code=202)
def train_model(
    body: Annotated[ModelCreate, Body(openapi_examples=EXAMPLES)], queue: QueueDep, idempotency: IdempotencyDep
) -> Accepted:
    """Start a job that trains and validates a model. Wait for it at `/v1/jobs/{job_id}?wait=60`."""
    return service.train_model(queue, body, idempotency=idempotency)


@router.get("")
def list_models(pager: PagerDep, role: RoleDep) -> Page[ModelRead]:
    return pager.page(ModelRow, lambda row: service.describe_model(row, role))


@router.get("/{id}")
def read_model(id: str, store: StoreDep, role: RoleDep) -> ModelRead:
    """How the model was made, and how accurate it is."""
    return service.describe_model(store.get(ModelRow, id), role)


@router.delete("/{id}", status_code=204)
def delete_model(id: str, store: StoreDep) -> None:
    store.delete(ModelRow, id)


@internals.get("/{id}/evaluation", response_model=EvaluationPage, responses=ALSO_CSV, dependencies=[IN_LARGE_LANE])
def read_evaluation(loaded: ModelDep, query: Annotated[AnimalQuery, Depends()], table: LongTableDep) -> Response:
    """The GEBV of every animal that the model knows. With a pedigree, that is the whole herd."""
    animals = evaluation.evaluation_of(loaded)
    rows = evaluation.select_animals(animals, query)
    if table.as_csv:
        return long_csv(rows, partial(evaluation.csv_columns, loaded))
    describe = partial(evaluation.animal_columns, animals)
    return table.response(rows, describe, model=loaded.id, warnings=gebv_warnings(loaded.summary))


@internals.get("/{id}/trend", response_model=Trend, responses=ALSO_CSV)
def read_trend(loaded: ModelDep, request: Request) -> Response:
    """The mean GEBV and inbreeding of each year of birth."""
    years = evaluation.trend_rows(loaded)
    body = {"model": loaded.id, "warnings": gebv_warnings(loaded.summary), "items": years, "next": None}
    return table_response(request, body, years)


@internals.get("/{id}/marker-effects", response_model=MarkerEffects, responses=ALSO_CSV)
def read_marker_effects(id: str, loaded: ModelDep, request: Request) -> Response:
    """Each marker's effect, for a linear model."""
    effects = service.effect_rows(loaded.model)
    return table_response(request, {"model": id, "effects": effects}, effects)


@internals.get("/{id}/excluded", response_model=Exclusions, responses=ALSO_CSV)
def read_excluded(id: str, loaded: ModelDep, request: Request) -> Response:
    """The animals and markers that were left out of training, and why."""
    excluded = loaded.model.excluded
    return table_response(request, {"model": id, "excluded": excluded}, excluded, list(Exclusion.model_fields))


@phasings.get("")
def list_phasings(store: StoreDep) -> Page[Phasing]:
    """What this server is phasing. The first animals that a herd's models get on a sparse chip wait for that, once."""
    return {"items": phasing.phasings(store), "next": None}
