"""Requests, with the key, safe retries and upload progress. Every failure is an error that holds one sentence."""

import contextlib
import os
import secrets
import time
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, Self
from urllib.request import getproxies

import httpx
from socksio import SOCKSError

from app.contracts.errors import ServiceError
from app.contracts.hosts import is_loopback

Progress = Callable[[float, str], None]  # The share done, and the stage.

DEFAULT_URL = "http://127.0.0.1:8000"
BUSY = (429, 502, 503, 504)
MAX_PAUSE_SECONDS = 30
ADVICE = "Start it with `herdcast serve`, or give its address in HERDCAST_URL."
PROXY_ADVICE = "Check HTTP_PROXY, HTTPS_PROXY and ALL_PROXY, or name the service's host in NO_PROXY."
FROM_A_PROXY = {
    401: "A proxy in front of it wants a sign-in of its own. Have it pass the Authorization header through.",
    403: "A proxy on the way refused the request. Check that proxy's rules.",
    407: f"A proxy on the way wants a password. {PROXY_ADVICE}",
    413: "A proxy on the way refused the request as too large. Raise its limit (in nginx, client_max_body_size).",
    502: "A proxy on the way could not reach the service. Check that `herdcast serve` is running behind it.",
    504: "A proxy on the way gave up waiting. Raise its limit (in nginx, proxy_read_timeout).",
}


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
        self._http = _connect(_address(self.url), key)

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
            return self._send_with_retries(built)

    def _send_with_retries(self, request: httpx.Request) -> httpx.Response:
        for attempt in range(self.retries + 1):
            pause = 2.0**attempt
            try:
                response = self._http.send(request)
            except (httpx.ProxyError, SOCKSError) as error:  # httpx lets the second through as it is.
                raise UnreachableError(f"The proxy did not connect to {self.url} ({error}). {PROXY_ADVICE}") from None
            except httpx.TransportError as error:
                failure = self._no_answer(error)
                if attempt == 0 and isinstance(error, httpx.ConnectError | httpx.ConnectTimeout):
                    break
            else:
                if response.is_success:
                    return response
                failure = self._detail(response)
                if response.status_code not in BUSY:
                    raise ApiError(failure, response.status_code)
                if response.headers.get("retry-after", "").isdecimal():
                    pause = int(response.headers["retry-after"])
            if attempt < self.retries:
                time.sleep(min(pause, MAX_PAUSE_SECONDS))
        raise UnreachableError(failure)

    def _no_answer(self, error: httpx.TransportError) -> str:
        if "CERTIFICATE_VERIFY_FAILED" in str(error):
            return f"The certificate of {self.url} is not trusted ({error}). Give its authority in SSL_CERT_FILE."
        failure = f"herdcast does not answer at {self.url} ({error}). {ADVICE}"
        if getproxies().keys() & {"http", "https", "all"} and not is_loopback(_address(self.url).host):
            return f"{failure} A proxy is set, and may be at fault. {PROXY_ADVICE}"
        return failure

    def _detail(self, response: httpx.Response) -> str:
        if response.headers.get("content-type") != "application/problem+json":
            return self._not_ours(response)
        detail = response.json()["detail"]
        return f"{detail} This client reads it from HERDCAST_API_KEY." if response.status_code == 401 else detail

    def _not_ours(self, response: httpx.Response) -> str:
        advice = FROM_A_PROXY.get(response.status_code, ADVICE)
        if response.has_redirect_location:
            advice = f"It points to {response.headers['location']}. Give the service's own address in HERDCAST_URL."
        return f"The answer from {self.url}, status {response.status_code}, is not herdcast's. {advice}"


class _Counted(httpx.SyncByteStream):
    def __init__(self, request: httpx.Request, progress: Progress) -> None:
        assert isinstance(request.stream, httpx.SyncByteStream)
        self.stream = request.stream
        self.size = int(request.headers["content-length"])
        self.progress = progress

    def __iter__(self) -> Iterator[bytes]:
        sent = 0
        for chunk in self.stream:
            yield chunk
            sent += len(chunk)
            self.progress(sent / self.size, "sending" if sent < self.size else "reading")


def _connect(address: httpx.URL, key: str) -> httpx.Client:
    try:
        return httpx.Client(
            base_url=address,
            headers={"Authorization": f"Bearer {key}"} if key else {},
            timeout=httpx.Timeout(3600, connect=10),  # Reading a file of gigabytes takes minutes.
            # Given a transport, httpx uses no proxy, which is not meant for this machine, but still SSL_CERT_FILE.
            transport=httpx.HTTPTransport() if is_loopback(address.host) else None,
        )
    except (ValueError, httpx.InvalidURL):  # Its message may hold the proxy's password.
        raise ServiceError(
            "A proxy's address cannot be used: it must be like http://HOST:PORT, with https, socks5 or socks5h in "
            "place of http if need be. Correct or unset HTTP_PROXY, HTTPS_PROXY, ALL_PROXY and NO_PROXY."
        ) from None
    except OSError as error:
        raise ServiceError(f"The certificates in SSL_CERT_FILE or SSL_CERT_DIR cannot be read: {error}") from None


def _address(url: str) -> httpx.URL:
    with contextlib.suppress(httpx.InvalidURL):
        if (address := httpx.URL(url)).scheme in ("http", "https") and address.host:
            return address
    raise ServiceError(f"{url!r} is not an address. Write it like {DEFAULT_URL}.")
