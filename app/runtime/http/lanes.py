"""Bounds on simultaneous heavy work, which keep memory flat and leave threads for quick requests."""

import asyncio
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager

from fastapi import Depends, Request
from starlette.requests import ClientDisconnect

from app.contracts.errors import BusyError
from app.core.kernels.parallel import N_CORES

SMALL_BYTES = 4 * 2**20


class Lanes:
    """For use on the event loop. Small inputs have a lane of their own, so one calf never waits for a huge file."""

    def __init__(self, max_uploads: int) -> None:
        self._max_uploads = max_uploads
        self._small = asyncio.Semaphore(max(N_CORES, 2))
        self.large = asyncio.Semaphore(2)
        self.quality = asyncio.Semaphore(1)  # For the quality reports of small sets.
        self.apart = asyncio.Semaphore(1)  # For work in a process of its own.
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
        yield


async def _large_lane(request: Request) -> AsyncIterator[None]:
    await request.body()
    async with in_lane(request, request.app.state.lanes.large):
        yield


IN_LARGE_LANE = Depends(_large_lane, scope="function")  # For a route that may work for long on stored data.
