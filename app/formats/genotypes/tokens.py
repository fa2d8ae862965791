"""The one tokeniser of all genotype text.

A file is cut into chunks of whole lines, and each chunk into a Block. A call is not parsed where it stands: it gets
the number of its spelling in the block's small vocabulary, and only the vocabulary is interpreted, in Python.
"""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice

import numpy as np

from app.core.errors import InputError
from app.core.kernels.parallel import N_CORES
from app.formats.genotypes import scanner
from app.formats.genotypes.scanner import CALL, TEXT
from app.formats.sources import Source, skip_lines
from app.formats.text import MAX_NAME


@dataclass(frozen=True, eq=False)
class LineFormat:
    """The lines after line `skip` have one field for each role. A call ends early at `stop`, as "0/1" in "0/1:35"."""

    skip: int
    separator: str
    roles: np.ndarray
    stop: str = "\n"


@dataclass(frozen=True, eq=False)
class Block:
    """`tokens` (n_rows, n_calls) index `words`; `bounds` (n_rows, n_texts, 2) are the TEXT fields' places in `data`."""

    data: np.ndarray
    lines: np.ndarray
    tokens: np.ndarray
    words: list[str]
    bounds: np.ndarray

    def text(self, column: int, rows: np.ndarray | slice = slice(None), *, clip: int = MAX_NAME + 1) -> np.ndarray:
        """Return a TEXT column as byte strings of at most `clip` bytes."""
        bounds = np.ascontiguousarray(self.bounds[rows, column])
        width = min(clip, int((bounds[:, 1] - bounds[:, 0]).max(initial=1)))
        return scanner.gather(self.data, bounds, width).view(f"S{width}")[:, 0]

    def contains(self, column: int, letter: str) -> np.ndarray:
        """Say for each row whether a TEXT field, however long, holds the letter."""
        return scanner.contains(self.data, self.bounds[:, column], ord(letter))


def roles(*leading: int, calls: int = 0) -> np.ndarray:
    return np.r_[np.array(leading, np.uint8), np.full(calls, CALL, np.uint8)]


def blocks(source: Source, layout: LineFormat) -> Iterator[Block]:
    """Yield the file's rows in order, while other threads cut the next chunks. Empty rows are passed over."""
    chunks, line, n_empty = skip_lines(source.chunks(), layout.skip), layout.skip + 1, 0
    with ThreadPoolExecutor(min(N_CORES, 4)) as pool:
        ahead: deque[Future[tuple[Block, int, int]]] = deque()
        while True:
            ahead.extend(pool.submit(_cut, chunk, layout) for chunk in islice(chunks, min(N_CORES, 4) + 1 - len(ahead)))
            if not ahead:
                return
            block, n_lines, n_fields = ahead.popleft().result()
            if len(block.lines):
                yield replace(block, lines=block.lines + line)
            line += n_lines
            n_empty += n_lines - len(block.lines)
            if n_fields:
                raise InputError(
                    f"{source.name}, line {line}: {n_fields:,} fields where {len(layout.roles):,} are expected. The "
                    "file may be truncated, or have another separator; correct that line or send the whole file again."
                )
            if n_empty > 10**7 + line - n_empty:
                raise InputError(f"{source.name} is past the limit of 10,000,000 empty lines. Remove them.")


def _cut(chunk: bytes, layout: LineFormat) -> tuple[Block, int, int]:
    data = np.frombuffer(chunk, np.uint8)
    most = len(data) // len(layout.roles) + 1  # A field takes a byte at least; pages never written cost nothing.
    tokens = np.empty((most, np.count_nonzero(layout.roles == CALL)), np.uint8)
    bounds = np.empty((most, np.count_nonzero(layout.roles == TEXT), 2), np.int32)
    lines, places = np.empty(most, np.int64), np.zeros((scanner.MAX_WORDS, 2), np.int64)
    n_rows, n_lines, n_words, n_fields = scanner.scan(
        data, ord(layout.separator), ord(layout.stop), layout.roles, tokens, bounds, lines, places
    )
    words = [chunk[start:end][:50].decode("utf-8", "replace").strip() for start, end in places[:n_words].tolist()]
    if n_words == scanner.MAX_WORDS:
        words.append("one of too many spellings")
    return Block(data, lines[:n_rows], tokens[:n_rows], words, bounds[:n_rows]), n_lines, n_fields
