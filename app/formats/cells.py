"""Bring a phenotype column's numbers and dates to one spelling, and ask where that would be a guess."""

import re
from collections.abc import Callable, Iterable
from datetime import date

from app.core.errors import InputError
from app.core.phenotypes.table import is_number

Place = Callable[[str], str]  # Says where a cell first occurs, for a message.

_GROUPS = "[ \u00a0\u202f'’]"
_MARKED = {
    ".": re.compile(
        rf"[+-]?(?:[1-9][0-9]{{0,2}}(?:(?:,|{_GROUPS})[0-9]{{3}})+|[0-9]*)(?:\.[0-9]*)?(?:[eE][+-]?[0-9]+)?"
    ),
    ",": re.compile(
        rf"[+-]?(?:[1-9][0-9]{{0,2}}(?:(?:\.|{_GROUPS})[0-9]{{3}})+|[0-9]*)(?:,[0-9]*)?(?:[eE][+-]?[0-9]+)?"
    ),
}
_MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
_TIME = re.compile(r"(?:T|,? +)[0-9]{1,2}:[0-9]{2}(?::[0-9]{2}(?:\.[0-9]+)?)? ?(?:[AP]M|Z|UTC|[+-][0-9:]{2,5})?$", re.I)
_DATE = re.compile(
    r"([0-9]{1,4}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+([0-9]{1,2}|[a-z]{3,9})(?:st|nd|rd|th)?[-/., ]+([0-9]{1,4})\.?"
)
_SAS_DATE = re.compile(r"([0-9]{1,2})([a-z]{3})([0-9]{2}|[0-9]{4})")


def as_number(cell: str, mark: str) -> str | None:
    """Return the cell with a decimal point and no grouping, or None if it is no number with that decimal mark."""
    cell = cell.replace("−", "-")
    if not _MARKED[mark].fullmatch(cell):
        return None
    number = re.sub(rf"[^0-9eE+\-{mark}]", "", cell).replace(",", ".")
    return number if is_number(number) else None


def marks_shown(cells: Iterable[str]) -> set[str]:
    """Return the decimal marks that some cell can be read with, and with no other."""
    shown: set[str] = set()
    for cell in cells:
        for mark, other in (".,", ",."):
            if mark not in shown and mark in cell and as_number(cell, mark) and not as_number(cell, other):
                shown.add(mark)
    return shown


def is_numeric(cells: list[str]) -> bool:
    """Say whether half of a column's distinct cells, or more, are numbers with either mark."""
    sample = cells[:: len(cells) // 1000 + 1]
    return 2 * sum(bool(as_number(cell, ".") or as_number(cell, ",")) for cell in sample) >= len(sample)


def numbers(cells: list[str], *, decimal: str | None, likely: set[str], place: Place) -> dict[str, str]:
    """Respell distinct cells. The mark is `decimal`, or the one that the column shows, or else the one `likely`."""
    if all(map(is_number, cells)) and (decimal == "." or (decimal is None and likely == {"."})):
        return {}
    marks = {decimal} if decimal else marks_shown(cells) or likely
    respelt = {}
    for cell in cells:
        readings = {as_number(cell, mark) for mark in marks or ".,"} - {None}
        if len(readings) > 1:
            raise InputError(
                f"{place(cell)}: {cell!r} could be {' or '.join(sorted(map(str, readings)))}. Say which mark is the "
                "decimal one, with `decimal` set to `.` or `,`."
            )
        respelt[cell] = next(iter(readings), None) or cell
    return respelt


def dates(cells: list[str], order: str) -> dict[str, str]:
    """Respell the cells that are dates as ISO dates. `order` is "dmy" or "mdy", for those that do not show it."""
    return {cell: found.isoformat() for cell in cells if (found := _date(cell, order))}


def orders_shown(cells: list[str]) -> dict[str, str]:
    """Return an example of a date that works only as "dmy", of one only as "mdy", and of one that is "ambiguous"."""
    shown: dict[str, str] = {}
    for cell in cells:
        day_first, month_first = _date(cell, "dmy"), _date(cell, "mdy")
        if day_first != month_first:
            shown.setdefault("ambiguous" if day_first and month_first else "dmy" if day_first else "mdy", cell)
    return shown


def is_dated(cells: list[str]) -> bool:
    sample = cells[:: len(cells) // 200 + 1]
    return 2 * sum(bool(_date(cell, "dmy") or _date(cell, "mdy")) for cell in sample) > len(sample)


def _date(cell: str, order: str) -> date | None:
    text = _TIME.sub("", cell).lower()
    match = _DATE.fullmatch(text) or _SAS_DATE.fullmatch(text)
    if not match:
        return None
    first, second, last = match.groups()
    if first.isdigit() and len(first) == 4:
        year, month, day = first, second, last
    elif first.isalpha() or (second.isdigit() and order == "mdy"):
        month, day, year = first, second, last
    else:
        day, month, year = first, second, last
    try:
        if len(year) == 2:  # As in POSIX: 69 to 99 are of the last century.
            year = ("19" if year >= "69" else "20") + year
        number = int(month) if month.isdigit() else _MONTHS.index(month[:3]) + 1
        return date(int(year), number, int(day)) if len(year) == 4 else None
    except ValueError:
        return None
