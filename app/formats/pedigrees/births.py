"""Birth dates and years as people write them."""

import re
from collections.abc import Sequence, Set
from datetime import date

import numpy as np

from app.core.errors import InputError
from app.formats import text
from app.formats.limits import Limits
from app.formats.tables.columns import Columns, tidy

_YEAR = re.compile(r"([12][0-9]{3})(?:[.,]0+|[-/.]?(?:0[0-9]|1[0-2])(?:[-/.]?00)?)?")  # Perhaps with a month.
_PACKED = re.compile(r"([12][0-9]{3})([0-9]{2})([0-9]{2})(?:\.0+)?")
_ISO = re.compile(r"[12][0-9]{3}-[0-9]{2}-[0-9]{2}")
_NO_DATE = re.compile(r"[0/.: -]+|-[0-9]+|9999.*|unknown|nat", re.I)
_PLACEHOLDERS = ("1899-12-30", "1899-12-31", "1900-01-01")  # What spreadsheets and databases make of a blank.


def read_births(
    file: str, column: list[str], lines: Sequence[int], absent: Set[str], day_first: bool | None, warnings: list[str]
) -> np.ndarray:
    """Return "2024-03-31", "2024" or "" for each row."""
    first_lines = dict(zip(reversed(column), reversed(lines), strict=True))
    stated = [cell for cell in dict.fromkeys(column) if cell.casefold() not in absent and not _NO_DATE.fullmatch(cell)]
    respelt = {cell: born for cell in stated if (born := _in_digits(cell))}
    others = [cell for cell in stated if cell not in respelt]
    respelt |= _dates(file, others, [first_lines[cell] for cell in others], day_first)
    unread = {cell for cell in stated if cell not in respelt}
    if unread:
        first = min(unread, key=first_lines.__getitem__)
        fault = f"line {first_lines[first]}: the birth {text.shown(first)} is not a date or a year of four digits"
        n_unread = sum(cell in unread for cell in column)
        if n_unread > sum(cell in respelt for cell in column):
            raise InputError(f"{file}, {fault}. Write births as 2024-03-31 or 2024, or leave that column out.")
        warnings.append(f"On {fault}, and counts as unknown ({n_unread:,} such in all).")
    respelt = {cell: born for cell, born in respelt.items() if born not in _PLACEHOLDERS}
    return np.array([respelt.get(cell, "") for cell in column])


def _in_digits(cell: str) -> str | None:
    """Read a year, or a date such as 20240331."""
    if year := _YEAR.fullmatch(cell):
        return year[1]
    packed = _PACKED.fullmatch(cell)
    return "-".join(packed.groups()) if packed and _is_date("-".join(packed.groups())) else None


def _dates(file: str, cells: list[str], lines: list[int], day_first: bool | None) -> dict[str, str]:
    if not cells:
        return {}
    columns = Columns(file, Limits(), lines, {"born": cells})
    tidied = tidy(columns, separator=",", missing=(), decimal=".", day_first=day_first)["born"].tolist()
    return {cell: _in_the_past(cell, born) for cell, born in zip(cells, tidied, strict=True) if _is_date(born)}


def _in_the_past(cell: str, born: str) -> str:
    """An ancestor of 3/4/62 was not born in 2062."""
    year = int(born[:4])
    return f"{year - 100}{born[4:]}" if born[:4] not in cell and year > date.today().year + 1 else born


def _is_date(born: str) -> bool:
    try:
        return bool(_ISO.fullmatch(born) and date.fromisoformat(born))
    except ValueError:
        return False
