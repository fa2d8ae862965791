"""Find the separator, the header and the ID column of a table that people made."""

import csv
import re
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, Self

from app.core.errors import InputError

WHITESPACE = " "
SEPARATORS = ("\t", ";", ",", "|", WHITESPACE)  # Ties go to the earlier: commas may be decimal marks.

# Likeliest first. Compared by `plain`.
ID_NAMES = ("animalid", "animal", "iid", "id", "sampleid", "sample", "individual", "cowid", "cow", "taxa", "eartag")
ROW_NUMBER_NAMES = ("", "no", "nr", "row", "index", "obs", "x", "unnamed0")  # As R, SAS, pandas and people head them.
SUMMARY_NAMES = ("total", "totals", "grandtotal", "sum", "mean", "average", "avg", "sd", "stdev", "count")

_NUMBER = re.compile(r"-?[0-9][0-9.,]*")
_WORD = re.compile(r'"((?:[^"]|"")*)"(?![^ \t])|([^ \t]+)')


class Header(NamedTuple):
    line: int
    separator: str
    cells: list[str]

    @classmethod
    def of(cls, number: int, line: str) -> Self:
        separator = find_separator([line])
        return cls(number, separator, trimmed(split(line, separator)))


def plain(name: str) -> str:
    """Reduce a column name to lower-case letters and digits."""
    return re.sub(r"[\W_]+", "", name.casefold())


def split(line: str, separator: str) -> list[str]:
    """Cut one line into cells, without their quotes or the spaces around them."""
    if '"' not in line:
        cells = line.replace("\t", " ").split(" ") if separator == WHITESPACE else line.split(separator)
        return [cell.strip() for cell in cells if cell or separator != WHITESPACE]
    if separator == WHITESPACE:
        return [(bare or quoted.replace('""', '"')).strip() for quoted, bare in _WORD.findall(line)]
    try:
        return [cell.strip() for cell in next(csv.reader([line], delimiter=separator, skipinitialspace=True))]
    except csv.Error:  # A quote that is never closed, in a very long line.
        return [line]


def trimmed(cells: list[str]) -> list[str]:
    """Drop the empty cells at the end of a row."""
    end = len(cells)
    while end and not cells[end - 1]:
        end -= 1
    return cells[:end]


def find_separator(lines: Sequence[str]) -> str:
    """Return the separator that gives a header with an ID column, or else the most rows of one width."""
    lines = [line[:5000] for line in lines]
    agreeing = {}
    for separator in SEPARATORS:
        rows = [split(line, separator)[:20] for line in lines]
        widths = Counter(len(row) for row in rows if len(row) > 1)
        # Where a line has tabs, its spaces may be part of a heading such as "Calf ID".
        early = [rows[k] for k, line in enumerate(lines[:10]) if separator != WHITESPACE or "\t" not in line]
        has_id_heading = any(len(row) > 1 and names_ids(row, ID_NAMES) for row in early)
        if has_id_heading and 2 * widths.total() > len(rows):
            return separator
        agreeing[separator] = max(widths.values(), default=0)
    return max(agreeing, key=agreeing.__getitem__) if any(agreeing.values()) else WHITESPACE


def find_header(rows: Sequence[list[str]], id_names: Sequence[str] = ID_NAMES) -> int:
    """Return the index of the header: the first row about as wide as the table, unless a later one names the IDs."""
    filled = [sum(map(bool, row)) for row in rows]
    usual = sorted(filled)[len(filled) * 3 // 4]
    wide = [k for k, count in enumerate(filled) if count >= max(2, 0.6 * usual)] or [0]
    named = (k for k, row in enumerate(rows[:20]) if k in wide and names_ids(row, id_names))
    return next(named, wide[0])


def names_ids(row: list[str], id_names: Sequence[str]) -> bool:
    """A row with a number in it is a title or a record, even if it has the word "cow"."""
    return any(plain(cell) in id_names for cell in row[:50]) and not any(map(_NUMBER.fullmatch, row[:50]))


def find_id_column(header: Sequence[str]) -> int | None:
    names = [plain(cell) for cell in header[:200]]
    return next((names.index(name) for name in ID_NAMES if name in names), None)


def named_column(file: str, header: Sequence[str], wanted: str) -> int:
    """Return the column that the user gave as `id_column`."""
    for spelt in (str.casefold, plain):
        names = [spelt(cell) for cell in header]
        if spelt(wanted.strip()) and spelt(wanted.strip()) in names:
            return names.index(spelt(wanted.strip()))
    listed = ", ".join(cell[:40].encode("utf-8", "replace").decode() for cell in header[:30] if cell)
    raise InputError(f"{file} has no column {wanted[:100]!r}. Set `id_column` to one of: {listed}.")
