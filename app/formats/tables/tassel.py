"""TASSEL's tables of traits, whose header is spread over lines with tags such as <Phenotype> and <Trait>."""

from itertools import takewhile
from typing import NamedTuple

from app.core.errors import InputError
from app.formats import headers
from app.formats.tables.rows import Row

_FIRST_TAGS = ("<phenotype", "<trai", "<cov", "<fac", "<data", "<numeric", "<head", "<use", "<format")


class Heading(NamedTuple):
    n_rows: int
    names: list[str]
    id_column: str
    missing: tuple[str, ...]  # The codes that the layout has for no record.


def heading(file: str, head: list[Row]) -> Heading | None:
    """Return what a table's first rows say if it is TASSEL's, and otherwise None."""
    rows = [headers.trimmed(row) for _, row in head]
    if not rows[0][0].lower().startswith(_FIRST_TAGS):
        return None
    if rows[0][0].lower().startswith("<phenotype"):
        return _typed(file, rows)
    tagged = list(takewhile(lambda row: row[0].startswith("<"), rows))
    names = [row[1:] for row in tagged if row[0].lower().startswith(("<trai", "<marker"))]
    if not names:
        return None
    # A line <Header name=env> tells apart the columns of one trait.
    levels = [row[-len(names[0]) :] for row in tagged if row[0].lower().startswith("<head")]
    joined = [" ".join(parts) for parts in zip(names[0], *levels, strict=False)]
    return Heading(len(tagged), ["Taxa", *joined], "Taxa", ("-99", "-999"))


def _typed(file: str, rows: list[list[str]]) -> Heading:
    """After <Phenotype> come each column's type and then its name."""
    types = [kind.lower() for kind in rows[1]] if len(rows) > 2 else []
    if "taxa" not in types or len(types) != len(rows[2]):
        raise InputError(
            f"{file} starts with TASSEL's <Phenotype>, so it needs a line of types, one of them taxa, and then a line "
            "with as many names. Correct those lines."
        )
    return Heading(3, rows[2], rows[2][types.index("taxa")], ())
