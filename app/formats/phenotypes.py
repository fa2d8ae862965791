"""Phenotype tables as people save them: delimited text or .xlsx."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

import numpy as np

from app.core.errors import InputError
from app.core.genotypes.joining import examples
from app.core.phenotypes.table import Table
from app.formats import cells, headers, text, workbook
from app.formats.columns import Columns, tidy
from app.formats.limits import Limits
from app.formats.sources import Source, open_sources

Row = tuple[int, list[str]]  # The line, and its cells.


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
    rows: Iterable[Row]
    if workbook.is_workbook(source):
        separator, rows = "", enumerate(workbook.sheet_rows(source, sheet), 1)
    else:
        separator, rows = _text_rows(source)
    warnings: list[str] = []
    header, lines, columns = _columns(source, rows, separator, id_column, warnings)
    at = _id_column(source.name, header, id_column, warnings)
    animals = _animals(source.name, columns[at], lines, warnings)
    kept = _named_columns(source.name, header, columns, at, warnings)
    tidied = tidy(
        Columns(source.name, lines, kept), separator=separator, missing=missing, decimal=decimal, day_first=day_first
    )
    return PhenotypeFile(Table(animals, np.array(lines), tidied), warnings)


def _text_rows(source: Source) -> tuple[str, Iterator[Row]]:
    if not source.is_text:
        raise InputError(f"{source.name} is not a text table or an .xlsx workbook. Save it as one of those.")
    content = text.decode(source.whole(), source.name).replace("\r\r\n", "\n").rstrip("\x1a")
    lines = io.StringIO(content, newline=None)
    sample = [line.rstrip("\n") for line in islice(lines, 1000) if line.strip() and not line.startswith("# ")]
    separator = headers.find_separator(sample[:100])
    lines.seek(0)

    def rows() -> Iterator[Row]:
        if separator == headers.WHITESPACE:
            yield from ((k, headers.split(line.rstrip("\n"), separator)) for k, line in enumerate(lines, 1))
            return
        reader, line = csv.reader(lines, delimiter=separator, skipinitialspace=True), 1
        try:
            for row in reader:
                if reader.line_num > line and any(cell.count(separator) > len(row) for cell in row):
                    raise csv.Error  # The quoted cell has swallowed whole rows.
                yield line, [cell.strip() for cell in row]
                line = reader.line_num + 1
        except csv.Error:
            raise InputError(
                f"{source.name}, line {line}: a quote is not closed, or a cell is too long. Correct it."
            ) from None

    return separator, rows()


def _columns(
    source: Source, rows: Iterable[Row], separator: str, id_column: str | None, warnings: list[str]
) -> tuple[list[str], list[int], list[Sequence[str]]]:
    """Return the header, each record's line, and the columns."""
    filled = _filled(source, rows)
    head = list(islice(filled, 100))
    if len(head) < 2:
        raise InputError(f"{source.name} has no records. It needs a header, and then one row for each record.")
    at = headers.find_header([row for _, row in head], [headers.plain(id_column)] if id_column else headers.ID_NAMES)
    (header_line, header), body = head[at], head[at + 1 :]
    if at:
        warnings.append(f"The header is on line {header_line}; what stands above it was passed over.")
    named = headers.trimmed(header)
    if len(named) < 2 or not body or all(cells.is_numeric([cell]) for cell in named[1:] if cell):
        if headers.find_id_column(named) is None or len(named) < 2 or not body:
            raise InputError(
                f"{source.name}, line {header_line}: expected a header that names the ID column and at least one more, "
                f"with records below it, not {text.shown((separator or ' ').join(named))}. Add the header."
            )
    if all(len(row) == len(header) + 1 for _, row in body) and any(row[-1] for _, row in body):
        if separator == "," and not any("." in cell for _, row in body for cell in row) and _split_decimals(body):
            raise InputError(f"{source.name}, line {body[0][0]}: a field too many. Put quotes around decimal commas.")
        header, named = ["", *header], ["", *named]  # R leaves out the heading of the row names.
    lines, records = [], []
    for line, row in chain(body, filled):
        if row == header:  # Files put end to end repeat it.
            continue
        if len(row) < len(named) or any(row[len(header) :]):
            raise InputError(
                f"{source.name}, line {line}: {len(row)} fields where the header has {len(named)}. The file may be "
                "truncated, or a cell may hold the separator; correct that line."
            )
        lines.append(line)
        records.append(row if len(row) == len(header) else (row + [""] * len(header))[: len(header)])
        source.limits.check("max_phenotype_cells", len(lines) * len(header), f"{source.name} has too many cells")
    if not records:
        raise InputError(f"{source.name} has no records. It needs a header, and then one row for each record.")
    return header, lines, list(zip(*records, strict=True))


def _split_decimals(body: list[Row]) -> bool:
    return all(row[-1].isdigit() and row[-2].lstrip("-").isdigit() for _, row in body)


def _filled(source: Source, rows: Iterable[Row]) -> Iterator[Row]:
    """Pass over empty rows and comments."""
    n_cells, limits = 0, source.limits
    for line, row in rows:
        n_cells += len(row) or 1
        if n_cells > limits.max_phenotype_cells or len(row) > limits.max_phenotype_columns:
            limits.check("max_phenotype_cells", n_cells, f"{source.name} has too many cells")
            limits.check("max_phenotype_columns", len(row), f"{source.name}, line {line}, has too many columns")
        if any(row) and not (row[0].startswith("# ") or (row[0] == "#" and line < 50 and not _numbered(row))):
            yield line, row


def _numbered(row: list[str]) -> bool:
    """A header may start with a column of row numbers named "#"."""
    return headers.find_id_column(row) == 1


def _id_column(file: str, header: list[str], wanted: str | None, warnings: list[str]) -> int:
    if wanted is not None:
        names = [name.casefold() for name in header]
        if wanted.strip().casefold() not in names:
            listed = ", ".join(name[:40] for name in header[:50] if name)
            raise InputError(f"{file} has no column {wanted!r}. Set `id_column` to one of: {listed}.")
        return names.index(wanted.strip().casefold())
    at = headers.find_id_column(header)
    if at is None or sum(headers.plain(name) in headers.ID_NAMES for name in header) > 1:
        warnings.append(f"Column {header[at or 0]!r} was taken for the animals' IDs; `id_column` can name another.")
    return at or 0


def _animals(file: str, ids: Sequence[str], lines: list[int], warnings: list[str]) -> np.ndarray:
    for line, animal in zip(lines, ids, strict=True):
        if not 0 < len(animal) <= text.MAX_NAME or "\n" in animal:
            fault = (
                f"the ID is past the limit of one line of {text.MAX_NAME} characters"
                if animal
                else "the record has no ID"
            )
            raise InputError(f"{file}, line {line}: {fault}. Correct it, or name the ID column in `id_column`.")
    if rounded := [animal for animal in dict.fromkeys(ids) if re.fullmatch(r"[0-9][.,][0-9]+[eE]\+[0-9]+", animal)]:
        warnings.append(
            f"A spreadsheet seems to have rounded these IDs, which will match no animal: {examples(rounded)}."
        )
    return np.array(ids)


def _named_columns(
    file: str, header: list[str], columns: list[Sequence[str]], id_column: int, warnings: list[str]
) -> dict[str, Sequence[str]]:
    kept, seen = {}, {header[id_column].casefold(), "animal_id"}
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
