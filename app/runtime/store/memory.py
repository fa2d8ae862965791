"""What features have worked out from stored data, kept in this process. A feature checks that it still holds."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any
from weakref import WeakValueDictionary

import cachetools

MAX_KEPT = 8


class Memory:
    """Each value belongs to a table and an ID. Safe to share between threads."""

    def __init__(self) -> None:
        self._values: cachetools.LRUCache[tuple[type, str], Any] = cachetools.LRUCache(MAX_KEPT)
        self._turns: WeakValueDictionary[tuple[type, str], threading.Semaphore] = WeakValueDictionary()
        self._lock = threading.Lock()

    def get(self, table: type, id: str) -> Any:
        with self._lock:
            return self._values.get((table, id))

    def put(self, table: type, id: str, value: object) -> None:
        with self._lock:
            self._values[table, id] = value

    @contextmanager
    def turn(self, table: type, id: str) -> Iterator[None]:
        """Keep this process's threads from working out the same value side by side."""
        with self._lock:
            turn = self._turns.setdefault((table, id), threading.Semaphore())
        with turn:
            yield
