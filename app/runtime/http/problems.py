"""Every error as application/problem+json (RFC 9457)."""

import errno
import logging
from collections.abc import Mapping, Sequence
from http import HTTPStatus
from typing import Any

from fastapi import FastAPI, Request, Response
from fastapi.exceptions import RequestValidationError
from pydantic import BaseModel, Field
from sqlalchemy import exc
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect

from app.contracts import errors
from app.core.errors import InputError, TooLargeError
from app.runtime import logs
from app.runtime.store.database import OUTAGES, log_failure

log = logging.getLogger(__name__)

MEDIA_TYPE = "application/problem+json"
RETRY_SECONDS = 5
STATUSES: dict[type[Exception], int] = {
    errors.KeyRequiredError: 401,
    errors.ForbiddenError: 403,
    errors.NotFoundError: 404,
    errors.ConflictError: 409,
    TooLargeError: 413,
    InputError: 422,
    errors.BusyError: 429,
    errors.StorageError: 500,
}
HEADERS = {
    401: {"WWW-Authenticate": "Bearer"},
    429: {"Retry-After": str(RETRY_SECONDS)},
    503: {"Retry-After": str(RETRY_SECONDS)},
}
DISK_FULL = "The server's disk is full, and nothing was stored. Free some space, then send the request again."


class Problem(BaseModel):
    type: str = "about:blank"
    title: str
    status: int
    detail: str = Field(description="The cause, the place and what to do.")
    request_id: str | None = Field(description="Finds the request in the server's log.")


def problem_response(error: Exception) -> Response:
    status, detail = explain(error)
    if status >= 500 and not isinstance(error, HTTPException):  # Those are the readiness check's answers.
        log_failure(log, "A request failed", error)
    detail = detail.encode(errors="replace").decode()
    problem = Problem(title=HTTPStatus(status).phrase, status=status, detail=detail, request_id=logs.request_id.get())
    headers = error.headers if isinstance(error, HTTPException) and error.headers else HEADERS.get(status)
    return Response(problem.model_dump_json(), status, headers, MEDIA_TYPE)


def explain(error: Exception) -> tuple[int, str]:
    """The status, and the sentence that the caller sees."""
    for kind, status in STATUSES.items():
        if isinstance(error, kind):
            return status, str(error)
    match error:
        case RequestValidationError():
            return 422, describe_invalid(error.errors())
        case HTTPException(status_code=404 | 405):
            return error.status_code, "No route has this address and method. The routes are listed at /docs."
        case HTTPException():
            return error.status_code, error.detail
        case ClientDisconnect():
            return 400, "The connection closed before the request was answered."
        case exc.DataError():
            return 422, "The request holds a value that cannot be stored, such as a NUL character. Remove it."
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return 507, DISK_FULL
        case exc.OperationalError() if "disk is full" in str(error.orig):
            return 507, DISK_FULL
        case _ if isinstance(error, OUTAGES):
            return 503, "The database is not available. Send the request again shortly."
        case MemoryError():
            return 503, "The server ran out of memory. Try again later, or send fewer animals at a time."
    return 500, "herdcast failed unexpectedly. The server's log has the cause, under this request's ID."


def describe_invalid(found: Sequence[Mapping[str, Any]]) -> str:
    """Pydantic's findings as sentences. The values are left out, since they may be huge."""
    sentences = []
    for item in found[:5]:
        steps = item["loc"][1:] if item["loc"][:1] in [("body",), ("query",), ("path",), ("header",)] else item["loc"]
        place = "".join(f"[{step}]" if isinstance(step, int) else f".{step[:80]}" for step in steps).lstrip(".")
        message = item["msg"].removeprefix("Value error, ").rstrip(".")
        if item["type"] == "extra_forbidden":
            message = "unknown field; check its spelling or remove it"
        elif item["type"] == "missing":
            message = "required, but not given" if place else "The request needs a body"
        elif isinstance(item.get("input"), bytes) and item["type"] == "model_attributes_type":
            message = "Send the body as JSON, with the header Content-Type: application/json"
        elif item["type"] in ("model_type", "model_attributes_type"):
            message = "Give a JSON object, in braces"
        sentences.append(f"{place}: {message}." if place else f"{message}.")
    return " ".join(sentences) + (f" There are {len(found) - 5} more faults." if len(found) > 5 else "")


def install_problems(app: FastAPI) -> None:
    """Replace FastAPI's own two handlers. Every other error rises to the `Observer` middleware."""

    async def handle(request: Request, error: Exception) -> Response:
        return problem_response(error)

    app.add_exception_handler(HTTPException, handle)
    app.add_exception_handler(RequestValidationError, handle)
