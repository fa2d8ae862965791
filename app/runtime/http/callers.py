"""Waiting for something only as long as the caller does."""

import asyncio
from collections.abc import Coroutine
from typing import Any

from fastapi import Request


async def until_gone(request: Request) -> None:
    """Return when the caller has closed the connection. Whatever is left of the body is discarded."""
    while (await request.receive())["type"] != "http.disconnect":
        pass


async def first_of(*coroutines: Coroutine[Any, Any, Any]) -> Any:
    """The outcome of whichever ends first. The others are cancelled, and have cleaned up by the time this returns."""
    tasks = [asyncio.create_task(coroutine) for coroutine in coroutines]
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    finally:
        for task in tasks:
            task.cancel()
        await asyncio.gather(*tasks, return_exceptions=True)
    return next(task for task in tasks if task in done).result()
