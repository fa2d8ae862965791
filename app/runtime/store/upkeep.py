"""What each server and worker does in the background: show that it lives, and clear up after those that died."""

import contextlib
import logging
import os
import platform
import shutil
import threading
import time
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path

import psutil
from sqlalchemy import delete, select

from app.runtime.store import scratch
from app.runtime.store.database import OUTAGES, log_failure
from app.runtime.store.store import Store
from app.runtime.store.tables import Process, Reply, now

log = logging.getLogger(__name__)

SWEEP_SECONDS = 600
REPLIES_KEPT = timedelta(days=7)
MAX_NAMED = 100
UNKNOWN_FILES = (
    "The data directory holds files that the database does not know, so the database may be an older copy. They are "
    "kept, but not served. To use them, stop the service and put the newer database back; otherwise move them away."
)


@contextlib.contextmanager
def repeating(action: Callable[[], None], *, seconds: float) -> Iterator[None]:
    """Run `action` in a thread, again and again, until the block ends. A failure is logged and does not stop it."""
    done = threading.Event()

    def loop() -> None:
        while not done.wait(seconds):
            try:
                action()
            except Exception as error:
                log_failure(log, "Upkeep failed, and will be tried again", error)

    thread = threading.Thread(target=loop, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()


class Upkeep:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.machine = _machine()
        self._beats = 0
        self._last_beat = 0.0
        self._next_sweep = 0.0
        self._heard: dict[str, tuple[int, float]] = {}  # Each process's count of beats, and when it last changed.

    @contextlib.contextmanager
    def running(self) -> Iterator[None]:
        self.tick()
        try:
            with repeating(self.tick, seconds=self.store.settings.worker_timeout_seconds / 10):
                yield
        finally:
            shutil.rmtree(self.store.files.own_scratch, ignore_errors=True)
            with contextlib.suppress(*OUTAGES), self.store.write() as db:  # Else our silence will tell.
                db.execute(delete(Process).where(Process.id == self.store.process_id))

    def tick(self) -> None:
        self.store.files.tend_reserve()
        if self._beat() or time.monotonic() > self._next_sweep:
            sweep(self.store)
            self._next_sweep = time.monotonic() + SWEEP_SECONDS

    def _beat(self) -> bool:
        """Count one beat, and strike off the dead. Return whether there were any."""
        store = self.store
        self._beats += 1
        with store.write() as db:
            if time.monotonic() - self._last_beat > store.settings.worker_timeout_seconds / 2:
                self._heard.clear()  # The database was away, or we were: the others' silence proves nothing.
            others = db.scalars(select(Process).where(Process.id != store.process_id)).all()
            dead = [other for other in others if self._is_dead(other)]
            for other in dead:
                log.warning("A process has died", extra={"fields": {"process": other.id, "machine": other.machine}})
                db.delete(other)
                self._heard.pop(other.id, None)
            place = {"machine": self.machine, "pid": os.getpid()}
            db.merge(Process(id=store.process_id, is_worker=store.settings.worker, beats=self._beats, **place))
        self._last_beat = time.monotonic()
        return bool(dead)

    def _is_dead(self, other: Process) -> bool:
        """Silence is timed on our own clock, so machines need not agree on the time."""
        if other.machine == self.machine and _has_exited(other.pid):
            return True
        if other.id not in self._heard or self._heard[other.id][0] != other.beats:
            self._heard[other.id] = (other.beats, time.monotonic())
        return time.monotonic() - self._heard[other.id][1] > self.store.settings.worker_timeout_seconds


def sweep(store: Store) -> None:
    """Remove our own unfinished files, the scratch space of dead processes, and old idempotent replies."""
    files = store.files
    with store.write() as db:
        wanted = {
            files.path(table(id=id))
            for table in files.tables
            for id in db.scalars(select(table.id).where(table.sha256.is_not(None)))
        }
        files.settle(wanted)
        unknown = sorted(set(files.stored()) - wanted)
        alive = set(db.scalars(select(Process.id)))
        abandoned = scratch.abandoned(files.scratch_root, alive)
        db.execute(delete(Reply).where(Reply.created_at < now() - REPLIES_KEPT))
    for directory in abandoned:
        shutil.rmtree(directory, ignore_errors=True)
    files.forget_removed()
    store.remove_orphans()
    if unknown:
        names = [path.relative_to(files.root).as_posix() for path in unknown[:MAX_NAMED]]
        log.warning(UNKNOWN_FILES, extra={"fields": {"count": len(unknown), "files": names}})


def _has_exited(pid: int) -> bool:
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.Error as error:
        return isinstance(error, psutil.NoSuchProcess)


def _machine() -> str:
    """A name shared only by processes that can see each other's IDs. Containers may share a host name."""
    namespace = Path("/proc/self/ns/pid")
    return f"{platform.node()} {psutil.boot_time():.0f} {namespace.readlink() if namespace.is_symlink() else ''}"
