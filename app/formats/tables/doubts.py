"""Warnings about what was read as it stands, but is seldom what the user meant."""

import re

import numpy as np

from app.core.names import examples, first_occurrences
from app.core.phenotypes.table import Table

_ROUNDED = re.compile(r"[0-9][.,][0-9]+[eE]\+[0-9]+")


def about_ids(animals: np.ndarray) -> list[str]:
    rounded = list(filter(_ROUNDED.fullmatch, dict.fromkeys(animals.tolist())))
    if not rounded:
        return []
    return [f"A spreadsheet seems to have rounded these IDs: {examples(rounded)}. Import the ID column as text."]


def about_records(table: Table) -> list[str]:
    warnings = about_ids(table.animals) + _copies(table)
    for column in table.columns:
        warnings += _letter_case(column, table.labels(column)) + table.doubtful_codes(column)
    return warnings


def _copies(table: Table) -> list[str]:
    """Rows pasted twice would count as repeated records."""
    first = np.zeros(len(table.animals), np.int64)  # The first row that is the same in all columns so far.
    for labels in (table.animals, *table.cells.values()):
        first = first_occurrences(first * len(first) + first_occurrences(labels))
        if not (copies := first != np.arange(len(first))).any():
            return []
    row = copies.argmax()
    return [
        f"Rows that repeat another in every column: {copies.sum():,}, such as line {table.lines[row]}, which repeats "
        f"line {table.lines[first[row]]}. Each counts as a record; remove any that are copies."
    ]


def _letter_case(column: str, labels: np.ndarray) -> list[str]:
    seen: dict[str, str] = {}
    for label in dict.fromkeys(labels.tolist()):
        if (first := seen.setdefault(label.casefold(), label)) != label:
            return [f"Column {column!r} has both {first!r} and {label!r}, which count as different classes."]
    return []
