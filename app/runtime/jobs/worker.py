"""The worker: takes jobs from the queue one at a time, and watches each in the child process."""

import contextlib
import threading
import time
from collections.abc import Iterator

from app.contracts.errors import StorageError
from app.runtime.jobs.attempts import Attempt, Outcome
from app.runtime.jobs.child import OUT_OF_MEMORY, Child, Failure, Interruption, explain
from app.runtime.jobs.queue import Queue
from app.runtime.jobs.tasks import Work
from app.runtime.store.database import OUTAGES
from app.runtime.store.upkeep import SWEEP_SECONDS, repeating

WATCH_SECONDS = 0.25
RECOVER_SECONDS = 1.0
RETRY_SECONDS = 1.0
# A child is used again, since a new one costs seconds of CPU, unless a job has left it this much larger.
MAX_GROWTH_BYTES = 256 * 2**20


class Worker:
    def __init__(self, queue: Queue, stopping: threading.Event) -> None:
        self.queue = queue
        self.store = queue.store
        self._stopping = stopping
        self._busy = threading.Lock()
        self._child = self._new_child()

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        """On leaving, a running job goes back to the queue, and that does not count as an interruption."""
        try:
            with self.queue.consuming(self._run):
                try:
                    self.queue.recover()
                    with (
                        repeating(self._look_after, seconds=RECOVER_SECONDS),
                        repeating(self.queue.prune, seconds=SWEEP_SECONDS),
                    ):
                        yield
                finally:
                    self._stopping.set()
                    with self._busy:
                        pass
        finally:
            self._child.kill()

    def is_ready(self) -> bool:
        return self._child.is_ready()

    def _look_after(self) -> None:
        if not self._stopping.is_set():
            self.queue.recover()
        if self._busy.acquire(blocking=False):
            try:
                self._keep_a_child()
            finally:
                self._busy.release()

    def _new_child(self) -> Child:
        kinds = self.queue.kinds.values()
        warm_ups = {kind.warm_up for kind in kinds if kind.warm_up and self.store.settings.warm_up}
        return Child(preload=[kind.run for kind in kinds], warm_ups=list(warm_ups))

    def _keep_a_child(self) -> None:
        if not self._child.is_alive() and not self._stopping.is_set():
            self._child = self._new_child()

    def _run(self, job_id: str) -> None:
        with self._busy:
            while not self._stopping.is_set() and (attempt := Attempt.begin(self.queue, job_id)):
                if not self._try(attempt):
                    break
                self._stopping.wait(RETRY_SECONDS)
            self.queue.n_ended += 1
            if self._child.is_ready() and self._child.grown_bytes() > MAX_GROWTH_BYTES:
                self._child.kill()

    def _try(self, attempt: Attempt) -> bool:
        """Return whether to try again."""
        try:
            with self.store.files.scratch() as scratch:
                return attempt.end(self._watch(attempt, attempt.work(scratch)))
        except StorageError as error:
            return attempt.end(Failure(str(error)))
        except Exception as error:
            self._child.kill()
            outage = isinstance(error, OUTAGES)
            return attempt.end(Interruption("the database was full or not available") if outage else explain(error))

    def _watch(self, attempt: Attempt, work: Work) -> Outcome:
        self._keep_a_child()
        child = self._child
        limit = self.store.settings.max_job_memory_bytes
        while not child.is_ready(WATCH_SECONDS):
            if self._stopping.is_set() or not attempt.report(0.0, "starting"):
                return None
        child.send(work)
        progress = (0.0, "starting")
        due = 0.0
        while True:
            message = child.receive(WATCH_SECONDS)
            if isinstance(message, tuple):
                progress = message
            elif isinstance(message, Interruption) and self._stopping.is_set():
                return None  # The signal that stops us went to the child too.
            elif message is not None:
                return message
            if time.monotonic() < due:
                continue
            due = time.monotonic() + WATCH_SECONDS
            if self._stopping.is_set() or not attempt.report(*progress):
                child.kill()
                return None
            if child.grown_bytes() > limit:
                child.kill()
                excess = f"more than the limit of {limit / 1e6:,.0f} MB of memory (HERDCAST_MAX_JOB_MEMORY_BYTES)"
                return Failure(f"The job took {excess}. {OUT_OF_MEMORY}")
