from fastapi import APIRouter, Request, Response

from app.api.deps import StoreDep
from app.api.responses import ALSO_CSV
from app.models.service import ModelDep
from app.models.tables import ModelRow
from app.predictions.candidates import CANDIDATES_BODY, CandidatesDep
from app.predictions.schemas import PredictionsRead
from app.predictions.service import prediction_response

router = APIRouter(prefix="/v1/models", tags=["predictions"])


@router.post("/{id}/predictions", response_model=PredictionsRead, responses=ALSO_CSV, openapi_extra=CANDIDATES_BODY)
def predict(id: str, model: ModelDep, candidates: CandidatesDep, request: Request, store: StoreDep) -> Response:
    """GEBVs for the animals in a file, in a stored set or in the request's JSON. Nothing is stored."""
    return prediction_response(request, id, store.get(ModelRow, id).summary or {}, model, candidates)
