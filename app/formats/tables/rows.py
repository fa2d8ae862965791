"""The rows of a table, from text or from a workbook, as cells of text."""

import csv
import io
from collections.abc import Iterable, Iterator
from itertools import islice

from app.core.errors import InputError
from app.formats import headers, text
from app.formats.sources import Source
from app.formats.tables import workbook

Row = tuple[int, list[str]]  # The line, and its cells.


def read_rows(source: Source, sheet: str | None) -> tuple[str, Iterator[Row]]:
    """Return the separator, which is "" for a workbook, and the rows that are neither empty nor comments."""
    if workbook.is_workbook(source):
        return "", _filled(source, enumerate(workbook.sheet_rows(source, sheet), 1))
    separator, rows = _text_rows(source)
    return separator, _filled(source, rows)


def _text_rows(source: Source) -> tuple[str, Iterator[Row]]:
    if not source.is_text:
        raise InputError(f"{source.name} is not a text table or an .xlsx workbook. Save it as one of those.")
    content = text.decode(source.whole(), source.name).replace("\r\r\n", "\n").rstrip("\x1a")
    lines = io.StringIO(content, newline=None)
    sample = [line.rstrip("\n") for line in islice(lines, 1000) if line.strip() and not line.startswith("# ")]
    separator = headers.find_separator(sample[:100])
    n_separators = content.count(separator)
    if separator == headers.WHITESPACE:
        n_separators //= 8  # Spaces may pad the columns.
    n_cells = content.count("\n") + n_separators
    source.limits.check("max_phenotype_cells", n_cells, f"{source.name} has too many cells")  # Before any is made.
    lines.seek(0)
    if separator == headers.WHITESPACE:
        return separator, ((k, headers.split(line.rstrip("\n"), separator)) for k, line in enumerate(lines, 1))
    return separator, _csv_rows(source.name, lines, separator)


def _csv_rows(file: str, lines: Iterable[str], separator: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True)
    line = 1
    try:
        for row in reader:
            if reader.line_num > line and _has_swallowed_rows(row, separator):
                raise csv.Error
            yield line, [cell.strip() for cell in row]
            line = reader.line_num + 1
    except csv.Error:
        raise InputError(f"{file}, line {line}: a quote is not closed, or a cell is too long. Correct it.") from None


def _has_swallowed_rows(row: list[str], separator: str) -> bool:
    return any(cell.partition("\n")[2].count(separator) >= len(row) - 1 for cell in row)


def _filled(source: Source, rows: Iterable[Row]) -> Iterator[Row]:
    limits = source.limits
    n_cells = 0
    width = 0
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
