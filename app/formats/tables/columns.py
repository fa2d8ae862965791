"""Give a phenotype table's columns one spelling of missing values, numbers and dates."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from app.core.errors import InputError
from app.core.phenotypes.table import is_number
from app.formats.limits import Limits
from app.formats.tables import cells

MISSING = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", ".", "-", "--", "–", "?"})
MAX_CELL = 200
_WHOLE = re.compile(r"(-?[0-9]+)\.0+")


@dataclass(frozen=True)
class Columns:
    file: str
    limits: Limits
    lines: list[int]
    cells: dict[str, Sequence[str]]

    def place(self, name: str, cell: str) -> str:
        return f"{self.file}, line {self.lines[self.cells[name].index(cell)]}, column {name!r}"


def tidy(
    columns: Columns, *, separator: str, missing: Sequence[str], decimal: str | None, day_first: bool | None
) -> dict[str, np.ndarray]:
    """Return the columns as `Table` holds them. `separator` is "" for a workbook."""
    absent = MISSING | {word.strip().casefold() for word in missing}
    numeric_codes = [cells.as_number(word.strip().replace(",", "."), ".") for word in missing]
    codes = {float(number) for number in numeric_codes if number}
    distinct = {
        name: [cell for cell in dict.fromkeys(column) if cell.casefold() not in absent]
        for name, column in columns.cells.items()
    }
    dated = [name for name in distinct if cells.is_dated(distinct[name])]
    numeric = [name for name in distinct if name not in dated and cells.is_numeric(distinct[name])]
    # A workbook's numbers come with a point whatever its language; only those typed as text need reading.
    written = {name: [cell for cell in distinct[name] if separator or not is_number(cell)] for name in numeric}
    shown = {mark for name in numeric for mark in cells.marks_shown(written[name][:1000])}
    orders = {name: cells.orders_shown(distinct[name]) for name in dated}
    tidied = {}
    n_characters = 0
    for name, column in columns.cells.items():
        respelt = {cell: cell[:MAX_CELL] for cell in distinct[name]}
        if name in dated:
            if day_first is None:
                _check_year_is_last(columns, name, distinct[name])
            respelt |= cells.dates(distinct[name], _order(columns, name, orders, day_first))
        elif name in numeric:
            likely = _likely_marks(written[name], shown, separator)
            respelt |= cells.numbers(written[name], decimal=decimal, likely=likely, place=partial(columns.place, name))
            respelt = {cell: _without_zero_decimals(new) for cell, new in respelt.items()}
        if codes:
            respelt = {cell: new for cell, new in respelt.items() if not (is_number(new) and float(new) in codes)}
        width = max(map(len, respelt.values()), default=0)
        n_characters += width * len(column)  # Each cell of an array takes the room of the longest.
        columns.limits.check("max_phenotype_bytes", n_characters // 2, f"{columns.file} has too long text in {name!r}")
        tidied[name] = np.array([respelt.get(cell, "") for cell in column])
    return tidied


def _without_zero_decimals(number: str) -> str:
    """Pens 1 and 1.0 are one class."""
    whole = _WHOLE.fullmatch(number) if number.endswith("0") else None
    return whole[1] if whole else number


def _check_year_is_last(columns: Columns, name: str, dates: list[str]) -> None:
    if cells.may_start_with_year(dates):
        raise InputError(
            f"{columns.place(name, dates[0])}: dates such as {dates[0]!r} may have the year first. Write years in four "
            "digits, or set `day_first` if the year comes last."
        )


def _likely_marks(column: list[str], shown: set[str], separator: str) -> set[str]:
    """Return the decimal mark of a column such as "1.234", "2.500": the other columns', or else the usual one."""
    if len(shown) == 1:
        return shown
    if shown or separator == ";" or any("," in cell for cell in column):
        return set()
    if separator != "," and cells.stand_apart(column, having=".", mark="."):
        return set()
    return {"."}


def _order(columns: Columns, name: str, orders: dict[str, dict[str, str]], day_first: bool | None) -> str:
    """Return "dmy" or "mdy": as told, as the column shows, or as the file's other dates show."""
    own = orders[name]
    allowed = {"dmy", "mdy"} if day_first is None else {"dmy" if day_first else "mdy"}
    for order in ("dmy", "mdy"):
        if order in own:
            if order not in allowed:
                raise InputError(
                    f"{columns.place(name, own[order])}: {own[order]!r} has day and month in another order than "
                    "`day_first` or the other dates say. Write all dates one way, best as 2024-03-31."
                )
            allowed = {order}
    if len(allowed) > 1 and "ambiguous" in own:
        allowed &= {order for shown in orders.values() for order in shown}
        if len(allowed) != 1:
            raise InputError(
                f"{columns.place(name, own['ambiguous'])}: the date {own['ambiguous']!r} is ambiguous, as the day or "
                "the month may come first. Set `day_first` to true or false."
            )
    return min(allowed)
