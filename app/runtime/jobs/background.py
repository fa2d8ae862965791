"""What runs beside the requests in a server, and is all of a worker process."""

import contextlib
import threading
from collections.abc import Iterator

from app.runtime.jobs.queue import Queue
from app.runtime.jobs.worker import Worker
from app.runtime.store.upkeep import Upkeep


@contextlib.contextmanager
def running(queue: Queue, stopping: threading.Event) -> Iterator[Worker | None]:
    """Migrate, then keep up the heartbeat and the sweep, and the worker if the settings ask for one."""
    store = queue.store
    with contextlib.ExitStack() as stack:
        stack.callback(store.close)
        store.open()
        queue.migrate()
        stack.enter_context(Upkeep(store).running())
        worker = None
        if store.settings.worker:
            worker = Worker(queue, stopping)
            stack.enter_context(worker.running())
        yield worker
