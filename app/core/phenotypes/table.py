"""A table of records: one row a record, one column a trait or an effect."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import date
from typing import Any, Self

import numpy as np

from app.core.errors import InputError

is_number = re.compile(r"[+-]?(?:[0-9]+(?:\.[0-9]*)?|\.[0-9]+)(?:[eE][+-]?[0-9]{1,3})?").fullmatch
is_year = re.compile(r"(?:1[89]|2[01])[0-9]{2}").fullmatch
_is_code = re.compile(r"0[0-9]+|[0-9]{16,}").fullmatch
_YES_OR_NO = dict.fromkeys(["yes", "y", "true"], 1.0) | dict.fromkeys(["no", "n", "false"], 0.0)
_DECLARE = "Correct it, or upload the phenotypes again with that value declared in `missing`."
MISSING_CODES = (-9, -99, -999, -9999, -99999, -999999, -99.9, -999.9, -999.99, 999, 9999, 99999, 999999)


@dataclass(frozen=True, eq=False)
class Table:
    """Cells are text with decimal points and ISO dates, "" where missing; a column gets its type when it is used."""

    animals: np.ndarray
    lines: np.ndarray
    cells: dict[str, np.ndarray]
    better: dict[str, str] = field(default_factory=dict)
    _parsed: dict[str, np.ndarray] = field(default_factory=dict, init=False, repr=False)

    @classmethod
    def from_columns(cls, animals: Any, columns: Mapping[str, Any], *, better: Mapping[str, str] | None = None) -> Self:
        """Build a table from numbers, dates or text; NaN, NaT and None are missing."""
        cells = {name: _as_text(values) for name, values in columns.items()}
        return cls(np.asarray(animals, str), np.arange(len(animals)) + 2, cells, dict(better or {}))

    @classmethod
    def from_state(cls, state: dict[str, Any]) -> Self:
        return cls(**state)

    def to_state(self) -> dict[str, Any]:
        return {"animals": self.animals, "lines": self.lines, "cells": self.cells, "better": self.better}

    @property
    def columns(self) -> list[str]:
        return list(self.cells)

    def name(self, column: str) -> str:
        """Return the stored spelling of a column given in any letter case, or with underscores for its spaces."""
        wanted = column.strip().casefold()
        for spelt in (str.casefold, lambda name: name.casefold().replace(" ", "_")):
            for name in self.cells:
                if spelt(name) == wanted:
                    return name
        raise InputError(f"The phenotypes have no column {column!r}. Their columns are: {', '.join(self.cells)}.")

    def labels(self, column: str) -> np.ndarray:
        return np.asarray(self.cells[self.name(column)])

    def numbers(self, column: str) -> np.ndarray:
        """Return float64, NaN where missing. Yes and no are 1 and 0.

        Other text is refused, and so is a code such as −999 among ordinary values.
        """
        cells = self.labels(column)
        values = self._floats(column)
        if self.is_yes_or_no(column):
            distinct, index = np.unique(cells, return_inverse=True)
            answers = np.array([_YES_OR_NO.get(cell.casefold(), np.nan) for cell in distinct.tolist()])
            values = np.fmax(values, answers[index])
        is_text = np.isnan(values) & (cells != "")
        if is_text.sum() > np.sum(~np.isnan(values)) and len(np.unique(cells[is_text])) > 1:
            advice = "The column holds words; write them as numbers, such as 1 and 0, or as yes and no."
            self._refuse(column, is_text, "is not a number", advice)
        self._refuse(column, is_text, "is not a number")
        self._refuse(column, _missing_codes(values), "looks like a code for a missing record")
        return values.copy()

    def is_yes_or_no(self, column: str) -> bool:
        """Whether some cells say yes or no, and any numbers are 1 and 0."""
        values = self._floats(column)
        if not np.isin(values[~np.isnan(values)], [0, 1]).all():
            return False
        return any(cell.casefold() in _YES_OR_NO for cell in np.unique(self.labels(column)[np.isnan(values)]).tolist())

    def doubtful_codes(self, column: str) -> list[str]:
        """Warn of 0, −1 or 99 far from a column's other values. They are too often true values to be refused."""
        cells = self.labels(column)
        present = [code for code in ("0", "-1", "99") if (cells == code).any()]
        others = self._floats(column)[~np.isin(cells, ["", *present])] if present else np.empty(0)
        if len(np.unique(others)) < 10:
            return []
        return [
            f"Column {self.name(column)!r} has {code} in {(cells == code).sum():,} of its records, far from its other "
            f"values ({others.min():g} to {others.max():g}). If it means no record, empty those cells."
            for code in present
            if _gap(float(code), others) > 2 * others.std()
        ]

    def far_values(self, column: str) -> list[str]:
        """Warn of a few values that lie farther from the rest than the rest spans, as a slipped decimal mark does."""
        values = self._floats(column)
        if not len(far := np.flatnonzero(_far_above(values) | _far_above(-values))):
            return []
        return [
            f"Column {self.name(column)!r}, line {self.lines[far[0]]} (animal {self.animals[far[0]]}): "
            f"{values[far[0]]:g} is far from the other values, whose median is {np.nanmedian(values):g}"
            f"{f' ({len(far)} such records)' if len(far) > 1 else ''}. It was used; check it."
        ]

    def dates(self, column: str) -> np.ndarray:
        """Return datetime64[D], NaT where missing."""
        cells = self.labels(column)
        distinct, index = np.unique(cells, return_inverse=True)
        dates = np.array([_date(cell) for cell in distinct.tolist()], "datetime64[D]")[index]
        self._refuse(column, np.isnat(dates) & (cells != ""), "is not a date such as 2024-03-31")
        return dates

    def rows(self) -> list[dict[str, Any]]:
        """Return the records as understood: numbers as numbers, the rest as text, None where missing."""
        columns = {"animal_id": self.animals.tolist()} | {
            name: _understood(cells) for name, cells in self.cells.items()
        }
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    def _floats(self, column: str) -> np.ndarray:
        """Return the cells that are numbers, and NaN for the rest. Each column is parsed once."""
        name = self.name(column)
        if name not in self._parsed:
            self._parsed[name] = _floats(self.labels(name))
        return self._parsed[name]

    def _refuse(self, column: str, wrong: np.ndarray, fault: str, advice: str = _DECLARE) -> None:
        if wrong.any():
            row, count = wrong.argmax(), wrong.sum()
            raise InputError(
                f"Column {self.name(column)!r}, line {self.lines[row]} (animal {self.animals[row]}): "
                f"{str(self.labels(column)[row])!r} {fault}{f' ({count} such records)' if count > 1 else ''}. {advice}"
            )


