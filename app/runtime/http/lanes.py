"""Bounds on simultaneous heavy work, which keep memory flat and leave threads for quick requests."""

import asyncio
import threading
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import partial

from anyio import from_thread
from fastapi import Depends, Request
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.contracts.errors import BusyError
from app.core.kernels.parallel import N_CORES
from app.runtime.store.shared_work import WAITING

SMALL_BYTES = 4 * 2**20
MAX_WAITING = 24  # Each holds one of the 40 threads that serve requests.


class Lanes:
    """For use on the event loop. Small inputs have a lane of their own, so one calf never waits for a huge file."""

    def __init__(self, max_uploads: int) -> None:
        self._max_uploads = max_uploads
        self._small = asyncio.Semaphore(max(N_CORES, 2))
        self.large = asyncio.Semaphore(2)
        self.quality = asyncio.Semaphore(1)  # For the quality reports of small sets.
        self.apart = asyncio.Semaphore(1)  # For work in a process of its own.
        self.waiting = threading.Semaphore(MAX_WAITING)
        self.n_uploads = 0

    def for_size(self, n_bytes: int) -> asyncio.Semaphore:
        return self._small if n_bytes <= SMALL_BYTES else self.large

    @contextmanager
    def upload(self) -> Iterator[None]:
        if self.n_uploads >= self._max_uploads:
            raise BusyError(
                f"The limit of {self._max_uploads} uploads at a time (HERDCAST_MAX_CONCURRENT_UPLOADS) is reached. "
                "Send the request again shortly."
            )
        self.n_uploads += 1
        try:
            yield
        finally:
            self.n_uploads -= 1


@asynccontextmanager
async def in_lane(request: Request, lane: asyncio.Semaphore) -> AsyncIterator[None]:
    """Wait for a turn, and give it up if the caller has gone meanwhile. The body must have been read."""
    async with lane:
        if await request.is_disconnected():
            raise ClientDisconnect
        outer = WAITING.get()
        WAITING.set(partial(_standing_aside, request, lane))
        try:
            yield
        finally:
            WAITING.set(outer)


@contextmanager
def _standing_aside(request: Request, lane: asyncio.Semaphore) -> Iterator[Callable[[], None]]:
    """In a request's thread: give up its turn while it waits for shared work, so that others are served meanwhile."""
    lanes: Lanes = request.app.state.lanes

    def check() -> None:
        if request.app.state.stopping.is_set():
            raise HTTPException(503, "The server is stopping. Send the request again shortly.")
        if from_thread.run(request.is_disconnected):
            raise ClientDisconnect

    if not lanes.waiting.acquire(blocking=False):
        raise BusyError(
            f"{MAX_WAITING} requests are already waiting for long work to end. Send this one again shortly."
        )
    from_thread.run_sync(lane.release)
    try:
        yield check
    finally:
        lanes.waiting.release()
        from_thread.run(lane.acquire)


async def _large_lane(request: Request) -> AsyncIterator[None]:
    await request.body()
    async with in_lane(request, request.app.state.lanes.large):
        yield


IN_LARGE_LANE = Depends(_large_lane, scope="function")  # For a route that may work for long on stored data.
