"""Pedigrees as people keep them: delimited text or .xlsx, with a header or none."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from app.core.errors import InputError
from app.core.population.rows import PedigreeRows
from app.formats import families
from app.formats.limits import Limits
from app.formats.pedigrees.births import read_births
from app.formats.pedigrees.ids import read_ids
from app.formats.pedigrees.layout import read_layout
from app.formats.pedigrees.sexes import read_sexes
from app.formats.sources import open_sources
from app.formats.tables.columns import MAX_CELL, MISSING


@dataclass(frozen=True)
class PedigreeFile:
    rows: PedigreeRows
    warnings: list[str]


def read_pedigree(
    name: str,
    path: Path,
    *,
    columns: Sequence[str] = (),
    id_column: str | None = None,
    missing: Sequence[str] = (),
    day_first: bool | None = None,
    sheet: str | None = None,
    limits: Limits = Limits(),  # noqa: B008 (frozen)
) -> PedigreeFile:
    """Read a pedigree's rows, unchecked. `columns` names its columns in order, in place of any header."""
    source, *others = open_sources([(name, path)], limits)
    if others:
        raise InputError(f"{name} holds {len(others) + 1} files. Send the pedigree alone.")
    warnings: list[str] = []
    lines, cells = read_layout(source, sheet, columns, id_column, warnings)
    blank = [""] * len(lines)
    absent = MISSING | {word.strip().casefold() for word in missing}
    parent_cells = [cells.get(parent, blank) for parent in ("sire", "dam")]
    animals, parents = read_ids(source.name, cells["animal"], parent_cells, lines, absent, warnings)
    kept = _rows_with_an_animal(source.name, animals, parents, lines, warnings)
    if "family" in cells:
        family = np.array(cells["family"])
        animals = families.resolve(source.name, family, animals, id_column)
        if families.is_asked_for(id_column):
            parents = np.where(parents == "", "", family[:, None] + "_" + parents)
    sex = read_sexes(_labels(cells.get("sex", blank), absent).tolist(), animals, parents, warnings)
    born = read_births(source.name, cells.get("born", blank), lines, absent, day_first, warnings)
    breed = _labels(cells.get("breed", blank), absent)
    herd = _labels(cells.get("herd", blank), absent)
    arrays = [animals, parents, sex, born, breed, herd, np.array(lines)]
    return PedigreeFile(PedigreeRows(*(array[kept] for array in arrays)), warnings)


def _rows_with_an_animal(
    file: str, animals: np.ndarray, parents: np.ndarray, lines: list[int], warnings: list[str]
) -> np.ndarray:
    """Some programs give the unknown parent a row of its own, which says nothing."""
    nameless = animals == ""
    orphaned = nameless & (parents != "").any(axis=1)
    if orphaned.any() or nameless.all():
        raise InputError(
            f"{file}, line {lines[orphaned.argmax()]}: the row has no animal, or an ID that means unknown. Correct it."
        )
    if nameless.any():
        first = lines[nameless.argmax()]
        warnings.append(f"Rows with no animal were passed over: {nameless.sum():,}, such as line {first}.")
    return ~nameless


def _labels(column: list[str], absent: frozenset[str]) -> np.ndarray:
    """pandas writes herd 7 as 7.0 in a column with blanks."""
    respelt = {cell: "" if cell.casefold() in absent else cell[:MAX_CELL].removesuffix(".0") for cell in set(column)}
    return np.array([respelt[cell] for cell in column])
