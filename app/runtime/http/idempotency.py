"""The Idempotency-Key header, as the plain value that services take."""

from typing import Annotated

from fastapi import Depends, Header, Request, Response

from app.runtime.store.replies import Idempotency

HELP = "Any text unique to this request. A retry with the same text gets the first answer, and does nothing again."


async def _idempotency(
    request: Request,
    response: Response,
    key: Annotated[str, Header(alias="Idempotency-Key", max_length=255, description=HELP)] = "",
) -> Idempotency | None:
    def mark_replayed() -> None:
        response.headers["Idempotent-Replayed"] = "true"

    return Idempotency(request.state.caller.key_id, key, request.scope["path"], mark_replayed) if key else None


IdempotencyDep = Annotated[Idempotency | None, Depends(_idempotency)]
