"""Phenotype tables as people save them: delimited text or .xlsx."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from app.core.errors import InputError
from app.core.phenotypes.table import Table
from app.formats import headers, text
from app.formats.limits import Limits
from app.formats.sources import open_sources
from app.formats.tables import doubts
from app.formats.tables.columns import Columns, tidy
from app.formats.tables.sheets import read_sheet

_SUMMARIES = ("total", "totals", "grandtotal", "sum", "mean", "average", "avg", "sd", "stdev", "count")


@dataclass(frozen=True)
class PhenotypeFile:
    table: Table
    warnings: list[str]


def read_phenotypes(
    name: str,
    path: Path,
    *,
    id_column: str | None = None,
    missing: Sequence[str] = (),
    decimal: str | None = None,
    day_first: bool | None = None,
    sheet: str | None = None,
    limits: Limits = Limits(),  # noqa: B008 (frozen)
) -> PhenotypeFile:
    """Read a table of records. `decimal`, `day_first` and `sheet` settle what the file itself leaves open."""
    if decimal not in (None, ".", ","):
        raise InputError(f"`decimal` is {decimal!r}; give `.` or `,`, or leave it out.")
    source, *others = open_sources([(name, path)], limits)
    if others:
        raise InputError(f"{name} holds {len(others) + 1} files. Send the phenotype table alone.")
    warnings: list[str] = []
    separator, header, lines, columns = read_sheet(source, sheet, id_column, warnings)
    at = _id_column(source.name, header, columns[0], id_column, warnings)
    while len(lines) > 1 and headers.plain(columns[at][-1]) in _SUMMARIES:
        warnings.append(f"Line {lines.pop()} was taken for a summary of the records, and passed over.")
        for column in columns:
            column.pop()
    animals = _animals(source.name, columns[at], lines)
    kept = _named_columns(source.name, header, columns, at, warnings)
    tidied = tidy(
        Columns(source.name, limits, lines, kept),
        separator=separator,
        missing=missing,
        decimal=decimal,
        day_first=day_first,
    )
    table = Table(animals, np.array(lines), tidied)
    return PhenotypeFile(table, warnings + doubts.about_records(table))


def _id_column(file: str, header: list[str], first: Sequence[str], wanted: str | None, warnings: list[str]) -> int:
    if wanted is not None:
        names = [name.casefold() for name in header]
        if wanted.strip().casefold() not in names:
            listed = ", ".join(name[:40] for name in header[:50] if name)
            raise InputError(f"{file} has no column {wanted!r}. Set `id_column` to one of: {listed}.")
        return names.index(wanted.strip().casefold())
    at = headers.find_id_column(header)
    counts_rows = any(all(cell == str(k) for k, cell in enumerate(first, start)) for start in (0, 1))
    if at is None and counts_rows and headers.plain(header[0]) in headers.ROW_NUMBER_NAMES:
        raise InputError(
            f"{file}: the first column only numbers the rows, and no other is headed as the animals' IDs. Name their "
            "column in `id_column`, or head it `animal_id`."
        )
    named = [headers.plain(name) for name in header if headers.plain(name) in headers.ID_NAMES]
    if named not in (["animalid"], ["iid"]) and (at != 0 or len(named) > 1):
        warnings.append(f"Column {header[at or 0]!r} was taken for the animals' IDs; `id_column` can name another.")
    return at or 0


def _animals(file: str, ids: Sequence[str], lines: list[int]) -> np.ndarray:
    for line, animal in zip(lines, ids, strict=True):
        if not 0 < len(animal) <= text.MAX_NAME or "\n" in animal:
            fault = (
                f"the ID is past the limit of one line of {text.MAX_NAME} characters"
                if animal
                else "the record has no ID"
            )
            raise InputError(f"{file}, line {line}: {fault}. Correct it, or name the ID column in `id_column`.")
    return np.array(ids)


def _named_columns(
    file: str, header: list[str], columns: list[list[str]], id_column: int, warnings: list[str]
) -> dict[str, Sequence[str]]:
    kept: dict[str, Sequence[str]] = {}
    seen = {header[id_column].casefold(), "animal_id"}
    for k, (name, column) in enumerate(zip(header, columns, strict=True)):
        name = " ".join(name.split())
        if k == id_column:
            continue
        if not name:
            if any(column):
                warnings.append(f"Column {k + 1} has no heading and was left out.")
        elif name.casefold() in seen or len(name) > text.MAX_NAME:
            fault = "is too long" if len(name) > text.MAX_NAME else "is already that of another column, or of the IDs"
            raise InputError(f"{file}: the name of column {k + 1}, {text.shown(name)}, {fault}. Rename it.")
        else:
            seen.add(name.casefold())
            kept[name] = column
    return kept
