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
from app.core.parallel import N_CORES, kernel
from app.formats.sources import Source, skip_lines
from app.formats.text import MAX_NAME

CALL, TEXT, SKIP = 0, 1, 2

_LF, _CR, _SPACE, _TAB, _QUOTE, _HASH = b'\n\r \t"#'
_MAX_WORDS = 255
_MIX = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True, eq=False)
class Layout:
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
        return _gather(self.data, bounds, width).view(f"S{width}")[:, 0]

    def contains(self, column: int, letter: str) -> np.ndarray:
        """Say for each row whether a TEXT field, however long, holds the letter."""
        return _contains(self.data, self.bounds[:, column], ord(letter))


def roles(*leading: int, calls: int = 0) -> np.ndarray:
    return np.r_[np.array(leading, np.uint8), np.full(calls, CALL, np.uint8)]


def blocks(source: Source, layout: Layout) -> Iterator[Block]:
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
                    "file may be truncated or the row damaged; correct that line or send the whole file again."
                )
            if n_empty > 10**7 + line - n_empty:
                raise InputError(f"{source.name} is past the limit of 10,000,000 empty lines. Remove them.")


def _cut(chunk: bytes, layout: Layout) -> tuple[Block, int, int]:
    data = np.frombuffer(chunk, np.uint8)
    most = len(data) // len(layout.roles) + 1  # A field takes a byte at least; pages never written cost nothing.
    tokens = np.empty((most, np.count_nonzero(layout.roles == CALL)), np.uint8)
    bounds = np.empty((most, np.count_nonzero(layout.roles == TEXT), 2), np.int32)
    lines, places = np.empty(most, np.int64), np.zeros((_MAX_WORDS, 2), np.int64)
    n_rows, n_lines, n_words, n_fields = _scan(
        data, ord(layout.separator), ord(layout.stop), layout.roles, tokens, bounds, lines, places
    )
    words = [chunk[start:end][:50].decode("utf-8", "replace").strip() for start, end in places[:n_words].tolist()]
    if n_words == _MAX_WORDS:
        words.append("one of too many spellings")
    return Block(data, lines[:n_rows], tokens[:n_rows], words, bounds[:n_rows]), n_lines, n_fields


