"""Phenotype tables as people save them: delimited text or .xlsx."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from app.core.errors import InputError
from app.core.phenotypes.table import Table
from app.formats import families, headers, text
from app.formats.limits import Limits
from app.formats.tables import doubts
from app.formats.tables.columns import Columns, tidy
from app.formats.tables.sheets import Sheet, read_sheet


@dataclass(frozen=True)
class PhenotypeFile:
    table: Table
    warnings: list[str]


def read_phenotypes(
    name: str,
    path: Path,
    *,
    columns: Sequence[str] = (),
    id_column: str | None = None,
    missing: Sequence[str] = (),
    decimal: str | None = None,
    day_first: bool | None = None,
    sheet: str | None = None,
    limits: Limits = Limits(),  # noqa: B008 (frozen)
) -> PhenotypeFile:
    """Read a table of records. The options settle what the file itself leaves open; `columns` stands for a header."""
    if decimal not in (None, ".", ","):
        raise InputError(f"`decimal` is {decimal!r}; give `.` or `,`, or leave it out.")
    id_names: Sequence[str] = headers.ID_NAMES
    if id_column and not families.is_asked_for(id_column):
        id_names = [headers.plain(id_column)]
    found = read_sheet(name, path, limits=limits, sheet=sheet, columns=columns, id_names=id_names)
    id_column = id_column or found.id_column
    family_columns = families.columns(found.header, id_column)
    at = family_columns[1] if family_columns else _id_column(found, id_column)
    _drop_summaries(found, at)
    animals = _animals(found, at)
    if family_columns:
        family = np.array([cell[: text.MAX_NAME] for cell in found.columns[family_columns[0]]])
        animals = families.resolve(found.file, family, animals, id_column)
    tidied = tidy(
        Columns(found.file, limits, found.lines, _named_columns(found, at)),
        separator=found.separator,
        missing=[*missing, *found.missing],
        decimal=decimal,
        day_first=day_first,
    )
    table = Table(animals, np.array(found.lines), tidied)
    return PhenotypeFile(table, found.warnings + doubts.about_records(table))


def _id_column(sheet: Sheet, wanted: str | None) -> int:
    header = sheet.header
    if wanted is not None:
        return headers.named_column(sheet.file, header, wanted)
    at = headers.find_id_column(header)
    if at is None and headers.plain(header[0]) in headers.ROW_NUMBER_NAMES and _counts_rows(sheet.columns[0]):
        raise InputError(
            f"{sheet.file}: the first column only numbers the rows, and no other is headed as the animals' IDs. Name "
            "their column in `id_column`, or head it `animal_id`."
        )
    id_headings = [headers.plain(name) for name in header if headers.plain(name) in headers.ID_NAMES]
    is_certain = id_headings in (["animalid"], ["iid"]) or (at == 0 and len(id_headings) == 1)
    at = at or 0
    if not is_certain:
        sheet.warnings.append(f"Column {header[at]!r} was taken for the animals' IDs; `id_column` can name another.")
    return at


def _counts_rows(column: Sequence[str]) -> bool:
    return any(all(cell == str(k) for k, cell in enumerate(column, start)) for start in (0, 1))


def _drop_summaries(sheet: Sheet, id_column: int) -> None:
    while len(sheet.lines) > 1 and headers.plain(sheet.columns[id_column][-1]) in headers.SUMMARY_NAMES:
        line = sheet.lines.pop()
        for column in sheet.columns:
            column.pop()
        sheet.warnings.append(f"Line {line} was taken for a summary of the records, and passed over.")


def _animals(sheet: Sheet, id_column: int) -> np.ndarray:
    advice = "Correct it, or name the ID column in `id_column`."
    for line, animal in zip(sheet.lines, sheet.columns[id_column], strict=True):
        if not animal:
            raise InputError(f"{sheet.file}, line {line}: the record has no ID. {advice}")
        if len(animal) > text.MAX_NAME or "\n" in animal:
            raise InputError(
                f"{sheet.file}, line {line}: the ID is past the limit of one line of {text.MAX_NAME} characters. "
                + advice
            )
    return np.array(sheet.columns[id_column])


def _named_columns(sheet: Sheet, id_column: int) -> dict[str, Sequence[str]]:
    kept: dict[str, Sequence[str]] = {}
    seen = {sheet.header[id_column].casefold(), "animal_id"}
    for k, (heading, column) in enumerate(zip(sheet.header, sheet.columns, strict=True)):
        name = " ".join(heading.split())
        if k == id_column:
            continue
        if not name:
            if any(column):
                sheet.warnings.append(f"Column {k + 1} has no heading and was left out.")
            continue
        where = f"{sheet.file}: the name of column {k + 1}, {text.shown(name)},"
        if len(name) > text.MAX_NAME:
            raise InputError(f"{where} is too long. Rename it.")
        if name.casefold() in seen:
            raise InputError(f"{where} is already that of another column, or of the IDs. Rename it.")
        seen.add(name.casefold())
        kept[name] = column
    return kept
