import asyncio
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from starlette.concurrency import run_in_threadpool

from app.contracts.answers import Page
from app.contracts.jobs import JobRead
from app.runtime.http.callers import first_of, until_gone
from app.runtime.http.deps import RoleDep, StoreDep
from app.runtime.http.paging import PagerDep
from app.runtime.jobs import service
from app.runtime.jobs.queue import Queue
from app.runtime.jobs.tables import UNFINISHED, Job

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])


async def _queue(request: Request) -> Queue:
    return request.app.state.queue


QueueDep = Annotated[Queue, Depends(_queue)]


@router.get("")
def list_jobs(pager: PagerDep, role: RoleDep) -> Page[JobRead]:
    return pager.page(Job, lambda job: service.describe_job(job, role))


@router.get("/{id}")
async def read_job(
    id: str,
    request: Request,
    queue: QueueDep,
    role: RoleDep,
    wait: Annotated[float, Query(ge=0, allow_inf_nan=False, description="Seconds to wait for the job to end.")] = 0,
) -> JobRead:
    """Answer as soon as the job has ended, or else after the wait."""
    job = await run_in_threadpool(queue.store.get, Job, id)
    if wait and job.status in UNFINISHED:
        await first_of(request.app.state.waits.until_ended(id), until_gone(request), asyncio.sleep(wait))
        job = await run_in_threadpool(queue.store.get, Job, id)
    return service.describe_job(job, role)


@router.post("/{id}/cancel")
def cancel_job(id: str, queue: QueueDep, role: RoleDep) -> JobRead:
    """Stop the job. One that has ended already is left as it is."""
    return service.describe_job(service.cancel_job(queue, id), role)


@router.delete("/{id}", status_code=204)
def delete_job(id: str, store: StoreDep) -> None:
    """Forget a job that has ended. What it made stays."""
    service.delete_job(store, id)
