import asyncio
from typing import Annotated

from fastapi import APIRouter, Depends, Query, Request
from starlette.concurrency import run_in_threadpool

from app.runtime.http.callers import first_of, until_gone
from app.runtime.http.deps import RoleDep, StoreDep
from app.runtime.http.responses import Page, PagerDep
from app.runtime.jobs import service
from app.runtime.jobs.queue import Queue
from app.runtime.jobs.schemas import JobRead
from app.runtime.jobs.tables import UNFINISHED, Job

router = APIRouter(prefix="/v1/jobs", tags=["jobs"])


async def _queue(request: Request) -> Queue:
    return request.app.state.queue


QueueDep = Annotated[Queue, Depends(_queue)]


@router.get("")
def list_jobs(pager: PagerDep, role: RoleDep) -> Page[JobRead]:
    found, following = pager.rows(Job)
    return Page(items=[JobRead.for_role(role, job) for job in found], next=following)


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
    return JobRead.for_role(role, job)


@router.post("/{id}/cancel")
def cancel_job(id: str, store: StoreDep) -> JobRead:
    """Stop the job. One that has ended already is left as it is."""
    with store.write() as db:
        return JobRead.model_validate(service.cancel_job(db, id))


@router.delete("/{id}", status_code=204)
def delete_job(id: str, store: StoreDep) -> None:
    """Forget a job that has ended. Its model or study stays."""
    service.delete_job(store, id)
