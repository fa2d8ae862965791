"""Calls at two bits each.

A call is 0, 1 or 2 copies of the counted allele, or MISSING. Packed calls are uint64 of shape (n_rows, 2, n_words):
bit k of a row's first plane says "homozygous", and of its second "2 or missing". Rows are padded with zero bits to
whole vectors of 512. Rows are animals unless said otherwise; `transpose` makes them markers.
"""

import numpy as np

from app.core.kernels.parallel import N_CORES, aligned_zeros, in_parallel, inlined, kernel, spans
from app.core.kernels.simd import load, splat, store

MISSING = 3
BYTES = np.uint64(0x0101010101010101)  # The lowest bit of each byte.
TAKEN_COLUMNS = 2**16  # At a time, which bounds the memory that transposing takes.
RUNS_A_TRANSPOSED_WORD = 1000  # Runs of columns that are copied in the time that 512 rows of one word are transposed.


def n_words(n_columns: int) -> int:
    return -(-n_columns // 512) * 8


def empty(n_rows: int, n_columns: int) -> np.ndarray:
    return aligned_zeros((n_rows, 2, n_words(n_columns)), np.uint64)


def pack(codes: np.ndarray) -> np.ndarray:
    """Pack integer calls of shape (n_rows, n_columns)."""
    codes = np.asarray(codes, np.uint8)
    calls = empty(*codes.shape)
    planes = calls.view(np.uint8)[:, :, : -(-codes.shape[1] // 8)]
    planes[:, 0] = np.packbits(~codes & 1, axis=1, bitorder="little")
    planes[:, 1] = np.packbits(codes & 2, axis=1, bitorder="little")
    return calls


def mask(marked: np.ndarray) -> np.ndarray:
    """Return one plane of words with the bits of the marked columns set."""
    return pack(2 * marked[None])[0, 1]


def unpack(calls: np.ndarray, n_columns: int) -> np.ndarray:
    """Return uint8 calls of shape (n_rows, n_columns)."""
    bits = np.unpackbits(calls.view(np.uint8), axis=2, count=n_columns, bitorder="little")
    return (bits[:, 0] ^ 1) + bits[:, 1] + bits[:, 1]


def transpose(calls: np.ndarray, n_columns: int) -> np.ndarray:
    """Swap rows and columns: animals by markers becomes markers by animals, and back."""
    result = empty(n_columns, len(calls))
    shares = spans(n_columns, 512 * max(1, 2**15 // max(1, len(calls))))
    in_parallel(lambda columns: transpose_into(calls, columns.start, result[columns], 0), shares)
    return result


def take(calls: np.ndarray, rows: np.ndarray, columns: np.ndarray) -> np.ndarray:
    """Return the packed `unpacked[rows][:, columns]`; a column of −1 is all missing."""
    result = empty(len(rows), len(columns))
    rows, columns = np.ascontiguousarray(rows, np.int64), np.asarray(columns, np.int64)
    for part in spans(len(columns), TAKEN_COLUMNS):
        _take_columns(calls, rows, columns[part], result, part.start)
    return result


def _take_columns(calls: np.ndarray, rows: np.ndarray, columns: np.ndarray, result: np.ndarray, first: int) -> None:
    """Fill `result` from its column `first`: by copying runs of columns or, if they are scattered, by transposing."""
    runs = _runs(columns, first)
    present = columns[columns >= 0]
    words = slice(8 * (present.min() // 512), n_words(present.max() + 1)) if len(present) else slice(0, 0)
    transposing = RUNS_A_TRANSPOSED_WORD * (words.stop - words.start + n_words(len(columns)))

    def fill(span: slice) -> None:
        if (span.stop - span.start) * len(runs) <= transposing:
            _take(calls, rows[span], runs, result[span])
            return
        source = calls[rows[span], :, words]
        by_column = empty(64 * source.shape[2] + 1, len(source))
        transpose_into(np.ascontiguousarray(source), 0, by_column[:-1], 0)
        by_column[-1, 1] = ~np.uint64(0)  # The missing calls of column −1.
        taken = by_column.take(np.where(columns < 0, -1, columns - 64 * words.start), axis=0)
        transpose_into(taken, 0, result[span], first)

    in_parallel(fill, spans(len(rows), 512))


def take_rows(calls: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Return `calls[rows]` in aligned memory."""
    return np.take(calls, rows, axis=0, out=empty(len(rows), 64 * calls.shape[2]), mode="clip")


def row_counts(calls: np.ndarray, n_columns: int) -> np.ndarray:
    """Return how many calls of each row are 0, 1, 2 and missing, as (n_rows, 4)."""
    planes = np.empty((3, len(calls)), np.int64)
    in_parallel(lambda rows: _count_rows(calls, rows.start, rows.stop, planes), spans(len(calls), _rows_a_share(calls)))
    return _by_call(planes, n_columns)


def column_counts(calls: np.ndarray, n_columns: int, rows: np.ndarray) -> np.ndarray:
    """Return how many calls of each column are 0, 1, 2 and missing among `rows`, as (n_columns, 4)."""
    rows = np.ascontiguousarray(rows, np.int64)
    planes = np.zeros((3, 64 * calls.shape[2]), np.int32)
    share = calls.shape[2] if len(rows) <= _rows_a_share(calls) else -(-calls.shape[2] // N_CORES)
    in_parallel(
        lambda words: _count_columns(calls, rows, words.start, words.stop, planes), spans(calls.shape[2], share)
    )
    return _by_call(planes[:, :n_columns], len(rows))


def _rows_a_share(calls: np.ndarray) -> int:
    """Return how many rows are worth a thread."""
    return max(1, 2**19 // max(1, calls.shape[2]))


def _by_call(planes: np.ndarray, n_calls: int) -> np.ndarray:
    """Turn counts of the bits in the first plane, in the second and in both into counts of 0, 1, 2 and missing."""
    homozygous, high, twos = planes
    counts = [homozygous - twos, n_calls - homozygous - high + twos, twos, high - twos]
    return np.array(counts, np.int64).T  # Sums along the short axis are far quicker in this order.


@kernel
def ones(word: np.uint64) -> np.int64:
    """Count the set bits; LLVM knows this form, and uses the processor's instruction."""
    word = word - (word >> np.uint64(1) & np.uint64(0x5555555555555555))
    word = (word & np.uint64(0x3333333333333333)) + (word >> np.uint64(2) & np.uint64(0x3333333333333333))
    word = (word + (word >> np.uint64(4))) & np.uint64(0x0F0F0F0F0F0F0F0F)
    return np.int64(word * np.uint64(0x0101010101010101) >> np.uint64(56))


def _runs(columns: np.ndarray, first_target: int) -> np.ndarray:
    """Return (target, source, length) for each stretch of consecutive columns that stays in one word of each side."""
    target = np.arange(len(columns))
    follows = np.r_[False, np.where(columns[1:] < 0, columns[:-1] < 0, np.diff(columns) == 1)]
    starts = np.flatnonzero(~follows | (target % 64 == 0) | (columns % 64 == 0))
    return np.column_stack([first_target + starts, columns[starts], np.diff(starts, append=len(columns))])


@kernel
def _take(calls: np.ndarray, rows: np.ndarray, runs: np.ndarray, result: np.ndarray) -> None:
    for i in range(len(rows)):
        row, out = calls[rows[i]], result[i]
        for r in range(len(runs)):
            target, source = runs[r, 0], runs[r, 1]
            mask = ~np.uint64(0) >> np.uint64(64 - runs[r, 2])
            homozygous, high = np.uint64(0), mask
            if source >= 0:
                homozygous = row[0, source >> 6] >> np.uint64(source & 63) & mask
                high = row[1, source >> 6] >> np.uint64(source & 63) & mask
            out[0, target >> 6] |= homozygous << np.uint64(target & 63)
            out[1, target >> 6] |= high << np.uint64(target & 63)


@kernel
def transpose_into(calls: np.ndarray, first_column: int, result: np.ndarray, first_row: int) -> None:
    """Make the columns from `first_column` the rows of `result`, from its column `first_row`; both multiples of 512.

    A square of 512 bits a side is done at a time, as 64 blocks that are transposed by swapping ever smaller quadrants.
    """
    square = np.empty((512, 8), np.uint64)
    width = calls.shape[2]
    for left in range(0, len(result), 512):
        for top in range(0, len(calls), 512):
            n_blocks = min(8, -(-(len(calls) - top) // 64))
            for plane in range(2):
                for i in range(512):
                    at = (2 * (top + i) + plane) * width + (first_column + left) // 64
                    store(square, 8 * i, load(calls, at) if top + i < len(calls) else splat(0))
                for block in range(n_blocks):
                    _swap_quadrants(square, 512 * block)
                for j in range(min(512, len(result) - left)):
                    words = result[left + j, plane, (first_row + top) // 64 :]
                    for block in range(8):
                        words[block] = square[64 * block + (j & 63), j >> 6]


@inlined
def _swap_quadrants(words: np.ndarray, first: int) -> None:
    """Transpose the eight 64 × 64 bit blocks that lie side by side in 64 vectors."""
    size = 32
    bits = np.uint64(0xFFFFFFFF)
    while size:
        for pair in range(32):
            at = first + 8 * (pair + (pair & -size))
            upper, lower = load(words, at), load(words, at + 8 * size)
            swapped = (upper >> splat(size) ^ lower) & splat(bits)
            store(words, at, upper ^ swapped << splat(size))
            store(words, at + 8 * size, lower ^ swapped)
        size >>= 1
        bits ^= bits << np.uint64(size)


@kernel
def _count_rows(calls: np.ndarray, start: int, stop: int, planes: np.ndarray) -> None:
    for i in range(start, stop):
        homozygous = high = twos = 0
        for word in range(calls.shape[2]):
            homozygous += ones(calls[i, 0, word])
            high += ones(calls[i, 1, word])
            twos += ones(calls[i, 0, word] & calls[i, 1, word])
        planes[0, i], planes[1, i], planes[2, i] = homozygous, high, twos


@kernel
def _count_columns(calls: np.ndarray, rows: np.ndarray, start: int, stop: int, planes: np.ndarray) -> None:
    """Each bit of a word is counted in a byte of its own, for up to 255 rows at a time."""
    tallies = np.zeros((3, 8, 64), np.uint64)
    as_bytes = tallies.view(np.uint8)
    for first_row in range(0, len(rows), 255):
        for first in range(start, stop, 64):
            n = min(64, stop - first)
            tallies[:] = 0
            for row in rows[first_row : first_row + 255]:
                homozygous, high = calls[row, 0, first : first + n], calls[row, 1, first : first + n]
                for bit in range(8):
                    for word in range(n):
                        a, b = homozygous[word] >> np.uint64(bit) & BYTES, high[word] >> np.uint64(bit) & BYTES
                        tallies[0, bit, word] += a
                        tallies[1, bit, word] += b
                        tallies[2, bit, word] += a & b
            for plane in range(3):
                counts = planes[plane, 64 * first :]
                for byte in range(8 * n):
                    for bit in range(8):
                        counts[8 * byte + bit] += as_bytes[plane, bit, byte]
