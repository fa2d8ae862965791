"""The one tokeniser of all genotype text.

A file is cut into chunks of whole lines, and each chunk into a Block. A call is not parsed where it stands: it gets
the number of its spelling in the block's small vocabulary, and only the vocabulary is interpreted, in Python.
"""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from itertools import islice
from typing import NamedTuple

import numpy as np

from app.core.errors import InputError
from app.core.kernels.parallel import N_CORES
from app.formats.genotypes import scanner
from app.formats.genotypes.scanner import CALL, TEXT
from app.formats.genotypes.spelling import TOO_MANY
from app.formats.sources import Source, skip_lines
from app.formats.text import MAX_NAME

MAX_EMPTY_LINES = 10**7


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

    def texts(self) -> list[np.ndarray]:
        return [self.text(column) for column in range(self.bounds.shape[1])]

    def without(self, rows: list[int]) -> "Block":
        kept = np.delete(np.arange(len(self.lines)), rows)
        return replace(self, lines=self.lines[kept], tokens=self.tokens[kept], bounds=self.bounds[kept])

    def contains(self, column: int, letter: str) -> np.ndarray:
        """Say for each row whether a TEXT field, however long, holds the letter."""
        return scanner.contains(self.data, self.bounds[:, column], ord(letter))


def roles(*leading: int, calls: int = 0) -> np.ndarray:
    return np.r_[np.array(leading, np.uint8), np.full(calls, CALL, np.uint8)]


class _Scanned(NamedTuple):
    """`wrong_width` is the number of fields of the line at which the scan stopped, or 0 if it read the whole chunk."""

    block: Block
    n_lines: int
    wrong_width: int


def blocks(source: Source, line_format: LineFormat) -> Iterator[Block]:
    """Yield the file's rows in order, while other threads cut the next chunks. Empty rows are passed over."""
    chunks = skip_lines(source.chunks(), line_format.skip)
    n_threads = min(N_CORES, 4)
    line = line_format.skip + 1
    n_rows = 0
    with ThreadPoolExecutor(n_threads) as pool:
        ahead: deque[Future[_Scanned]] = deque()
        while True:
            for chunk in islice(chunks, n_threads + 1 - len(ahead)):
                ahead.append(pool.submit(_scan, chunk, line_format))
            if not ahead:
                return
            block, n_lines, wrong_width = ahead.popleft().result()
            if len(block.lines):
                yield replace(block, lines=block.lines + line)
            line += n_lines
            n_rows += len(block.lines)
            if wrong_width:
                expected = len(line_format.roles)
                rest = b"".join(skip_lines(iter([block.data.tobytes()]), n_lines + 1))
                is_last = not ahead and not rest.strip()
                cause = _cause(is_cut_short=is_last and wrong_width < expected, is_first=not n_rows)
                raise InputError(
                    f"{source.name}, line {line}: {wrong_width:,} fields where {expected:,} are expected. {cause}"
                )
            if line - n_rows > MAX_EMPTY_LINES + n_rows:
                raise InputError(f"{source.name} is past the limit of {MAX_EMPTY_LINES:,} empty lines. Remove them.")


def _cause(*, is_cut_short: bool, is_first: bool) -> str:
    if is_cut_short:
        return "It is the last line, so the file may be truncated. Send the whole file again."
    if is_first:
        return "It is the first row, so the layout may be one that is not read. Check the header, and `format`."
    return "Correct that line: a field may be lost, or hold the separator."


def _scan(chunk: bytes, line_format: LineFormat) -> _Scanned:
    data = np.frombuffer(chunk, np.uint8)
    roles = line_format.roles
    most = len(data) // len(roles) + 1  # A field takes a byte at least; pages never written cost nothing.
    tokens = np.empty((most, np.count_nonzero(roles == CALL)), np.uint8)
    bounds = np.empty((most, np.count_nonzero(roles == TEXT), 2), np.int32)
    lines = np.empty(most, np.int64)
    places = np.zeros((scanner.MAX_WORDS, 2), np.int64)
    n_rows, n_lines, n_words, wrong_width = scanner.scan(
        data, ord(line_format.separator), ord(line_format.stop), roles, tokens, bounds, lines, places
    )
    words = [chunk[start:end][:50].decode("utf-8", "replace").strip() for start, end in places[:n_words].tolist()]
    if n_words == scanner.MAX_WORDS:
        words.append(TOO_MANY)
    return _Scanned(Block(data, lines[:n_rows], tokens[:n_rows], words, bounds[:n_rows]), n_lines, wrong_width)
