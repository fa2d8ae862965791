"""Progress to show while a request waits for the service to phase a model's reference."""

import contextlib
import threading
from collections.abc import Iterator

from app.client.transport import Progress, Transport
from app.contracts.errors import ServiceError

POLL_SECONDS = 1


@contextlib.contextmanager
def watching_phasing(service: Transport, progress: Progress) -> Iterator[None]:
    """Ask from another thread for as long as the block runs. A quick request ends before the first question."""
    done = threading.Event()

    def watch() -> None:
        was_phasing = False
        with contextlib.suppress(ServiceError, RuntimeError):  # The request itself reports any failure.
            while not done.wait(POLL_SECONDS):
                items = service.call("GET", "/v1/phasings")["items"]
                if done.is_set():
                    return
                if items:
                    progress(items[0]["progress"], f"phasing the reference of {items[0]['model']}, this once")
                elif was_phasing:
                    progress(1.0, "imputing")
                was_phasing = bool(items)

    threading.Thread(target=watch, daemon=True).start()
    try:
        yield
    finally:
        done.set()
