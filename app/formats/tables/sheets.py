"""Cut a phenotype file, text or workbook, into a header and columns of text."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import chain, islice
from typing import NamedTuple

from app.core.errors import InputError
from app.formats import headers, text
from app.formats.sources import Source
from app.formats.tables import cells, workbook

Row = tuple[int, list[str]]  # The line, and its cells.


class Sheet(NamedTuple):
    separator: str  # "" for a workbook.
    header: list[str]
    lines: list[int]
    columns: list[list[str]]


def read_sheet(source: Source, sheet: str | None, id_column: str | None, warnings: list[str]) -> Sheet:
    rows: Iterable[Row]
    if workbook.is_workbook(source):
        separator, rows = "", enumerate(workbook.sheet_rows(source, sheet), 1)
    else:
        separator, rows = _text_rows(source)
    rows = _filled(source, rows)
    head = list(islice(rows, 100))
    id_names = [headers.plain(id_column)] if id_column else headers.ID_NAMES
    at = headers.find_header([row for _, row in head], id_names) if head else 0
    if at:
        warnings.append(f"The header is on line {head[at][0]}; what stands above it was passed over.")
    header = _header(source.name, head[at], head[at + 1 :], separator) if head[at + 1 :] else []
    if len(head) > at + 2 and _is_units(head[at + 1][1], head[at + 2][1]):
        warnings.append(f"Line {head.pop(at + 1)[0]} was taken for units, and passed over.")
    n_named, lines, records = len(headers.trimmed(header)), [], []
    for line, row in chain(head[at + 1 :], rows):
        if row == header:  # Files put end to end repeat it.
            continue
        if len(row) != n_named and (len(row) < n_named or any(row[len(header) :])):
            raise InputError(
                f"{source.name}, line {line}: {len(row)} fields where the header has {n_named}. The file may be "
                "truncated, or a cell may hold the separator; correct that line, and put quotes around decimal commas."
            )
        lines.append(line)
        records.append(row if len(row) >= len(header) else row + [""] * (len(header) - len(row)))
    if not records:
        raise InputError(f"{source.name} has no records. It needs a header, and then one row for each record.")
    # Not zip(*records), which would hold the GIL for seconds on a large file.
    return Sheet(separator, header, lines, [[record[k] for record in records] for k in range(len(header))])


def _text_rows(source: Source) -> tuple[str, Iterator[Row]]:
    if not source.is_text:
        raise InputError(f"{source.name} is not a text table or an .xlsx workbook. Save it as one of those.")
    content = text.decode(source.whole(), source.name).replace("\r\r\n", "\n").rstrip("\x1a")
    lines = io.StringIO(content, newline=None)
    sample = [line.rstrip("\n") for line in islice(lines, 1000) if line.strip() and not line.startswith("# ")]
    separator = headers.find_separator(sample[:100])
    n_cells = content.count("\n") + content.count(separator) // (8 if separator == headers.WHITESPACE else 1)
    source.limits.check("max_phenotype_cells", n_cells, f"{source.name} has too many cells")  # Before any is made.
    lines.seek(0)
    if separator == headers.WHITESPACE:
        return separator, ((k, headers.split(line.rstrip("\n"), separator)) for k, line in enumerate(lines, 1))
    return separator, _csv_rows(source.name, lines, separator)


def _csv_rows(file: str, lines: Iterable[str], separator: str) -> Iterator[Row]:
    reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
    try:
        for row in reader:
            if reader.line_num > line and any(c.partition("\n")[2].count(separator) >= len(row) - 1 for c in row):
                raise csv.Error("A quoted cell has swallowed whole rows.")
            yield line, [cell.strip() for cell in row]
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(f"{file}, line {line}: a quote is not closed, or a cell is too long. Correct it.") from None


def _filled(source: Source, rows: Iterable[Row]) -> Iterator[Row]:
    """Pass over empty rows and comments."""
    n_cells, width, limits = 0, 0, source.limits
    for line, row in rows:
        n_cells += len(row) or 1
        if n_cells > limits.max_phenotype_cells or len(row) > limits.max_phenotype_columns:
            limits.check("max_phenotype_cells", n_cells, f"{source.name} has too many cells")
            limits.check("max_phenotype_columns", len(row), f"{source.name}, line {line}, has too many columns")
        if any(row) and not _is_comment(row, width):
            yield line, row
            width = len(row)


def _is_comment(row: list[str], width: int) -> bool:
    """A row as wide as the one before, with values, is a record even if its ID starts with #."""
    if len(row) == width and any(row[1:]):
        return False
    return row[0].startswith("# ") or (row[0] == "#" and headers.find_id_column(row) != 1)


def _is_units(row: list[str], record: list[str]) -> bool:
    """A row of units has nothing above the IDs, and no number."""
    return not row[0] and bool(record[0]) and not any(cells.is_numeric([cell]) for cell in row if cell)


def _header(file: str, first: Row, body: list[Row], separator: str) -> list[str]:
    """Return a heading for each column, having checked that the row is no record."""
    (line, header), rows = first, [row for _, row in body]
    named = headers.trimmed(header)
    recurs = any(cell and cell in row[k : k + 1] for k, cell in enumerate(named) for row in rows if row != header)
    values = [cell for cell in named[1:] if cell and (cells.is_numeric([cell]) or cells.is_dated([cell]))]
    is_record = recurs or len(values) == len(named) - 1 or not all(map(str.isdigit, values))
    if len(named) < 2 or (is_record and headers.find_id_column(named) is None):
        raise InputError(
            f"{file}, line {line}: expected a header that names the ID column and at least one more, not "
            f"{text.shown((separator or ' ').join(named))}. Add the header, with `animal_id` above the IDs."
        )
    # R leaves out the heading of the row names. But a field too many may also be a number cut at its decimal comma.
    one_more = all(len(row) == len(header) + 1 for row in rows) and any(row[-1] for row in rows)
    cut = (all(row[k].lstrip("-").isdigit() and row[k + 1].isdigit() for row in rows) for k in range(1, len(header)))
    return ["", *header] if one_more and not (separator == "," and any(cut)) else header
