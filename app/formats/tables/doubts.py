"""Warnings about what was read as it stands, but is seldom what the user meant."""

import re

import numpy as np

from app.core.names import examples, first_occurrences
from app.core.phenotypes.table import Table

_ROUNDED = re.compile(r"[0-9][.,][0-9]+[eE]\+[0-9]+")
_PUNCTUATION = re.compile(r"(?<![0-9])[\s.,;:_'’]|[\s.,;:_'’](?![0-9])|(?<=[^\W0-9])-(?=\w)")  # Not that of 1.2 or A-.


def about_ids(animals: np.ndarray) -> list[str]:
    distinct = list(dict.fromkeys(animals.tolist()))
    rounded = list(filter(_ROUNDED.fullmatch, distinct))
    # Excel keeps 15 digits of a number, and writes zeros for the rest.
    long = [animal for animal in distinct if len(animal) > 15 and animal.isdigit()]
    if len(long) > 2 and not any(animal[15:].strip("0") for animal in long):
        rounded += long
    if not rounded:
        return []
    return [f"A spreadsheet seems to have rounded these IDs: {examples(rounded)}. Import the ID column as text."]


def about_records(table: Table) -> list[str]:
    warnings = about_ids(table.animals) + _copies(table)
    for column in table.columns:
        warnings += _spellings(column, table.labels(column)) + table.doubtful_codes(column)
    return warnings


def _copies(table: Table) -> list[str]:
    """Rows pasted twice would count as repeated records."""
    first = np.zeros(len(table.animals), np.int64)  # The first row that is the same in all columns so far.
    for labels in (table.animals, *table.cells.values()):
        keys = first * len(first) + first_occurrences(labels)
        _, firsts, kinds = np.unique(keys, return_index=True, return_inverse=True)
        first = firsts[kinds]
        copies = first != np.arange(len(first))
        if not copies.any():
            return []
    row = copies.argmax()
    return [
        f"Rows that repeat another in every column: {copies.sum():,}, such as line {table.lines[row]}, which repeats "
        f"line {table.lines[first[row]]}. Each counts as a record; remove any that are copies."
    ]


def _spellings(column: str, labels: np.ndarray) -> list[str]:
    """Find two classes that differ only in letter case, spaces or punctuation."""
    seen: dict[str, str] = {}
    for label in dict.fromkeys(labels.tolist()):
        if label.lower() == label.upper():  # Numbers and dates have no letters, and their punctuation counts.
            continue
        first = seen.setdefault(_PUNCTUATION.sub("", label.casefold()), label)
        if first != label:
            return [f"Column {column!r} has both {first!r} and {label!r}, which count as different classes."]
    return []
