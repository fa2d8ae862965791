"""What routes ask for. The functions are async only to save FastAPI a thread."""

from typing import Annotated

from fastapi import Depends, Request

from app.store.store import Store


async def _store(request: Request) -> Store:
    return request.app.state.store


StoreDep = Annotated[Store, Depends(_store)]
