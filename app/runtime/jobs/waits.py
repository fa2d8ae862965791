"""Requests that wait for jobs to end. However many there are, one task looks at the database for them all."""

import asyncio
import threading
import time

from sqlalchemy import select
from sqlalchemy.exc import SQLAlchemyError
from starlette.concurrency import run_in_threadpool

from app.runtime.jobs.queue import Queue
from app.runtime.jobs.tables import UNFINISHED, Job

LOOK_SECONDS = 0.25  # Between looks at the database, for jobs that end in other processes.
NAP_SECONDS = 0.01


class Waits:
    """For use on the event loop."""

    def __init__(self, queue: Queue, stopping: threading.Event) -> None:
        self._queue = queue
        self._stopping = stopping
        self._waiting: dict[asyncio.Event, str] = {}  # The job that each request waits for.
        self._watcher: asyncio.Task[None] | None = None

    async def until_ended(self, job_id: str) -> None:
        """Return once the job has ended, the server is stopping, or the database cannot be read."""
        ended = asyncio.Event()
        self._waiting[ended] = job_id
        if self._watcher is None or self._watcher.done():
            self._watcher = asyncio.create_task(self._watch())
        try:
            await ended.wait()
        finally:
            del self._waiting[ended]

    async def _watch(self) -> None:
        while self._waiting:
            n_ended = self._queue.n_ended
            waiting = dict(self._waiting)  # A job that is submitted during the look would seem to have ended.
            unfinished = set() if self._stopping.is_set() else await run_in_threadpool(self._unfinished)
            for ended, job_id in waiting.items():
                if job_id not in unfinished:
                    ended.set()
            next_look = time.monotonic() + LOOK_SECONDS
            while self._waiting and self._queue.n_ended == n_ended and time.monotonic() < next_look:
                await asyncio.sleep(NAP_SECONDS)

    def _unfinished(self) -> set[str]:
        try:
            with self._queue.store.read() as db:
                return set(db.scalars(select(Job.id).where(Job.status.in_(UNFINISHED))))
        except SQLAlchemyError:
            return set()  # Each request then reads its own job, and reports the fault.
