"""Running the application on uvicorn."""

import gc
import os
import socket
import threading
from collections.abc import Callable
from types import FrameType

import uvicorn
from fastapi import FastAPI

from app.contracts.errors import ServiceError
from app.contracts.hosts import is_loopback
from app.contracts.roles import Role
from app.core.kernels.parallel import one_blas_thread
from app.features.keys.service import create_key, list_keys
from app.main import create_app
from app.runtime.settings import Settings
from app.runtime.store.store import Store

GRACE_SECONDS = 20  # For requests that are under way when a signal comes.
EXIT_SECONDS = 5  # For the interpreter to end by itself, once everything is closed.


class Server(uvicorn.Server):
    def __init__(self, app: FastAPI, then: Callable[[], None] = lambda: None) -> None:
        self.app = app
        self.then = then
        settings = app.state.store.settings
        config = uvicorn.Config(
            app,
            host=settings.host,
            port=settings.port,
            log_config=None,
            access_log=False,
            server_header=False,
            ws="none",
            timeout_keep_alive=75,
            timeout_graceful_shutdown=GRACE_SECONDS,
        )
        super().__init__(config)

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        gc.freeze()  # Full collections need not walk the libraries' objects again and again.
        host = self.config.host
        shown = {"0.0.0.0": "127.0.0.1", "::": "[::1]"}.get(host, f"[{host}]" if ":" in host else host)
        print(f"herdcast is serving. Try it at http://{shown}:{self.config.port}/docs", flush=True)
        self.then()

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        """uvicorn would raise the signal again at the end, and so report an orderly stop as a death."""
        self.force_exit = self.should_exit
        self.should_exit = True

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        self.app.state.stopping.set()  # Ends the waits for jobs, which uvicorn would otherwise sit out.
        await super().shutdown(sockets)
        # Python would wait for the threads of requests that were cut off, and a thread cannot be stopped.
        timer = threading.Timer(EXIT_SECONDS, os._exit, [0])
        timer.daemon = True
        timer.start()


def run_server(settings: Settings, then: Callable[[], None] = lambda: None) -> None:
    """Serve until a signal comes. `then` is called once the port is ours, and must not block."""
    _check_address(settings)
    app = create_app(settings)
    one_blas_thread()  # For good: BLAS threads wait for one another, which stalls scoring while a job has the cores.
    if not is_loopback(settings.host):
        _ensure_a_key(app.state.store)
    Server(app, then).run()


def _check_address(settings: Settings) -> None:
    """uvicorn binds only after start-up, by when a worker may have taken a job."""
    family = socket.AF_INET6 if ":" in settings.host else socket.AF_INET
    try:
        socket.create_server((settings.host, settings.port), family=family).close()
    except OSError as error:
        cause = str(error.strerror).partition(" (")[0]
        raise ServiceError(
            f"Cannot listen on {settings.host}, port {settings.port}: {cause}. Try another --port or --host."
        ) from None


def _ensure_a_key(store: Store) -> None:
    store.open()
    if not store.settings.api_key and all(key.revoked_at for key in list_keys(store)):
        _, secret = create_key(store, name="first key", role=Role.ADMIN)
        print(f"Listening beyond this machine needs a key. This admin key is shown only now:\n{secret}", flush=True)
