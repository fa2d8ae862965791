"""Idempotency-Key: the answer is stored in the transaction that does the work, so a retry can never do it twice."""

import hashlib
from collections.abc import Callable
from typing import Annotated, TypeVar

import pydantic_core
from fastapi import Depends, Header, Request, Response
from pydantic import BaseModel
from sqlalchemy.orm import Session

from app.core.errors import InputError
from app.runtime.http.deps import StoreDep
from app.runtime.store.tables import Reply

T = TypeVar("T", bound=BaseModel)

HELP = "Any text unique to this request. A retry with the same text gets the first answer, and does nothing again."


class Once:
    def __init__(
        self,
        request: Request,
        response: Response,
        store: StoreDep,
        key: Annotated[str, Header(alias="Idempotency-Key", max_length=255, description=HELP)] = "",
    ) -> None:
        self.store = store
        self.response = response
        self.path = request.scope["path"]
        self.id = _hash([request.state.caller.key_id, key]) if key else None

    def write(self, schema: type[T], content: object, work: Callable[[Session], object]) -> T:
        """Run `work` in a write transaction and return its result as `schema`, unless this request was done before.

        `content` is anything JSON can hold that tells this request from another to the same address.
        """
        request_hash = _hash([self.path, content])
        with self.store.write() as db:
            reply = db.get(Reply, self.id) if self.id else None
            if reply is None:
                answer = schema.model_validate(work(db), from_attributes=True)
                if self.id:
                    db.add(Reply(id=self.id, request_hash=request_hash, body=answer.model_dump(mode="json")))
                return answer
        if reply.request_hash != request_hash:
            raise InputError("This Idempotency-Key was used for a different request. Give each request its own.")
        self.response.headers["Idempotent-Replayed"] = "true"
        return schema.model_validate(reply.body)


OnceDep = Annotated[Once, Depends()]


def _hash(value: object) -> str:
    return hashlib.sha256(pydantic_core.to_json(value)).hexdigest()
