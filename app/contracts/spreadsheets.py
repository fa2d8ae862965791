"""Rows as CSV and xlsx. The command line uses this too, so it imports nothing heavy."""

import csv
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import pydantic_core

from app.contracts.digits import Decimals

Row = Mapping[str, Any]

XLSX = "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
FORMULA = re.compile(r"\s*[=+\-@]|[\t\r\n]")
NUMBER = re.compile(r"[+-]?\d+(\.\d+)?")


def as_rows(columns: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]


def to_csv(rows: Sequence[Row], columns: Sequence[str] = ()) -> str:
    """The columns are by default all that occur. Text that a spreadsheet would run gets an apostrophe in front."""
    columns = columns or list(dict.fromkeys(name for row in rows for name in row))
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(map(_cell, columns))
    writer.writerows([_cell(row.get(name)) for name in columns] for row in rows)
    return text.getvalue()


def columns_to_csv(columns: Mapping[str, Sequence[Any]], *, header: bool) -> str:
    """As `to_csv`, for a piece of a table whose numbers are all finite, and so need no check."""
    text = io.StringIO()
    writer = csv.writer(text)
    if header:
        writer.writerow(map(_cell, columns))
    cells = [map(_cell, column) if {str, list} & set(map(type, column)) else column for column in columns.values()]
    writer.writerows(zip(*cells, strict=True))
    return text.getvalue()


def to_xlsx(sheets: Mapping[str, tuple[Sequence[Row], Sequence[str]]], decimals: Decimals | None = None) -> bytes:
    """A sheet for each name's rows and columns. Text is stored as text, so an ID keeps its zeros and never runs.

    `decimals` are those that a column shows.
    """
    import xlsxwriter

    content = io.BytesIO()
    with xlsxwriter.Workbook(content, {"in_memory": True}) as workbook:
        bold = workbook.add_format({"bold": True})
        styles = {
            name: workbook.add_format({"num_format": f"{0:.{count}f}"}) for name, count in (decimals or {}).items()
        }
        for title, (rows, columns) in sheets.items():
            sheet = workbook.add_worksheet(title)
            sheet.freeze_panes(1, 0)
            for k, name in enumerate(columns):
                sheet.write_string(0, k, name, bold)
                width = len(name)
                for line, value in enumerate((_flat(row.get(name)) for row in rows), 1):
                    if isinstance(value, int | float):
                        sheet.write_number(line, k, value, styles.get(name))
                    elif value:
                        sheet.write_string(line, k, str(value))
                        width = max(width, len(str(value)))
                sheet.set_column(k, k, min(max(width, 9) + 2, 100))
    return content.getvalue()


def _cell(value: object) -> object:
    value = _flat(value)
    if isinstance(value, str) and FORMULA.match(value) and not NUMBER.fullmatch(value):
        return f"'{value}"
    return value


def _flat(value: object) -> object:
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):  # First, as the checks below are slow.
        return value
    if isinstance(value, Mapping):
        value = pydantic_core.to_json(value, inf_nan_mode="null").decode()
    elif isinstance(value, Iterable):
        value = "; ".join(map(str, value))
    return value
