"""The process that jobs run in, so that one can be stopped or run out of memory alone. It waits with kernels loaded."""

import contextlib
import errno
import gc
import multiprocessing
import os
import signal
import threading
import traceback
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path
from typing import Any

import psutil

from app.core.errors import InputError

READY = "ready"
OUT_OF_MEMORY = "Use fewer animals or a lighter method, or give the worker more memory."


@dataclass(frozen=True)
class Failure:
    """Running the job again would end the same way."""

    message: str
    trace: str | None = None


@dataclass(frozen=True)
class Interruption:
    """The job may well succeed on another attempt."""

    reason: str


class Child:
    """A handle on the process. It sends work, and gets (progress, stage) pairs and then the outcome."""

    def __init__(
        self, *, preload: Sequence[Callable[..., object]], warm_ups: Sequence[Callable[[], None]] = ()
    ) -> None:
        """It imports what `preload` needs and calls `warm_ups` first, so that no work is charged for their memory."""
        # OpenBLAS's idle threads spin for 2ⁿ cycles, by default a tenth of a second, on cores that our own need.
        os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "18")
        context = multiprocessing.get_context("spawn")  # A fork would copy the locks of running threads.
        self._pipe, far_end = context.Pipe()
        self._process = context.Process(target=_serve, args=(far_end,), daemon=True)
        self._process.start()
        self._pipe.send((preload, warm_ups))  # As arguments, they would be imported before `_serve` could begin.
        far_end.close()
        self._idle_bytes: int | None = None
        self._lock = threading.Lock()

    def is_alive(self) -> bool:
        return self._process.is_alive()

    def is_ready(self, timeout: float = 0) -> bool:
        """Whether it has finished starting up, for better or worse."""
        with self._lock:
            if self._idle_bytes is None and self.receive(timeout) is not None:
                self._idle_bytes = self.memory_bytes()
            return self._idle_bytes is not None

    def send(self, work: Callable[[Callable[[float, str], None]], object]) -> None:
        """Have `work(progress)` called. It is pickled."""
        with contextlib.suppress(OSError):  # `receive` reports the death.
            self._pipe.send(work)

    def receive(self, timeout: float) -> Any:
        """The next message, or None if there is none in time."""
        try:
            return self._pipe.recv() if self._pipe.poll(timeout) else None
        except (EOFError, OSError):
            self.kill()
            code = self._process.exitcode or 0
            cause = f"was killed by signal {-code}" if code < 0 else f"exited with code {code}"
            return Interruption(f"its process {cause}, perhaps for lack of memory")

    def memory_bytes(self) -> int:
        """Resident memory, less mapped files where the system tells them apart."""
        try:
            memory = psutil.Process(self._process.pid).memory_info()
        except psutil.Error:
            return 0
        return memory.rss - getattr(memory, "shared", 0)

    def grown_bytes(self) -> int:
        return self.memory_bytes() - (self._idle_bytes or 0)

    def kill(self) -> None:
        self._process.kill()
        self._process.join()


def _serve(pipe: Connection) -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C reaches the whole group, and the worker decides.
    threading.Thread(target=_die_with_parent, daemon=True).start()
    with contextlib.suppress(OSError):  # Ask Linux to kill this process first when memory runs out.
        Path("/proc/self/oom_score_adj").write_text("1000")

    _, warm_ups = pipe.recv()  # Unpickling imports their modules, which takes seconds; the lines above hold by now.
    for warm_up in warm_ups:
        warm_up()
    gc.freeze()
    turn = threading.Lock()  # A task may report from several threads.

    def send(message: object) -> None:
        with turn:
            pipe.send(message)

    with contextlib.suppress(EOFError, ConnectionError):
        send(READY)
        while True:
            work = pipe.recv()
            try:
                outcome: object = work(lambda share, stage: send((float(share), stage)))
            except Exception as error:
                outcome = explain(error)
            gc.collect()
            send(outcome)


def explain(error: Exception) -> Failure | Interruption:
    match error:
        case InputError():
            return Failure(str(error))
        case MemoryError():
            return Failure(f"The job ran out of memory. {OUT_OF_MEMORY}")
        case OSError(errno=errno.ENOSPC | errno.EDQUOT):
            return Interruption("the disk was full")
        case OSError():
            return Interruption(f"a file could not be read or written ({error.strerror})")
    message = f"The job failed unexpectedly ({type(error).__name__}). The worker's log has the cause, under its ID."
    return Failure(message, "".join(traceback.format_exception(error)))


def _die_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)
