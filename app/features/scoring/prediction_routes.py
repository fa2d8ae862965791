from typing import Annotated, Any

from fastapi import APIRouter, Depends, Request, Response

from app.contracts.predictions import PredictionsRead
from app.features.models.routes import ModelDep
from app.features.models.service import LoadedModel
from app.features.releases.service import load_release
from app.features.scoring import predictions
from app.features.scoring.animals import AnimalsToScore
from app.features.scoring.bodies import ANIMALS_BODY, AnimalsDep
from app.runtime.http.deps import StoreDep
from app.runtime.http.responses import ALSO_CSV, json_response, wants_csv

router = APIRouter(prefix="/v1", tags=["predictions"])

PREDICTIONS: dict[str, Any] = {"response_model": PredictionsRead, "responses": ALSO_CSV, "openapi_extra": ANIMALS_BODY}


def _release(name: str, store: StoreDep) -> LoadedModel:
    return load_release(store, name)


@router.post("/models/{id}/predictions", **PREDICTIONS)
def predict(loaded: ModelDep, animals: AnimalsDep, request: Request) -> Response:
    """GEBVs for the animals in a file, in a stored set or in the request's JSON. Nothing is stored."""
    return _respond(request, loaded, animals)


@router.post("/releases/{name}/predictions", **PREDICTIONS)
def predict_with_release(
    loaded: Annotated[LoadedModel, Depends(_release)], animals: AnimalsDep, request: Request
) -> Response:
    """GEBVs from whichever model the name points at. The answer names that model."""
    return _respond(request, loaded, animals)


def _respond(request: Request, loaded: LoadedModel, animals: AnimalsToScore) -> Response:
    store, role = request.app.state.store, request.state.caller.role
    if wants_csv(request):
        text = predictions.predict_as_csv(store, loaded, animals, role=role)
        return Response(text, media_type="text/csv", headers={"Vary": "Accept"})
    return json_response(predictions.predict(store, loaded, animals, role=role))
