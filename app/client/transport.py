"""Requests, with the key, safe retries and upload progress. Every failure is an error that holds one sentence."""

import contextlib
import os
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self

import httpx

from app.errors import ServiceError

Progress = Callable[[float, str], None]  # The share done, and the stage.

DEFAULT_URL = "http://127.0.0.1:8000"
LOOPBACK = ("127.0.0.1", "localhost", "::1")
BUSY = (429, 502, 503, 504)
MAX_PAUSE_SECONDS = 30
ADVICE = "Start it with `herdcast serve`, or give its address in HERDCAST_URL."


class ApiError(ServiceError):
    """The service refused. The message is its `detail`."""

    def __init__(self, detail: str, status: int) -> None:
        super().__init__(detail)
        self.status = status


class JobError(ServiceError):
    """A job failed or was cancelled."""


class UnreachableError(ServiceError):
    """No answer came, or the service stayed busy. The same call may succeed later."""

    exit_code = 4


class Transport:
    def __init__(self, url: str | None = None, key: str | None = None, *, retries: int = 3) -> None:
        """`url` and `key` default to HERDCAST_URL and HERDCAST_API_KEY."""
        self.url = (url or os.environ.get("HERDCAST_URL") or DEFAULT_URL).rstrip("/")
        self.retries = retries
        key = (key or os.environ.get("HERDCAST_API_KEY", "")).strip()
        if not (key.isascii() and key.isprintable()):
            raise ServiceError("The key holds characters that no key has. Copy it again.")
        self._http = httpx.Client(
            base_url=_address(self.url),
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(3600, connect=10),  # Reading a file of gigabytes takes minutes.
            trust_env=_address(self.url).host not in LOOPBACK,  # HTTP_PROXY is not meant for this machine.
        )

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._http.close()

    def call(self, method: str, path: str, **request: Any) -> Any:
        """Call any route, and return its JSON. Takes what `send` takes."""
        response = self.send(method, path, **request)
        try:
            return response.json() if response.content else None
        except ValueError:
            raise ApiError(self._not_ours(response), response.status_code) from None

    def send(
        self, method: str, path: str, *, files: Sequence[Path] = (), progress: Progress | None = None, **request: Any
    ) -> httpx.Response:
        """`request` goes to httpx. Retries share an Idempotency-Key, so nothing is done twice."""
        headers = {"Idempotency-Key": secrets.token_hex(16), **request.pop("headers", {})}
        with contextlib.ExitStack() as stack:
            parts = [("file", (path.name, stack.enter_context(path.open("rb")))) for path in files]
            built = self._http.build_request(method, path, headers=headers, files=parts or None, **request)
            if parts and progress:
                built.stream = _Counted(built, progress)
            for attempt in range(self.retries + 1):
                try:
                    response = self._http.send(built)
                except httpx.TransportError as error:
                    failure, pause = f"herdcast does not answer at {self.url} ({error}). {ADVICE}", 2.0**attempt
                    if isinstance(error, httpx.ConnectError | httpx.ConnectTimeout) and not attempt:
                        break
                else:
                    if response.is_success:
                        return response
                    if response.status_code not in BUSY:
                        raise ApiError(self._detail(response), response.status_code)
                    after = response.headers.get("retry-after", "")
                    failure, pause = self._detail(response), int(after) if after.isdecimal() else 2.0**attempt
                if attempt < self.retries:
                    time.sleep(min(pause, MAX_PAUSE_SECONDS))
        raise UnreachableError(failure)

    def _detail(self, response: httpx.Response) -> str:
        if response.headers.get("content-type") != "application/problem+json":
            return self._not_ours(response)
        detail = response.json()["detail"]
        return f"{detail} This client reads it from HERDCAST_API_KEY." if response.status_code == 401 else detail

    def _not_ours(self, response: httpx.Response) -> str:
        return f"The answer from {self.url}, status {response.status_code}, is not herdcast's. {ADVICE}"


class _Counted(httpx.SyncByteStream):
    def __init__(self, request: httpx.Request, progress: Progress) -> None:
        assert isinstance(request.stream, httpx.SyncByteStream)
        self.stream, self.size, self.progress = request.stream, int(request.headers["content-length"]), progress

    def __iter__(self) -> Iterator[bytes]:
        sent = 0
        for chunk in self.stream:
            yield chunk
            sent += len(chunk)
            self.progress(sent / self.size, "sending" if sent < self.size else "reading")


def _address(url: str) -> httpx.URL:
    with contextlib.suppress(httpx.InvalidURL):
        if (address := httpx.URL(url)).scheme in ("http", "https") and address.host:
            return address
    raise ServiceError(f"{url!r} is not an address. Write it like {DEFAULT_URL}.")
