"""A request's heavy work in a process of its own, which is killed as soon as nobody wants the answer."""

import asyncio
from collections.abc import Callable

from fastapi import Request
from starlette.concurrency import run_in_threadpool
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.core.errors import InputError
from app.runtime.http.callers import first_of, until_gone
from app.runtime.jobs.child import Child, Failure, Interruption

WATCH_SECONDS = 0.1


async def run_apart(request: Request, work: Callable[..., bytes]) -> bytes:
    """Return `work(progress)`, one such piece of work at a time, within the memory limit of a job."""
    answer = await first_of(_run(request, work), until_gone(request), _until_stopping(request))
    if answer is None:
        raise ClientDisconnect
    return answer


async def _until_stopping(request: Request) -> None:
    while not request.app.state.stopping.is_set():
        await asyncio.sleep(WATCH_SECONDS)
    raise HTTPException(503, "The server is stopping. Send the request again shortly.")


async def _run(request: Request, work: Callable[..., bytes]) -> bytes:
    limit = request.app.state.store.settings.max_job_memory_bytes
    async with request.app.state.lanes.apart:
        child = Child(preload=[work])
        try:
            while not child.is_ready():
                await asyncio.sleep(WATCH_SECONDS)
            child.send(work)
            while (outcome := await run_in_threadpool(child.receive, WATCH_SECONDS)) is None:
                if child.grown_bytes() > limit:
                    raise InputError(
                        f"This took more than the limit of {limit / 1e6:,.0f} MB of memory "
                        "(HERDCAST_MAX_JOB_MEMORY_BYTES). Use fewer animals, or have the limit raised."
                    )
        finally:
            child.kill()
    match outcome:
        case Interruption():
            raise HTTPException(503, f"The work was interrupted because {outcome.reason}. Send the request again.")
        case Failure(trace=None):
            raise InputError(outcome.message)
        case Failure():
            raise RuntimeError(outcome.trace)
    return outcome
