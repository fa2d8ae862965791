"""What routes ask for. The functions are async only to save FastAPI a thread."""

from typing import Annotated

from fastapi import Depends, Request

from app.contracts.roles import Caller, Role
from app.runtime.store.store import Store


async def _store(request: Request) -> Store:
    return request.app.state.store


async def _role(request: Request) -> Role:
    return request.state.caller.role


async def _caller(request: Request) -> Caller:
    return request.state.caller


CallerDep = Annotated[Caller, Depends(_caller)]
RoleDep = Annotated[Role, Depends(_role)]
StoreDep = Annotated[Store, Depends(_store)]
