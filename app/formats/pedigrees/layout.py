"""Cut a pedigree file into its columns of text."""

from collections.abc import Iterable, Sequence
from itertools import chain, islice

from app.core.errors import InputError
from app.formats import headers
from app.formats.pedigrees import headings
from app.formats.sources import Source
from app.formats.tables.rows import Row, read_rows


def read_layout(
    source: Source, sheet: str | None, names: Sequence[str], id_column: str | None, warnings: list[str]
) -> tuple[list[int], dict[str, list[str]]]:
    """Return each row's line, and the cells of each role that the file has: animal, sire, dam, sex and so on."""
    _refuse_too_long(source)
    _, rows = read_rows(source, sheet)
    head = list(islice(rows, 100))
    header, start = _find_header([row for _, row in head])
    if len(head) == start:
        raise InputError(f"{source.name} has no animals. It needs one row for each, with its sire and its dam.")
    if start > bool(header):
        warnings.append(f"The table starts on line {head[start - bool(header)][0]}; what is above was passed over.")
    width = len(header) or len(head[start][1])
    lines, columns = _columns(source, chain(head[start:], rows), header, width)
    if len(lines) > 1 and any(headers.plain(column[-1]) in ("total", "totals", "grandtotal") for column in columns):
        warnings.append(f"Line {lines.pop()} was taken for a total, and passed over.")
        columns = [column[:-1] for column in columns]
    if names and header:
        warnings.append(f"Line {head[start - 1][0]} was taken for a header, and `columns` stands in its place.")
    if names:
        roles = headings.by_names(source.name, names, width)
    elif header:
        roles = headings.by_heading(source.name, header, columns, id_column, warnings)
    else:
        roles = headings.by_content(source.name, columns, warnings)
    for parent in {"sire", "dam"} - roles.keys():
        warnings.append(f"The file has no column for the {parent}, so every {parent} counts as unknown.")
    # Each cell of an array takes the room of the longest.
    n_characters = len(lines) * sum(max(map(len, columns[at])) for at in roles.values())
    source.limits.check("max_phenotype_bytes", n_characters // 2, f"{source.name} has too long cells")
    return lines, {role: columns[at] for role, at in roles.items()}


def _refuse_too_long(source: Source) -> None:
    """Count the lines before any is parsed. The margin is for a header and titles."""
    n_lines = 0
    for piece in source.pieces(2**22) if source.is_text else ():
        n_lines += piece.count(b"\n")
        source.limits.check("max_pedigree_rows", n_lines - 100, f"{source.name} has too many rows")


def _find_header(rows: list[list[str]]) -> tuple[list[str], int]:
    """Return the header, or [] if there is none, and the index of the first animal's row."""
    at = next((k for k, row in enumerate(rows[:20]) if headings.is_header(row, rows)), None)
    if at is None:
        # A title has one cell filled, as a founder's row may have, but has several words or is short of the table.
        at = next((k for k, row in enumerate(rows) if not _is_title(row, len(rows[-1]))), 0)
        if not rows or not headings.is_other_header(rows[at], rows[at + 1 :]):
            return [], at
    header = rows[at]
    below = rows[at + 1 :]
    if header[0] == "#" and all(len(row) < len(header) for row in below):
        header = header[1:]
    # R leaves out the heading of the row names.
    if below and all(len(row) == len(header) + 1 for row in below) and any(row[-1] for row in below):
        header = ["", *header]
    return header, at + 1


def _is_title(row: list[str], width: int) -> bool:
    return not any(row[1:]) and (len(row) < width or " " in row[0])


def _columns(source: Source, rows: Iterable[Row], header: list[str], width: int) -> tuple[list[int], list[list[str]]]:
    n_needed = len(headers.trimmed(header)) or width
    lines = []
    cells: list[str] = []
    for line, row in rows:
        if row == header:  # Files put end to end repeat it.
            continue
        if len(row) != width:
            if len(row) < n_needed or any(row[width:]):
                raise InputError(
                    f"{source.name}, line {line}: {len(row)} fields where the table has {n_needed}. The file may be "
                    "truncated, or a cell may hold the separator. Correct that line, with 0 for an unknown parent."
                )
            row = (row + [""] * width)[:width]
        lines.append(line)
        cells += row
    source.limits.check("max_pedigree_rows", len(lines), f"{source.name} has too many rows")
    return lines, [cells[at::width] for at in range(width)]
