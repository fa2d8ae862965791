"""Read the formats that have one line for each animal, or one for each marker."""

from collections.abc import Callable, Iterable
from functools import partial

import numpy as np

from app.core.errors import InputError
from app.core.genotypes import packed
from app.formats import headers
from app.formats.genotypes.calls import Calls, Place
from app.formats.genotypes.tokens import Block, LineFormat, blocks
from app.formats.sources import Source
from app.formats.text import shown

SUMMARY_ROWS = (*headers.SUMMARY_NAMES, "maf", "freq", "frequency", "allelefrequency", "callrate")

# Takes a block, its rows' marker numbers (None where rows are animals) and a Place, and returns uint8 calls.
Decoder = Callable[[Block, np.ndarray | None, Place], np.ndarray]


def one_field_a_call(calls: Calls) -> Decoder:
    return lambda block, markers, place: calls.read(block.words, block.tokens, block.tokens, markers, place)


def read_grid(
    source: Source,
    line_format: LineFormat,
    columns: np.ndarray,
    decode: Decoder,
    *,
    by_marker: bool,
    name: int = 0,
    sift: Callable[[Block], Block] = lambda block: block,
) -> tuple[list[np.ndarray], np.ndarray]:
    """Return the TEXT columns as byte strings, and the packed calls with animals in rows.

    `columns` names the file's columns of calls, and the TEXT column `name` its rows. `sift` may take rows out.
    """
    row_kind, column_kind = ("marker", "animal") if by_marker else ("animal", "marker")
    if not len(columns):
        raise InputError(f"{source.name} has no {column_kind}s. Check its header and its separator.")
    if "" in columns:
        number = (columns == "").argmax() + 1
        raise InputError(f"{source.name}: {column_kind} number {number} has no name. Give it one.")

    def check_size(n_rows: int) -> None:
        n_animals, n_markers = (len(columns), n_rows) if by_marker else (n_rows, len(columns))
        source.limits.check_size(source.name, n_animals, n_markers)

    def place(block: Block, row: int, column: int) -> str:
        label = block.text(name)[row].decode("utf-8", "replace")
        return f"{source.name}, line {block.lines[row]}, {row_kind} {label}, {column_kind} {columns[column]}"

    check_size(0)
    n_rows = 0
    texts, parts = [], []
    for block in map(sift, blocks(source, line_format)):
        if not len(block.lines):
            continue
        markers = n_rows + np.arange(len(block.lines)) if by_marker else None
        n_rows += len(block.lines)
        check_size(n_rows)
        texts.append(block.texts())
        unnamed = block.lines[texts[-1][name] == b""]
        if len(unnamed):
            raise InputError(f"{source.name}, line {unnamed[0]}: the {row_kind} has no name. Give it one.")
        parts.append(packed.pack(decode(block, markers, partial(place, block))))
    if not n_rows:
        raise InputError(f"{source.name} has a header but no {row_kind}s. Send the whole file again.")
    calls = _stacked(parts, n_rows, len(columns))
    return _joined(texts), packed.transpose(calls, len(columns)) if by_marker else calls


def without_summaries(block: Block, *, name: int, warnings: list[str]) -> Block:
    """Pass over the rows of totals or means that a spreadsheet has at its end."""
    summaries = []
    for row in range(len(block.lines))[-6:]:
        label = block.text(name, slice(row, row + 1))[0].decode("latin-1")
        if headers.plain(label) in SUMMARY_ROWS:
            summaries.append(row)
            warnings.append(f"Line {block.lines[row]}, {shown(label)}, was taken for a summary, and passed over.")
    return block.without(summaries) if summaries else block


def read_columns(source: Source, line_format: LineFormat, limit: str) -> list[np.ndarray]:
    """Return the TEXT columns of a file that lists animals or markers, as byte strings."""
    n_rows = 0
    texts = []
    for block in blocks(source, line_format):
        n_rows += len(block.lines)
        source.limits.check(limit, n_rows, f"{source.name} has too many {limit.removeprefix('max_')}")
        texts.append(block.texts())
    if not texts:
        raise InputError(f"{source.name} is empty. Send the whole file again.")
    return _joined(texts)


def _stacked(parts: list[np.ndarray], n_rows: int, n_columns: int) -> np.ndarray:
    """Each part is freed as it is copied, so the calls are not held twice."""
    calls = packed.empty(n_rows, n_columns)
    end = n_rows
    while parts:
        part = parts.pop()
        calls[end - len(part) : end] = part
        end -= len(part)
    return calls


def _joined(texts: Iterable[list[np.ndarray]]) -> list[np.ndarray]:
    return [np.concatenate(column) for column in zip(*texts, strict=True)]
