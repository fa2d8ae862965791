"""`herdcast serve` and `herdcast worker`."""

import contextlib
import signal
import threading
import time
from typing import TYPE_CHECKING, Annotated

import typer

from app.cli.local import DataDir, load_settings, using_store

if TYPE_CHECKING:
    from app.runtime.settings import Settings


def serve(
    host: Annotated[str | None, typer.Option(help="The address to listen on.", show_default="127.0.0.1")] = None,
    port: Annotated[int | None, typer.Option(show_default="8000")] = None,
    data_dir: DataDir = None,
    worker: Annotated[bool | None, typer.Option(help="Run jobs here too.", show_default="worker")] = None,
) -> None:
    """Migrate the database, then run the API and one worker."""
    settings = load_settings(host=host, port=port, data_dir=data_dir, worker=worker)
    prepare(settings)

    from app.cli.listener import run_server

    run_server(settings)


def worker(data_dir: DataDir = None) -> None:
    """Run jobs for a server that has the same database and data directory."""
    settings = load_settings(data_dir=data_dir, worker=True)
    prepare(settings)

    from app.features.all_jobs import JOB_KINDS
    from app.runtime.jobs.background import running
    from app.runtime.jobs.queue import Queue

    stopping = threading.Event()
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, lambda *_: stopping.set())
    with using_store(settings) as store, running(Queue(store, JOB_KINDS), stopping):
        typer.echo("The herdcast worker is waiting for jobs.")
        while not stopping.is_set():
            time.sleep(0.1)  # Not `wait`: the handler would need the lock that it holds.


def prepare(settings: "Settings") -> None:
    from app.runtime.logs import configure_logging

    configure_logging(settings.log_level)
    with contextlib.suppress(ImportError, ValueError):  # Windows has no such limit, and macOS may refuse.
        import resource

        # Each connection holds a descriptor, and the usual limit is as low as 256.
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 10_240 if hard == resource.RLIM_INFINITY else min(hard, 65_536)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, wanted), hard))
    with using_store(settings) as store:
        store.open()  # Here, a fault is a sentence and not a traceback from the server's start-up.
