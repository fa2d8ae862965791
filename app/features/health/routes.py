from fastapi import APIRouter, HTTPException, Request, Response
from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, generate_latest
from pydantic import BaseModel, Field

from app.features.health.metrics import count_workers
from app.runtime.http.deps import StoreDep
from app.runtime.store.upgrade import VERSION

liveness = APIRouter(tags=["service"])
monitoring = APIRouter(tags=["service"])


class Health(BaseModel):
    status: str


class Readiness(Health):
    version: str
    workers: int = Field(description="With none, jobs wait in the queue.")


@liveness.get("/health")
async def read_health() -> Health:
    """The process is answering."""
    return Health(status="ok")


@monitoring.get("/ready")
def read_readiness(request: Request, store: StoreDep) -> Readiness:
    """The kernels are loaded, the database answers and the disk has room; 503 otherwise."""
    if request.app.state.stopping.is_set():
        raise HTTPException(503, "The service is stopping.")
    if not request.app.state.warm.is_set():
        raise HTTPException(503, "The service is compiling its kernels, as it does once. Requests work, but slowly.")
    if store.files.read_identity() is None:
        raise HTTPException(503, "The data directory is not there. Check that its volume is mounted.")
    if store.files.is_full():
        raise HTTPException(503, "The data directory's disk is full. Free some space.")
    return Readiness(status="ready", version=VERSION, workers=count_workers(store))


@monitoring.get("/metrics", response_class=Response, responses={200: {"content": {"text/plain": {}}}})
def read_metrics(request: Request) -> Response:
    """Metrics for Prometheus."""
    return Response(generate_latest(request.app.state.metrics), media_type=CONTENT_TYPE_PLAIN_0_0_4)
