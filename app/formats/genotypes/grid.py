"""Read the formats that have one line for each animal, or one for each marker."""

from collections.abc import Callable

import numpy as np

from app.core.errors import InputError
from app.core.genotypes import packed
from app.formats.genotypes.calls import Calls, Place
from app.formats.genotypes.tokens import Block, LineFormat, blocks
from app.formats.sources import Source

# Takes a block, its rows' marker numbers (None where rows are animals) and a Place, and returns uint8 calls.
Decoder = Callable[[Block, np.ndarray | None, Place], np.ndarray]


def one_field_a_call(calls: Calls) -> Decoder:
    return lambda block, markers, place: calls.read(block.words, block.tokens, block.tokens, markers, place)


def read_grid(
    source: Source, layout: LineFormat, columns: np.ndarray, decode: Decoder, *, by_marker: bool, name: int = 0
) -> tuple[list[np.ndarray], np.ndarray]:
    """Return the TEXT columns as byte strings, and the packed calls with animals in rows.

    `columns` names the file's columns of calls, and the TEXT column `name` its rows.
    """
    row_kind, column_kind = ("marker", "animal") if by_marker else ("animal", "marker")
    if not len(columns):
        raise InputError(f"{source.name} has no {column_kind}s. Check its header and its separator.")
    if (columns == "").any():
        raise InputError(
            f"{source.name}: {column_kind} number {(columns == '').argmax() + 1} has no name. Give it one."
        )
    n_rows, texts, parts = 0, [], []

    def check_size() -> None:
        source.limits.check_size(source.name, *((len(columns), n_rows) if by_marker else (n_rows, len(columns))))

    check_size()
    for block in blocks(source, layout):
        start, n_rows = n_rows, n_rows + len(block.lines)
        check_size()
        texts.append([block.text(k) for k in range(block.bounds.shape[1])])
        if (unnamed := texts[-1][name] == b"").any():
            raise InputError(
                f"{source.name}, line {block.lines[unnamed.argmax()]}: the {row_kind} has no name. Give it one."
            )

        def place(row: int, column: int, block: Block = block) -> str:
            label = block.text(name)[row].decode("utf-8", "replace")
            return f"{source.name}, line {block.lines[row]}, {row_kind} {label}, {column_kind} {columns[column]}"

        parts.append(packed.pack(decode(block, np.arange(start, n_rows) if by_marker else None, place)))
    if not n_rows:
        raise InputError(f"{source.name} has a header but no {row_kind}s. Send the whole file again.")
    calls = packed.empty(n_rows, len(columns))
    while parts:  # Each part is freed as it is copied, so the calls are not held twice.
        part = parts.pop()
        calls[n_rows - len(part) : n_rows], n_rows = part, n_rows - len(part)
    joined = [np.concatenate(column) for column in zip(*texts, strict=True)]
    return joined, packed.transpose(calls, len(columns)) if by_marker else calls


def read_columns(source: Source, layout: LineFormat, limit: str) -> list[np.ndarray]:
    """Return the TEXT columns of a file that lists animals or markers, as byte strings."""
    n_rows, texts = 0, []
    for block in blocks(source, layout):
        n_rows += len(block.lines)
        source.limits.check(limit, n_rows, f"{source.name} has too many {limit.removeprefix('max_')}")
        texts.append([block.text(k) for k in range(block.bounds.shape[1])])
    if not texts:
        raise InputError(f"{source.name} is empty. Send the whole file again.")
    return [np.concatenate(column) for column in zip(*texts, strict=True)]
