"""Cut a table of animals, text or workbook, into a header and columns of text."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from itertools import chain, islice
from pathlib import Path

from app.core.errors import InputError
from app.formats import headers, text
from app.formats.limits import Limits
from app.formats.sources import open_sources
from app.formats.tables import cells, tassel
from app.formats.tables.rows import Row, read_rows

_NO_VALUE = ("NA", "N/A", "#N/A", "NaN", "nan", "NULL", "null", ".", "-", "?")  # Not "Na", which heads sodium.


@dataclass(eq=False)
class Sheet:
    """`id_column` and `missing` are what the file itself says of them, as TASSEL's does."""

    file: str
    separator: str  # "" for a workbook.
    header: list[str] = field(default_factory=list)
    lines: list[int] = field(default_factory=list)
    columns: list[list[str]] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    id_column: str | None = None
    missing: Sequence[str] = ()


def read_sheet(
    name: str,
    path: Path,
    *,
    limits: Limits,
    sheet: str | None = None,
    columns: Sequence[str] = (),
    id_names: Sequence[str] = headers.ID_NAMES,
) -> Sheet:
    """Read the file that the user knows as `name`. `columns` names its columns if it has no header.

    `id_names` are the headings, as `headers.plain` spells them, that mark a row as the header.
    """
    source, *others = open_sources([(name, path)], limits)
    if others:
        raise InputError(f"{name} holds {len(others) + 1} files. Send the table alone.")
    separator, rows = read_rows(source, sheet)
    table = Sheet(source.name, separator)
    head = list(islice(rows, 100))
    if head:
        body = _under_given_names(table, head, columns) if columns else _under_own_header(table, head, id_names)
        _fill(table, chain(body, rows), id_names)
    if not table.lines:
        raise InputError(
            f"{source.name} has no records. It needs a header, or `columns`, and then one row for each record."
        )
    return table


def _under_given_names(table: Sheet, head: list[Row], columns: Sequence[str]) -> list[Row]:
    """Set the header, and return the rows of records. A header that the file has after all is passed over."""
    table.header = [name.strip() for name in columns]
    width = max(len(headers.trimmed(row)) for _, row in head)
    if not width <= len(columns) <= max(len(row) for _, row in head):
        raise InputError(
            f"`columns` gives {len(columns)} names, but {table.file} has {width} columns. Name each in order, with "
            "commas between; an empty name leaves its column out."
        )
    line, first = head[0]
    repeats_names = list(map(headers.plain, first[: len(columns)])) == list(map(headers.plain, columns))
    if repeats_names or _heads_numbers(head):
        table.warnings.append(f"Line {line} was taken for a header, and `columns` stands in its place.")
        return head[1:]
    return head


def _heads_numbers(head: list[Row]) -> bool:
    """Say whether the first row has no number, and a word where the second has one."""
    first = head[0][1]
    if len(head) < 2 or any(cell in _NO_VALUE or cells.is_numeric([cell]) for cell in first if cell):
        return False
    return any(above and below and cells.is_numeric([below]) for above, below in zip(first, head[1][1], strict=False))


def _under_own_header(table: Sheet, head: list[Row], id_names: Sequence[str]) -> list[Row]:
    """Set the header, and return the rows of records."""
    heading = tassel.heading(table.file, head)
    if heading:
        table.header = heading.names
        table.id_column = heading.id_column
        table.missing = heading.missing
        return head[heading.n_rows :]
    at = headers.find_header([row for _, row in head], id_names)
    body = head[at + 1 :]
    if at:
        table.warnings.append(f"The header is on line {head[at][0]}; what stands above it was passed over.")
    if body:
        table.header = _header(table, head[at], [row for _, row in body], id_names)
    if len(body) > 1 and _is_units(body[0][1], body[1][1]):
        table.warnings.append(f"Line {body[0][0]} was taken for units, and passed over.")
        return body[1:]
    return body


def _fill(table: Sheet, rows: Iterator[Row], id_names: Sequence[str]) -> None:
    header = table.header
    n_named = len(headers.trimmed(header))
    id_at = next((k for k, name in enumerate(header) if headers.plain(name) in id_names), 0)
    records = []
    for line, row in rows:
        if row == header:  # Files put end to end repeat it.
            continue
        too_short = len(row) < n_named and not _is_bare_id(row, id_at)
        if too_short or (len(row) > len(header) and any(row[len(header) :])):
            cause = "A cell may hold the separator; correct that line, and put quotes around decimal commas."
            if too_short:
                is_last = next(rows, None) is None
                cause = "The file may be truncated." if is_last else "Write an empty cell, or NA, for no record."
            raise InputError(f"{table.file}, line {line}: {len(row)} fields where the header has {n_named}. {cause}")
        table.lines.append(line)
        records.append(row if len(row) >= len(header) else row + [""] * (len(header) - len(row)))
    # Not zip(*records), which would hold the GIL for seconds on a large file.
    table.columns = [[record[k] for record in records] for k in range(len(header))]


def _is_bare_id(row: list[str], id_at: int) -> bool:
    """Programs that trim their lines leave only the ID of an animal with no record."""
    if len(row) != id_at + 1 or not headers.plain(row[-1]):
        return False
    return not any(separator in row[-1] for separator in headers.SEPARATORS)


def _is_units(row: list[str], record: list[str]) -> bool:
    """A row of units has nothing above the IDs, and no number."""
    return not row[0] and bool(record[0]) and not any(cells.is_numeric([cell]) for cell in row if cell)


def _header(table: Sheet, first: Row, body: list[list[str]], id_names: Sequence[str]) -> list[str]:
    """Return a heading for each column, having checked that the row is no record."""
    line, header = first
    named = headers.trimmed(header)
    has_id_heading = headers.find_id_column(named) is not None or any(headers.plain(x) in id_names for x in named)
    if len(named) < 2 or (not has_id_heading and _is_record(header, body)):
        raise InputError(
            f"{table.file}, line {line}: expected a header that names the ID column and at least one more, not "
            f"{text.shown((table.separator or ' ').join(named))}. Add the header, with `animal_id` above the IDs, or "
            "name the columns in `columns`, as in animal_id,herd,gain."
        )
    # R leaves out the heading of the row names. But a field too many may also be a number cut at its decimal comma.
    one_more = all(len(row) == len(header) + 1 for row in body) and any(row[-1] for row in body)
    if one_more and not (table.separator == "," and _has_cut_numbers(body)):
        return ["", *header]
    return header


def _is_record(row: list[str], body: list[list[str]]) -> bool:
    named = headers.trimmed(row)
    others = [other for other in body if other != row]
    if any(cell and cell in other[k : k + 1] for k, cell in enumerate(named) for other in others):
        return True
    if any(cell in _NO_VALUE for cell in named[1:]):
        return True
    values = [cell for cell in named[1:] if cell and (cells.is_numeric([cell]) or cells.is_dated([cell]))]
    if len(values) == len(named) - 1 or not all(map(str.isdigit, values)):  # A heading may be a year.
        return True
    return bool(values) and "9" in _shape(row[0]) and _shape(row[0]) == _shape(body[0][0])


def _shape(cell: str) -> str:
    return re.sub("[0-9]+", "9", cell)


def _has_cut_numbers(rows: list[list[str]]) -> bool:
    columns = range(1, len(rows[0]) - 1)
    return any(all(row[k].lstrip("-").isdigit() and row[k + 1].isdigit() for row in rows) for k in columns)
