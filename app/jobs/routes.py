import asyncio
import time
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from starlette.concurrency import run_in_threadpool

from app.api.deps import StoreDep
from app.api.responses import Page, PagerDep
from app.jobs import service
from app.jobs.queue import Queue
from app.jobs.schemas import JobRead
from app.jobs.tables import UNFINISHED, Job

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])

LOOK_SECONDS = 0.25  # Between looks at the database, for jobs that end in other processes.
NAP_SECONDS = 0.01


async def _queue(request: Request) -> Queue:
    return request.app.state.queue


QueueDep = Annotated[Queue, Depends(_queue)]


@router.get("")
def list_jobs(pager: PagerDep) -> Page[JobRead]:
    return pager.page(Job, JobRead)


@router.get("/{id}")
async def read_job(
    id: str,
    request: Request,
    queue: QueueDep,
    wait: Annotated[float, Query(ge=0, allow_inf_nan=False, description="Seconds to wait for the job to end.")] = 0,
) -> JobRead:
    """Answer as soon as the job has ended, or else after the wait."""
    deadline = time.monotonic() + wait
    while True:
        n_ended = queue.n_ended
        job = await run_in_threadpool(queue.store.get, Job, id)
        leaving = request.app.state.stopping.is_set() or await request.is_disconnected()
        if job.status not in UNFINISHED or time.monotonic() >= deadline or leaving:
            return JobRead.model_validate(job)
        next_look = min(time.monotonic() + LOOK_SECONDS, deadline)
        while queue.n_ended == n_ended and time.monotonic() < next_look:
            await asyncio.sleep(NAP_SECONDS)


@router.post("/{id}/cancel")
def cancel_job(id: str, store: StoreDep) -> JobRead:
    """Stop the job. One that has ended already is left as it is."""
    with store.write() as db:
        return JobRead.model_validate(service.cancel_job(db, id))


@router.delete("/{id}", status_code=204)
def delete_job(id: str, store: StoreDep) -> None:
    """Forget a job that has ended. Its model or study stays."""
    service.delete_job(store, id)
