"""Find the separator, the header and the ID column of a table that people made."""

import csv
import re
from collections.abc import Sequence

WHITESPACE = " "
SEPARATORS = ("\t", ";", ",", "|", WHITESPACE)

# Likeliest first. Compared by `plain`.
ID_NAMES = ("animalid", "animal", "iid", "id", "sampleid", "sample", "individual", "cowid", "cow", "taxa")

_WORD = re.compile(r'"((?:[^"]|"")*)"(?![^ \t])|([^ \t]+)')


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
    """Return the separator that cuts the most lines; commas come late, since they may be decimal marks."""
    bare = [re.sub(r'"[^"]*"', "x", line[:5000]).strip(" ") for line in lines]
    counts = [sum(separator in line for line in bare) for separator in SEPARATORS]
    wanted = max(counts[:-1])
    if 2 * wanted <= len(bare) and counts[-1] > wanted:
        return WHITESPACE
    separator = next(one for one, count in zip(SEPARATORS, counts, strict=True) if count >= 0.6 * wanted)
    # In "A1 2,5 3,1" every comma stands between digits, and the header has none.
    if separator == "," and counts[-1] > wanted and not any(re.search(r"\D,\D", line) for line in bare):
        return WHITESPACE
    return separator


def find_header(rows: Sequence[list[str]], id_names: Sequence[str] = ID_NAMES) -> int:
    """Return the index of the header: the first row about as wide as the table, unless a later one names the IDs."""
    filled = [sum(map(bool, row)) for row in rows]
    usual = sorted(filled)[len(filled) * 3 // 4]
    wide = [k for k, count in enumerate(filled) if count >= max(2, 0.6 * usual)] or [0]
    named = (k for k in wide[:10] if any(plain(cell) in id_names for cell in rows[k][:50]))
    return next(named, wide[0])


def find_id_column(header: Sequence[str]) -> int | None:
    names = [plain(cell) for cell in header[:200]]
    return next((names.index(name) for name in ID_NAMES if name in names), None)