@kernel
def _scan(
    data: np.ndarray,
    separator: int,
    stop: int,
    roles: np.ndarray,
    tokens: np.ndarray,
    bounds: np.ndarray,
    lines: np.ndarray,
    places: np.ndarray,
) -> tuple[int, int, int, np.int64]:
    """Return the counts of rows, lines and words, and the fields of a row of the wrong width, where it stops.

    `data` ends with a line end, which stops every inner loop. Places are unsigned, which spares numba the test for a
    negative index.
    """
    runs = separator == _SPACE
    ends = np.zeros(256, np.uint8)  # 1 ends a call, 2 a field, 3 a line.
    ends[stop], ends[separator], ends[_TAB if runs else separator], ends[_LF], ends[_CR] = 1, 2, 2, 3, 3
    keys, numbers = np.zeros(4096, np.uint64), np.zeros(4096, np.uint8)
    short = np.zeros(4096, np.uint64)  # See `_short_calls`.
    one, last_calls = np.uint64(1), len(roles)
    while last_calls and roles[last_calls - 1] == CALL:
        last_calls -= 1
    p, row, line, n_words = np.uint64(0), 0, 0, 0
    while p < len(data):
        line_start, field, call, text, filled = p, np.uint64(0), np.uint64(0), 0, np.int64(0)
        row_tokens = tokens[row]
        while True:
            if data[p] <= _QUOTE:  # Spaces and quotes are rare.
                while data[p] == _SPACE or (runs and data[p] == _TAB):
                    p += one
                if runs and ends[data[p]] == 3:
                    break
            role = roles[field] if field < len(roles) else SKIP
            start, key = p, one
            if data[p] == _QUOTE:
                start = p = p + one
                while ends[data[p]] != 3 and (data[p] != _QUOTE or data[p + one] == _QUOTE):
                    p += one + np.uint64(data[p] == _QUOTE)
                end = start
                while end < p and (role != CALL or data[end] != stop):
                    key = key * np.uint64(257) + data[end]
                    end += one
            else:
                if role == CALL:
                    while ends[data[p]] == 0:
                        key = key * np.uint64(257) + data[p]
                        p += one
                else:
                    while ends[data[p]] < 2:
                        p += one
                end = p
            while ends[data[p]] < 2:
                p += one
            field += one
            if end > start:
                filled = np.int64(field)
            if role == CALL:
                slot = key * _MIX >> np.uint64(52)
                while keys[slot] != key and keys[slot] != 0:
                    slot = (slot + one) & np.uint64(4095)
                number = numbers[slot]
                if keys[slot] == 0:
                    number = np.uint8(n_words)
                    if n_words < _MAX_WORDS:
                        keys[slot], numbers[slot] = key, number
                        places[n_words, 0], places[n_words, 1] = start, end
                        n_words += 1
                row_tokens[call] = number
                call += one
                if last_calls < field < len(roles) and start < end == p < start + 4 and data[p] == separator:
                    width = p + one - start
                    if start + np.uint64(4) < len(data):
                        spelling = _four_bytes(data, start, width)
                        short[spelling * _MIX >> np.uint64(52)] = spelling << np.uint64(8) | np.uint64(number)
                    n_read = _short_calls(data[p + one :], width, short, row_tokens[call:-1])
                    p, field, call = p + n_read * width, field + n_read, call + n_read
                    filled = np.int64(field)
            elif role == TEXT:
                while end > start and data[end - one] == _SPACE:
                    end -= one
                bounds[row, text, 0], bounds[row, text, 1] = start, end
                text += 1
            if ends[data[p]] == 3:
                break
            p += one
        if filled and field >= len(roles) and filled <= len(roles):
            lines[row] = line
            row += 1
        elif filled and data[line_start] != _HASH:
            return row, line, n_words, np.int64(field)
        after = p
        while data[after] == _CR and after + one < len(data) and after < p + one + one:
            after += one
        p = after + one if data[after] == _LF else p + one
        line += 1
    return row, line, n_words, np.int64(0)


@kernel
def _short_calls(data: np.ndarray, width: np.uint64, short: np.ndarray, tokens: np.ndarray) -> np.uint64:
    """Read on while calls are `width` bytes with their separator, and known; return how many. Most calls go this way.

    `short` is a hash table of spelling << 8 | number. With the width fixed, no step has to wait for the one before.
    """
    count = np.uint64(max(0, min(len(tokens), (len(data) - 4) // np.int64(width))))
    for k in range(count):
        spelling = _four_bytes(data, np.uint64(k) * width, width)
        entry = short[spelling * _MIX >> np.uint64(52)]
        if entry >> np.uint64(8) != spelling or entry == 0:
            return np.uint64(k)
        tokens[np.uint64(k)] = np.uint8(entry)
    return count


@kernel
def _four_bytes(data: np.ndarray, p: np.uint64, width: np.uint64) -> np.uint64:
    """Return the `width` bytes at p as a number. LLVM makes one load of the four."""
    word = np.uint64(0)
    for k in range(4):
        word |= np.uint64(data[p + np.uint64(k)]) << np.uint64(8 * k)
    return word & ~(~np.uint64(0) << np.uint64(8) * width)


@kernel
def _contains(data: np.ndarray, bounds: np.ndarray, byte: int) -> np.ndarray:
    return np.array([byte in data[bounds[row, 0] : bounds[row, 1]] for row in range(len(bounds))])


@kernel
def _gather(data: np.ndarray, bounds: np.ndarray, width: int) -> np.ndarray:
    texts = np.zeros((len(bounds), width), np.uint8)
    for row in range(len(bounds)):
        p, end, k = np.uint64(bounds[row, 0]), np.uint64(bounds[row, 1]), 0
        quoted = p > 0 and data[p - np.uint64(1)] == _QUOTE
        while p < end and k < width:
            texts[row, k] = data[p]
            k += k > 0 or data[p] != _SPACE
            p += np.uint64(1 + (quoted and data[p] == _QUOTE))  # Within quotes, a quote is written twice.
    return texts
