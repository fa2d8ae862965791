"""Middleware that gives each request an ID, turns errors into answers, then logs and counts it."""

import logging
import re
import secrets
import time
from http import HTTPMethod

from fastapi import Request
from prometheus_client import CollectorRegistry, Counter, Histogram
from starlette.datastructures import MutableHeaders
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from app.runtime import logs
from app.runtime.http.problems import problem_response

log = logging.getLogger(__name__)

REQUEST_ID = re.compile(r"[\w.-]{1,64}", re.ASCII)
BUCKETS = (0.005, 0.025, 0.1, 0.25, 1, 2.5, 10, 60, 600)


class Observer:
    def __init__(self, app: ASGIApp, *, registry: CollectorRegistry) -> None:
        self.app = app
        labels = ["method", "route"]
        self.count = Counter("herdcast_requests", "Requests answered.", [*labels, "status"], registry=registry)
        self.seconds = Histogram(
            "herdcast_request_seconds", "Time to answer.", labels, registry=registry, buckets=BUCKETS
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = Request(scope)
        given = request.headers.get("x-request-id", "")
        request_id = given if REQUEST_ID.fullmatch(given) else secrets.token_hex(8)
        logs.request_id.set(request_id)
        start = time.perf_counter()
        status = 0

        async def send_marked(message: Message) -> None:
            nonlocal status
            if message["type"] == "http.response.start":
                status = message["status"]
                headers = MutableHeaders(scope=message)
                headers["X-Request-ID"] = request_id
                headers["X-Content-Type-Options"] = "nosniff"
                headers.setdefault("Cache-Control", "no-store")
            await send(message)

        try:
            await self.app(scope, receive, send_marked)
        except Exception as error:
            if status:
                raise
            await problem_response(error)(scope, receive, send_marked)
        finally:
            self._record(request, status, time.perf_counter() - start)

    def _record(self, request: Request, status: int, seconds: float) -> None:
        """Labels come from a fixed set, so that callers cannot grow the metrics."""
        route = getattr(request.scope.get("route"), "path", "other")
        method = request.method if request.method in HTTPMethod.__members__ else "other"
        self.count.labels(method, route, status).inc()
        self.seconds.labels(method, route).observe(seconds)
        caller = getattr(request.state, "caller", None)
        fields = {
            "method": method,
            "path": request.scope["path"][:200],
            "status": status,
            "ms": round(1000 * seconds, 1),
            "client": request.client and request.client.host,
            "key_id": caller and caller.key_id,
        }
        probe = status == 200 and route in ("/health", "/ready", "/metrics")
        log.log(logging.DEBUG if probe else logging.INFO, "Request", extra={"fields": fields})
