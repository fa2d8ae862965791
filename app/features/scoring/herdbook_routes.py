"""The addresses of a herd book that need its releases."""

from fastapi import APIRouter

from app.contracts.herdbooks import AnimalRead, Retrainings
from app.features.releases.retraining import retrain_all
from app.features.scoring.lookup import look_up
from app.runtime.http.deps import StoreDep
from app.runtime.http.idempotency import IdempotencyDep
from app.runtime.http.lanes import IN_LARGE_LANE
from app.runtime.jobs.routes import QueueDep

router = APIRouter(prefix="/v1/herdbooks", tags=["herd books"])


@router.get("/{name}/animals/{animal_id:path}")
def read_animal(name: str, animal_id: str, store: StoreDep) -> AnimalRead:
    """Its pedigree, records and samples, and its GEBV under each release of this herd book."""
    return look_up(store, name, animal_id)


@router.post("/{name}/retrain", status_code=202, dependencies=[IN_LARGE_LANE])
def retrain_herdbook(name: str, queue: QueueDep, idempotency: IdempotencyDep) -> Retrainings:
    """Retrain every release that was trained on this herd book. No release moves."""
    return {"items": retrain_all(queue, name, idempotency=idempotency)}
