"""The compiled loops over a chunk's bytes, behind `tokens`."""

import numpy as np

from app.core.kernels.parallel import kernel

CALL, TEXT, SKIP = 0, 1, 2

_LF, _CR, _SPACE, _TAB, _QUOTE, _HASH = b'\n\r \t"#'
MAX_WORDS = 255
MIX = np.uint64(0x9E3779B97F4A7C15)  # 2⁶⁴ over the golden ratio, for hashing.


@kernel
def scan(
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
                slot = key * MIX >> np.uint64(52)
                while keys[slot] != key and keys[slot] != 0:
                    slot = (slot + one) & np.uint64(4095)
                number = numbers[slot]
                if keys[slot] == 0:
                    number = np.uint8(n_words)
                    if n_words < MAX_WORDS:
                        keys[slot], numbers[slot] = key, number
                        places[n_words, 0], places[n_words, 1] = start, end
                        n_words += 1
                row_tokens[call] = number
                call += one
                if last_calls < field < len(roles) and start < end == p < start + 4 and data[p] == separator:
                    width = p + one - start
                    if start + np.uint64(4) < len(data):
                        spelling = _four_bytes(data, start, width)
                        short[spelling * MIX >> np.uint64(52)] = spelling << np.uint64(8) | np.uint64(number)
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
    count = np.uint64(max(0, min(len(tokens), (len(data) - 4) // int(np.int64(width)))))
    for k in range(count):
        spelling = _four_bytes(data, np.uint64(k) * width, width)
        entry = short[spelling * MIX >> np.uint64(52)]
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
def contains(data: np.ndarray, bounds: np.ndarray, byte: int) -> np.ndarray:
    return np.array([byte in data[bounds[row, 0] : bounds[row, 1]] for row in range(len(bounds))])


@kernel
def gather(data: np.ndarray, bounds: np.ndarray, width: int) -> np.ndarray:
    texts = np.zeros((len(bounds), width), np.uint8)
    for row in range(len(bounds)):
        p, end, k = np.uint64(bounds[row, 0]), np.uint64(bounds[row, 1]), 0
        quoted = p > 0 and data[p - np.uint64(1)] == _QUOTE
        while p < end and k < width:
            texts[row, k] = data[p]
            k += k > 0 or data[p] != _SPACE
            p += np.uint64(1 + (quoted and data[p] == _QUOTE))  # Within quotes, a quote is written twice.
    return texts
