"""One table from records that came in batches.

With a `key`, the animal and those columns identify a record, and a later row replaces the cells that its file has.
Without one, or where a row's key is blank, only a row that repeats an earlier batch's in every cell is the same record.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from app.core.errors import InputError
from app.core.names import first_occurrences
from app.core.phenotypes.table import Table, is_number

MAX_EXACT_DIGITS = 15  # Longer numbers are IDs, which a float would round.


@dataclass(frozen=True, eq=False)
class MergedRecords:
    table: Table
    sources: np.ndarray  # For each record, the last table that has it.
    records: np.ndarray  # For each row of the tables, end to end, its record.


def merge_records(tables: Sequence[Table], key: Sequence[str] | None) -> MergedRecords:
    """Records are in the order in which they first came. Columns match in any letter case."""
    sizes = [len(table.animals) for table in tables]
    batches = np.repeat(np.arange(len(tables)), sizes)
    animals = np.concatenate([table.animals for table in tables])
    names = column_names(tables)
    spellings = [{column_id(name): name for name in table.cells} for table in tables]
    stacked = {}
    for id in names:
        parts = zip(tables, spellings, sizes, strict=True)
        stacked[id] = np.concatenate([t.cells[own[id]] if id in own else np.full(n, "") for t, own, n in parts])
    firsts, records = np.unique(_identities(animals, stacked, batches, key), return_inverse=True)

    cells = {}
    for id, name in names.items():
        has_column = np.repeat([id in own for own in spellings], sizes)
        latest = _last_rows(records, has_column, len(firsts))
        cells[name] = np.where(latest < 0, "", stacked[id][latest])
    last = _last_rows(records, np.ones(len(records), bool), len(firsts))
    lines = np.concatenate([table.lines for table in tables])
    better = {names[column_id(name)]: end for table in tables for name, end in table.better.items()}
    return MergedRecords(Table(animals[firsts], lines[last], cells, better), batches[last], records)


def column_id(name: str) -> str:
    return name.strip().casefold().replace(" ", "_")


def column_names(tables: Sequence[Table]) -> dict[str, str]:
    """Return each column as it was first spelt, by its `column_id`."""
    names: dict[str, str] = {}
    for table in tables:
        for name in table.cells:
            names.setdefault(column_id(name), name)
    return names


def check_key(table: Table, key: Sequence[str] | None, name: str) -> None:
    present = column_names([table])
    if absent := [column for column in key or [] if column_id(column) not in present]:
        raise InputError(
            f"{name} has no column {absent[0]!r}, which is part of the herd book's `record_key`. Its columns are: "
            f"{', '.join(table.columns)}."
        )


def take_rows(table: Table, rows: np.ndarray) -> Table:
    cells = {name: column[rows] for name, column in table.cells.items()}
    return Table(table.animals[rows], table.lines[rows], cells, table.better)


def same_cells(before: np.ndarray, after: np.ndarray) -> np.ndarray:
    codes = _codes(np.concatenate([before, after]))
    return codes[: len(before)] == codes[len(before) :]


def _identities(
    animals: np.ndarray, cells: dict[str, np.ndarray], batches: np.ndarray, key: Sequence[str] | None
) -> np.ndarray:
    """Return, for each row, the first row of its record."""
    owners = first_occurrences(animals)
    first = np.arange(len(animals))
    keyed = np.full(len(animals), key is not None)
    key_cells = [cells[column_id(column)] for column in key or []]
    for column in key_cells:
        keyed &= column != ""
    rows = np.flatnonzero(keyed)
    first[rows] = rows[_alike(owners[rows], [column[rows] for column in key_cells])]

    rows = np.flatnonzero(~keyed & (np.bincount(owners)[owners] > 1))
    alike = _alike(owners[rows], [column[rows] for column in cells.values()])
    # Copies within one file are separate records, as in a plain upload: the second matches only a second.
    copies = _ranks(_paired(alike, batches[rows]))
    first[rows] = rows[_paired(alike, copies)]
    return first


def _alike(owners: np.ndarray, columns: list[np.ndarray]) -> np.ndarray:
    """Return, for each row, the first of the same animal with the same cells."""
    first = _firsts(owners)
    for column in columns:
        first = _paired(first, _codes(column))
    return first


def _paired(left: np.ndarray, right: np.ndarray) -> np.ndarray:
    """Return where each pair of numbers first occurs."""
    return _firsts(left * (right.max(initial=0) + 1) + right)


def _firsts(numbers: np.ndarray) -> np.ndarray:
    _, firsts, index = np.unique(numbers, return_index=True, return_inverse=True)
    return firsts[index]


def _codes(cells: np.ndarray) -> np.ndarray:
    """Number the distinct values; 1 and 1.0 are one."""
    firsts, index = np.unique(first_occurrences(cells), return_inverse=True)
    values = [_plain(cell) for cell in cells[firsts].tolist()]
    return first_occurrences(np.array(values, str))[index]


def _plain(cell: str) -> str:
    is_code = len(cell) > MAX_EXACT_DIGITS or (cell.startswith("0") and cell[1:2].isdigit())
    return repr(float(cell)) if is_number(cell) and not is_code else cell


def _ranks(groups: np.ndarray) -> np.ndarray:
    """Count each group's rows from 0."""
    order = np.argsort(groups, kind="stable")
    ranks = np.empty(len(groups), np.int64)
    ranks[order] = np.arange(len(groups)) - np.searchsorted(groups[order], groups[order])
    return ranks


def _last_rows(records: np.ndarray, marked: np.ndarray, n_records: int) -> np.ndarray:
    last = np.full(n_records, -1)
    np.maximum.at(last, records[marked], np.flatnonzero(marked))
    return last