def _as_text(values: Any) -> np.ndarray:
    array = np.asarray(values)
    if array.dtype.kind == "U":
        return array
    return np.array(["" if value is None or value != value else str(value) for value in array.tolist()], str)


def _floats(cells: np.ndarray) -> np.ndarray:
    values = np.array([float(cell) if is_number(cell) else np.nan for cell in cells.tolist()], float)
    return np.where(np.isfinite(values), values, np.nan)


def _date(cell: str) -> date | None:
    """Read 2024-03-31, 20240331, or a year as its first day."""
    try:
        return date.fromisoformat(f"{cell}-01-01" if is_year(cell) else cell)
    except ValueError:
        return None


def _missing_codes(values: np.ndarray) -> np.ndarray:
    """Mark the usual codes for "missing", but only where the other values show that they are not measurements."""
    coded = np.isin(values, MISSING_CODES)
    others = values[~coded & ~np.isnan(values)]
    found = np.zeros(len(values), bool)
    if coded.any() and len(others):
        commonest = np.unique(others, return_counts=True)[1].max()
        for code in np.unique(values[coded]):
            remote = _gap(code, others) > (1 if code <= -999 else 5) * others.std() or code < 0 <= others.min()
            heaped = code < 0 and (values == code).sum() > 3 * commonest
            found |= (values == code) & (remote or heaped)
    return found


def _far_above(values: np.ndarray) -> np.ndarray:
    """Mark what lies above a gap, within the top 1%, that is wider than the range below it less its bottom 1%."""
    ordered = np.sort(values[~np.isnan(values)])
    k = len(ordered) // 100 + 1
    if len(np.unique(ordered)) < 20:
        return np.zeros(len(values), bool)
    below, above = ordered[-k - 1 : -1], ordered[-k:]
    return values >= above[above - below > below - ordered[k]].min(initial=np.inf)


def _gap(code: float, others: np.ndarray) -> float:
    return float(max(others.min() - code, code - others.max()))


def _understood(cells: np.ndarray) -> list[Any]:
    texts, values = cells.tolist(), _floats(cells)
    # Pen 007 and a parent's 18-digit ID are names: as numbers they would come back changed.
    if (np.isnan(values) & (cells != "")).any() or any(map(_is_code, texts)):
        return [text or None for text in texts]
    return [None if value != value else int(value) if value.is_integer() else value for value in values.tolist()]
