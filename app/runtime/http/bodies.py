"""Limits on request bodies, held while they arrive."""

import asyncio

import pydantic_core
from fastapi import Request
from starlette.exceptions import HTTPException
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.runtime.settings import Settings

MAX_PLAIN_BYTES = 2**20  # For every body that carries no genotypes or records.
MAX_NESTING = 200  # Set by pydantic's JSON parser.
MAX_BRACKETS = 1_000_000  # Each empty object or list takes thirty times its bytes in memory.


class Body:
    """One request's body. It raises HTTPException, the one error that FastAPI lets through while it reads."""

    def __init__(self, request: Request, receive: Receive, settings: Settings) -> None:
        self._receive = receive
        self._timeout = settings.body_timeout_seconds
        self._limit = min(MAX_PLAIN_BYTES, settings.max_json_bytes)
        self._limit_name = "for this route"
        self._size = 0
        self._complete = False
        self._json = bytearray() if media_type(request).endswith("json") else None
        self.declared_size = int(request.headers.get("content-length", 0)) or None

    def allow(self, limit: int, *, variable: str) -> None:
        """Set another limit, for a route that reads and checks the body itself."""
        self._limit = limit
        self._limit_name = f"({variable})"
        self._json = None
        self._check_size()

    async def receive(self) -> Message:
        if self._complete:
            return await self._receive()
        self._check_size()
        try:
            async with asyncio.timeout(self._timeout):
                message = await self._receive()
        except TimeoutError:
            detail = f"No part of the body arrived for {self._timeout:g} seconds. Send the request again."
            raise HTTPException(408, detail, {"Connection": "close"}) from None
        chunk = message.get("body", b"")
        self._size += len(chunk)
        self._complete = not message.get("more_body", False)
        self._check_size()
        if self._json is not None:
            self._json += chunk
            if self._complete and self._json:
                parse_json(self._json)
        return message

    def _check_size(self) -> None:
        if max(self._size, self.declared_size or 0) > self._limit:
            limit = f"{self._limit:,} bytes {self._limit_name}"
            raise HTTPException(413, f"The body is larger than the limit of {limit}. Send less, or a compressed file.")


class BodyLimits:
    """Leaves a `Body` in `request.state.body`."""

    def __init__(self, app: ASGIApp, *, settings: Settings) -> None:
        self.app = app
        self.settings = settings

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] == "http":
            request = Request(scope)
            request.state.body = Body(request, receive, self.settings)
            receive = request.state.body.receive
        await self.app(scope, receive, send)


def media_type(request: Request) -> str:
    return request.headers.get("content-type", "").partition(";")[0].strip().lower()


def parse_json(data: bytes | bytearray) -> object:
    """Stricter than `json.loads`, which takes NaN, half surrogates, and nesting until the stack runs out."""
    if len(data) > MAX_BRACKETS and data.count(b"{") + data.count(b"[") > MAX_BRACKETS:
        raise HTTPException(413, f"The JSON has more than the limit of {MAX_BRACKETS:,} opening brackets. Send a file.")
    try:
        return pydantic_core.from_json(data, allow_inf_nan=False, cache_strings="keys")
    except ValueError as error:
        if "recursion limit" in str(error):
            raise HTTPException(422, f"The JSON is nested deeper than the limit of {MAX_NESTING} levels.") from None
        raise HTTPException(422, f"The body is not valid JSON: {error}.") from None
