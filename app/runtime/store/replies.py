"""Writes that a retry cannot repeat: the answer is stored in the transaction that does the work."""

import hashlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar, cast

import pydantic_core
from sqlalchemy.orm import Session

from app.core.errors import InputError
from app.runtime.store.database import Database
from app.runtime.store.tables import Reply

T = TypeVar("T")


@dataclass(frozen=True)
class Idempotency:
    """The `key` that a caller gave its request to an `address`. Different callers' keys never meet."""

    caller: str
    key: str
    address: str
    on_replay: Callable[[], None]


def write_once(database: Database, idempotency: Idempotency | None, content: object, work: Callable[[Session], T]) -> T:
    """Run `work` in a write transaction and return its answer; or return the first answer, if this is a retry.

    `content` tells this request from another to the same address. It and the answer are anything that JSON can hold.
    """
    with database.write() as db:
        if idempotency is None:
            return work(db)
        id = _hash([idempotency.caller, idempotency.key])
        request_hash = _hash([idempotency.address, content])
        reply = db.get(Reply, id)
        if reply is None:
            answer = work(db)
            db.add(Reply(id=id, request_hash=request_hash, body=answer))
            return answer
    if reply.request_hash != request_hash:
        raise InputError("This Idempotency-Key was used for a different request. Give each request its own.")
    idempotency.on_replay()
    return cast(T, reply.body)


def _hash(value: object) -> str:
    return hashlib.sha256(pydantic_core.to_json(value)).hexdigest()
