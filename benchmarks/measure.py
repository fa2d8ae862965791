"""Time and peak memory of a process with its children."""

import contextlib
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass

import psutil


@dataclass
class Run:
    seconds: float = 0.0
    peak: int = 0  # Bytes.
    accuracy: float | None = None


@contextlib.contextmanager
def measured(pid: int) -> Iterator[Run]:
    """Memory is the sum of the resident sizes, so pages that the processes share count more than once."""
    run, done, root = Run(), threading.Event(), psutil.Process(pid)

    def watch() -> None:
        family, looks = [root], 0
        while not looks or not done.wait(0.02):
            with contextlib.suppress(psutil.Error):
                family = family if looks % 25 else [root, *root.children(recursive=True)]
                run.peak = max(run.peak, sum(process.memory_info().rss for process in family))
            looks += 1

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    start = time.perf_counter()
    yield run
    run.seconds = time.perf_counter() - start
    done.set()
    watcher.join()
