from fastapi import APIRouter, Request, Response

from app.features.models.service import ModelDep
from app.features.models.tables import ModelRow
from app.features.scoring.animals import CANDIDATES_BODY, CandidatesDep
from app.features.scoring.prediction_schemas import PredictionsRead
from app.features.scoring.predictions import prediction_response
from app.runtime.http.deps import StoreDep
from app.runtime.http.responses import ALSO_CSV

router = APIRouter(prefix="/v1/models", tags=["predictions"])


@router.post("/{id}/predictions", response_model=PredictionsRead, responses=ALSO_CSV, openapi_extra=CANDIDATES_BODY)
def predict(id: str, model: ModelDep, candidates: CandidatesDep, request: Request, store: StoreDep) -> Response:
    """GEBVs for the animals in a file, in a stored set or in the request's JSON. Nothing is stored."""
    return prediction_response(request, id, store.get(ModelRow, id).summary or {}, model, candidates)
