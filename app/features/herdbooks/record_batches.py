"""Adding records to a herd book."""

import numpy as np

from app.contracts.samples import Finding, finding
from app.core.errors import InputError
from app.core.names import examples, first_occurrences
from app.core.phenotypes.batches import check_key, column_id, column_names, merge_records, same_cells
from app.core.phenotypes.table import Table
from app.features.herdbooks.arrival import MAX_LISTED, Arrival
from app.features.herdbooks.ledger import Ledger
from app.features.herdbooks.tables import Batch

MAX_SHARED_KEYS = 0.2  # Of a file's rows. With more, the key does not tell its records apart.
FEW_ROWS = 20


def add_records(ledger: Ledger, batch: Batch, new: Table) -> Arrival:
    key = ledger.record_key
    check_key(new, key, batch.name)
    _check_distinct_columns(new, batch.name)
    earlier = list(ledger.tables_of(ledger.register.rows_of(new.animals)).values())
    merged = merge_records([*earlier, new], key)
    records = merged.records[-len(new.animals) :]
    checks = _shared_keys(new, records, batch.name)
    before = merge_records(earlier, key).table if earlier else None
    known = np.unique(records[records < len(before.animals)]) if before else records[:0]
    n_changed, changes = _changes(before, merged.table, known) if before else (0, [])

    after = ledger.extended([(batch, new)])
    checks += _strangers(ledger, new)
    warnings = _new_columns(ledger, new)
    if key is None and len(known):
        warnings.append(f"{len(known):,} rows repeat an earlier batch's in every column, and count once.")
    n_new = len(np.unique(records)) - len(known)
    if key is None and before is not None and (again := _recorded_again(before, merged.table)):
        warnings.append(
            f"{len(again):,} animals had a record already, and now have another: {examples(again)}. If these are "
            "corrections, give the herd book a `record_key`."
        )
    return Arrival(after, n_new, n_changed, len(known) - n_changed, changes, checks, warnings)


def _check_distinct_columns(new: Table, name: str) -> None:
    """Merging would put the later column's values under the earlier's name."""
    first_spellings = column_names([new])
    for column in new.columns:
        first = first_spellings[column_id(column)]
        if first != column:
            raise InputError(
                f"{name} has the columns {first!r} and {column!r}, which a herd book takes for one. Rename one."
            )


def _shared_keys(new: Table, records: np.ndarray, name: str) -> list[Finding]:
    """Name the rows that overrule another of the same file."""
    first = first_occurrences(records)
    differs = np.zeros(len(first), bool)
    for cells in new.cells.values():
        differs |= cells != cells[first]
    rows = np.flatnonzero(differs)
    if len(rows) > max(FEW_ROWS, MAX_SHARED_KEYS * len(records)):
        raise InputError(
            f"In {name}, {len(rows):,} of {len(records):,} rows have the animal and `record_key` of another row, such "
            f"as lines {new.lines[first[rows[0]]]} and {new.lines[rows[0]]}, and would overwrite it. Add to the herd "
            "book's `record_key` a column that tells an animal's records apart, such as the date."
        )
    return [
        finding(
            new.animals[row],
            "same_key",
            f"Lines {new.lines[first[row]]} and {new.lines[row]} are the same record of {new.animals[row]}, with "
            "other values. The later counts.",
        )
        for row in rows.tolist()
    ]


def _changes(before: Table, after: Table, records: np.ndarray) -> tuple[int, list[Finding]]:
    blank = np.full(len(before.animals), "")
    cells = {name: (before.cells.get(name, blank)[records], now[records]) for name, now in after.cells.items()}
    differs = {name: ~same_cells(*pair) for name, pair in cells.items()}
    changed = np.flatnonzero(np.logical_or.reduce([np.zeros(len(records), bool), *differs.values()]))
    changes = []
    for k in changed[:MAX_LISTED].tolist():
        animal = after.animals[records[k]]
        said = [
            f"{name} was {a[k] or 'blank'}, is {b[k] or 'blank'}" for name, (a, b) in cells.items() if differs[name][k]
        ]
        changes.append(finding(animal, "corrected", f"{animal}, line {after.lines[records[k]]}: {'; '.join(said)}."))
    return len(changed), changes


def _recorded_again(before: Table, after: Table) -> list[str]:
    """Return the animals that get a second record, if the table had one an animal until now."""
    if len(np.unique(before.animals)) < len(before.animals):
        return []
    return np.intersect1d(before.animals, after.animals[len(before.animals) :]).tolist()


def _strangers(ledger: Ledger, new: Table) -> list[Finding]:
    """Once there is a pedigree, an animal that is in none may be a misspelt one."""
    if not ledger.register.has_row.any():
        return []
    animals = np.unique(new.animals)
    return [
        finding(animal, "unknown_animal", f"{animal} is in no earlier batch. Check its ID, or add its pedigree.")
        for animal in animals[ledger.register.rows_of(animals) < 0].tolist()
    ]


def _new_columns(ledger: Ledger, new: Table) -> list[str]:
    known = column_names(list(ledger.tables.values()))
    added = [name for name in new.columns if column_id(name) not in known]
    if not known or not added:
        return []
    return [f"These columns are new to the herd book: {examples(added)}. It had {', '.join(known.values())}."]
