"""Bring a phenotype column's numbers and dates to one spelling, and ask where that would be a guess."""

import math
import re
from collections.abc import Callable, Iterable
from datetime import date

from app.core.errors import InputError
from app.core.phenotypes.table import MISSING_CODES, is_number

Place = Callable[[str], str]  # Says where a cell first occurs, for a message.

_OTHER = {".": ",", ",": "."}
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
_SHORT_DATE = re.compile(r"([0-9]{2})[-/.]([0-9]{2})[-/.]([0-9]{2})")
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
        for mark, other in _OTHER.items():
            if mark not in shown and mark in cell and as_number(cell, mark) and not as_number(cell, other):
                shown.add(mark)
    return shown


def stand_apart(cells: list[str], *, having: str, mark: str) -> bool:
    """Say whether cells such as 1.234, read with `mark`, lie farther from the rest than if read with the other mark."""
    two_way = {cell for cell in cells if having in cell and as_number(cell, ".") and as_number(cell, ",")}
    rest = _magnitudes(set(cells) - two_way, mark) if two_way else []
    if not rest:
        return False
    low, high = min(rest), max(rest)

    def gap(reading: str) -> float:
        return sum(max(low - x, x - high, 0) for x in _magnitudes(two_way, reading))

    return gap(mark) > gap(_OTHER[mark])


def _magnitudes(cells: set[str], mark: str) -> list[float]:
    values = (float(as_number(cell, mark) or 0) for cell in cells)
    return [math.log(abs(value)) for value in values if value and value not in MISSING_CODES]


def is_numeric(cells: list[str]) -> bool:
    """Say whether half of a column's distinct cells, or more, are numbers with either mark."""
    sample = cells[:: len(cells) // 1000 + 1]
    return 2 * sum(bool(as_number(cell, ".") or as_number(cell, ",")) for cell in sample) >= len(sample)


def numbers(cells: list[str], *, decimal: str | None, likely: set[str], place: Place) -> dict[str, str]:
    """Respell distinct cells. The mark is `decimal`, or the one that the column shows, or else the one `likely`."""
    if all(map(is_number, cells)) and (decimal == "." or (decimal is None and likely == {"."})):
        return {}
    marks = {decimal} if decimal else marks_shown(cells) or likely
    if not decimal and len(marks) == 1 and stand_apart(cells, having=_OTHER[min(marks)], mark=min(marks)):
        marks = set()  # In a column of 1,5 and 2,5, a 1.234 is more likely a slip than 1234.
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
        if day_first == month_first:
            continue
        if day_first and month_first:
            shown.setdefault("ambiguous", cell)
        else:
            shown.setdefault("dmy" if day_first else "mdy", cell)
    return shown


def may_start_with_year(cells: list[str]) -> bool:
    """Say whether dates such as 21-03-04 all work with the year first, and then span under half as many years."""
    parts = [match.groups() for cell in cells if (match := _SHORT_DATE.fullmatch(_TIME.sub("", cell)))]
    if not parts or not all(_date("20" + "-".join(one), "dmy") for one in parts):
        return False
    firsts = [(int(one[0]) + 31) % 100 for one in parts]  # 69 is the earliest year.
    lasts = [(int(one[2]) + 31) % 100 for one in parts]
    return 2 * (max(firsts) - min(firsts)) < max(lasts) - min(lasts)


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
