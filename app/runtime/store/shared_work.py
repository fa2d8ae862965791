"""Long work that several requests may need at once. It is done once, and goes on if they give up waiting."""

import contextlib
import threading
from collections.abc import Callable
from concurrent.futures import Future, wait
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar

T = TypeVar("T")

# Entered while a request waits. It gives a function that raises if the request should wait no longer.
Waiting = Callable[[], contextlib.AbstractContextManager[Callable[[], None]]]
WAITING: ContextVar[Waiting] = ContextVar("waiting", default=lambda: contextlib.nullcontext(lambda: None))
CHECK_SECONDS = 0.2


@dataclass
class Piece:
    subject: str  # The ID of what first needed it.
    progress: float = 0.0
    outcome: Future[Any] = field(default_factory=Future)


class SharedWork:
    """One piece runs at a time, since each fills every core."""

    def __init__(self) -> None:
        self._pieces: dict[str, Piece] = {}
        self._listing = threading.Lock()
        self._running = threading.Lock()

    def unfinished(self) -> list[Piece]:
        """The oldest first."""
        with self._listing:
            return list(self._pieces.values())

    def result(self, key: str, subject: str, work: Callable[[Callable[[float], None]], T]) -> T:
        """Return `work(progress)`, or what the work already under way for this key returns."""
        with WAITING.get()() as check:
            with self._listing:
                piece = self._pieces.get(key)
                if piece is None:
                    piece = self._pieces[key] = Piece(subject)
                    threading.Thread(target=self._do, args=(key, piece, work), daemon=True).start()
            while wait([piece.outcome], CHECK_SECONDS).not_done:
                check()
        return piece.outcome.result()

    def _do(self, key: str, piece: Piece, work: Callable[[Callable[[float], None]], Any]) -> None:
        def report(share: float) -> None:
            piece.progress = share

        try:
            with self._running:
                result = work(report)
        except Exception as error:
            self._forget(key)
            piece.outcome.set_exception(error)
        else:
            self._forget(key)
            piece.outcome.set_result(result)

    def _forget(self, key: str) -> None:
        with self._listing:
            del self._pieces[key]
