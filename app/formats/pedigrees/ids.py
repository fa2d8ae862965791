"""The IDs of a pedigree's animals and parents, and its codes for an unknown parent."""

import re
from collections.abc import Sequence, Set

import numpy as np

from app.core.errors import InputError
from app.core.names import examples
from app.formats import text

_UNKNOWN_WORDS = frozenset({"*", "unknown", "unk", "none", "missing", "nil", "\\n", "unbekannt", "inconnu"})
_is_code = re.compile(r"0+(?:[.,]0+)?|-[0-9]+(?:[.,]0+)?").fullmatch
# pandas writes a column with blanks as 17.0, and R writes 100000 as 1e+05.
_is_float = re.compile(r"[0-9]{1,15}\.0+|[1-9]e\+0[5-9]").fullmatch
_is_rounded = re.compile(r"[0-9](?:[.,][0-9]+)?[eE]\+[1-9][0-9]").fullmatch


def read_ids(
    file: str, animals: list[str], parents: list[list[str]], lines: Sequence[int], absent: Set[str], warnings: list[str]
) -> tuple[np.ndarray, np.ndarray]:
    """Return the animals (n_rows,) and parents (n_rows, 2), "" where unknown. `absent` is in lower case."""
    own = set(animals)
    named = [set(column) for column in parents]
    every = own.union(*named)
    _check(file, every, [animals, *parents], lines)
    unknown = {cell for cell in every if cell.casefold() in absent or cell.casefold() in _UNKNOWN_WORDS}
    codes = set(filter(_is_code, every)) - unknown
    unknown |= codes - _real_animals(codes & own, named, unknown | codes)
    if len(groups := sorted(code for code in codes & unknown if code.startswith("-"))) > 1:
        warnings.append(
            f"Negative numbers were taken for unknown parents: {examples(groups)}. Training groups those itself."
        )
    respelt = dict.fromkeys(unknown, "")
    if not any(_is_float(cell) and "." in cell for cell in own - unknown):
        respelt |= {cell: str(int(float(cell))) for cell in every - unknown if _is_float(cell)}
    columns = [np.array([respelt.get(cell, cell) for cell in column]) for column in (animals, *parents)]
    return columns[0], np.column_stack(columns[1:])


def _real_animals(codes: set[str], named: list[set[str]], unknown: set[str]) -> set[str]:
    """An animal may be numbered 0 if it has a row, is not both a sire and a dam, and another code means unknown."""
    sires, dams = named
    if not (unknown - codes) & sires & dams:
        return set()
    return codes - (sires & dams)


def _check(file: str, ids: set[str], columns: list[list[str]], lines: Sequence[int]) -> None:
    wrong = {cell for cell in ids if len(cell) > text.MAX_NAME or "\n" in cell or _is_rounded(cell)}
    if not wrong:
        return
    line, cell = next((line, cell) for line, *row in zip(lines, *columns, strict=True) for cell in row if cell in wrong)
    if _is_rounded(cell):
        fault = "has been rounded by a spreadsheet, so animals cannot be told apart. Import the ID columns as text."
    else:
        fault = f"is past the limit of one line of {text.MAX_NAME} characters. Check the separators."
    raise InputError(f"{file}, line {line}: the ID {text.shown(cell)} {fault}")
