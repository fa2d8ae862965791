from fastapi import APIRouter

from app.contracts.releases import Comparison
from app.features.scoring.comparison_schemas import ComparisonCreate
from app.features.scoring.comparisons import compare
from app.runtime.http.deps import RoleDep, StoreDep
from app.runtime.http.lanes import IN_LARGE_LANE

router = APIRouter(prefix="/v1/comparisons", tags=["releases"])


@router.post("", dependencies=[IN_LARGE_LANE])
def compare_models(body: ComparisonCreate, store: StoreDep, role: RoleDep) -> Comparison:
    """Score the same animals with two models, to see what a switch would change. Nothing is stored."""
    return compare(store, body, role=role)
