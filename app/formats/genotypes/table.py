"""A table with a header: one row an animal or, when told, one row a marker."""

import re
from functools import partial

import numpy as np

from app.core.errors import InputError
from app.core.genotypes.sets import Genotypes, Markers
from app.core.names import examples
from app.formats import families, headers, text
from app.formats.genotypes import marker_rows, spelling
from app.formats.genotypes.call_file import COMPANIONS, CallFile
from app.formats.genotypes.calls import Calls
from app.formats.genotypes.grid import SUMMARY_ROWS, one_field_a_call, read_grid, without_summaries
from app.formats.genotypes.maps import CHROMOSOME_NAMES, MARKER_NAMES, POSITION_NAMES
from app.formats.genotypes.marker_rows import MarkerColumns
from app.formats.genotypes.scanner import CALL, SKIP, TEXT
from app.formats.genotypes.tokens import LineFormat, roles
from app.formats.headers import Header
from app.formats.sources import Source

# Headings of columns about the animal. Sex, as 1 or 2, would pass for a marker.
_DESCRIPTIONS = (
    *headers.ID_NAMES, "fid", "family", "name", "samplename", "sex", "gender", "breed", "herd", "group", "population",
    "pat", "mat", "sire", "dam", "birthdate", "phenotype", "chip", "callrate", "note", "notes", "comment", "comments",
    "remark", "remarks", *headers.SUMMARY_NAMES,
)  # fmt: skip
# How the common chips and programs name markers.
_MARKER_LIKE = re.compile(
    r"(?:snp|rs|ss|m|mk|mrk|marker|locus|loc|ax|affx|btb|bta|bovinehd|hapmap|oar|alga|asga|marc|h3ga|pz[a-z])"
    r"[-_. ]?[0-9]|(?:ars|bfgl|ua|gga)[-_.]|(?:chr|s)?[0-9]{1,2}[:_][0-9]{4}",
    re.I,
)
_CORNERS = ("", *MARKER_NAMES, *CHROMOSOME_NAMES)  # First headings that show a row to be the header.
_DOSAGE = re.compile(r"[012](?:\.[0-9]+)?")
_UNNAMED_COLUMN = re.compile("[VX]?[0-9]+")  # As R heads the columns of a matrix.
_ADVICE = "Correct it, declare it in `missing`, or remove the column if it is no marker."
_NOT_CALLS = (
    "Most of this file's cells are not calls such as 0, 1, 2, AB or AG. If they are records, send them as phenotypes; "
    "if they are genotypes, send the lab's own file, or check `format` and `missing`."
)


def recognises(source: Source) -> bool:
    """Tell a table of calls from the other tables that labs send with it."""
    lines = [line[:2000] for _, line in source.head]
    if not lines or source.suffix in COMPANIONS:
        return False
    separator = headers.find_separator(lines)
    rows = [headers.split(line, separator) for line in lines[-6:]]
    rows = [row for row in rows if row and headers.plain(row[0]) not in SUMMARY_ROWS]
    cells = rows[-1][1:] if rows else []
    n_calls = sum(bool(spelling.whole_call(cell, spelling.NO_CALLS).codings) for cell in cells)
    return 2 * n_calls > len(cells)


def read(file: CallFile) -> Genotypes:
    source = file.source
    header = _header(file)
    id_column, family_column = _id_columns(file, header.cells)
    is_labelled = file.format_given or file.id_column or headers.find_id_column(header.cells) is not None
    _check_orientation(file, header, by_names=not is_labelled)
    fields = _roles(file, header.cells, id_column, family_column)
    names = text.names([header.cells[k] for k in np.flatnonzero(fields == CALL)], source.name)
    advice = _ADVICE if recognises(source) else _NOT_CALLS
    coding = Calls(file.whole_call, is_unusable=spelling.has_long_allele, advice=advice)
    at = int(family_column is not None and family_column < id_column)
    texts, calls = read_grid(
        source,
        LineFormat(header.line, header.separator, fields),
        names,
        one_field_a_call(coding),
        by_marker=False,
        name=at,
        sift=partial(without_summaries, warnings=file.warnings, name=at),
    )
    animals = text.names(texts[at], source.name)
    if family_column is not None:
        family = text.names(texts[1 - at], source.name)
        animals = families.resolve(source.name, family, animals, file.id_column)
    if not is_labelled and len(animals) > max(20, 5 * len(names)) and not _may_be_markers(names.tolist()):
        raise _may_be_transposed(source, f"it has {len(animals):,} rows and only {len(names):,} columns")
    return Genotypes(animals, file.finish(coding, calls, Markers(names)), calls)


def read_transposed(file: CallFile) -> Genotypes:
    header = _header(file)
    coding = Calls(file.whole_call, is_unusable=spelling.has_long_allele)
    name = _marker_name_column(file, header)
    samples = marker_rows.sample_columns(file, header, coding, name=name)
    columns = MarkerColumns(name, samples, place=marker_rows.find_place(header, [name, *samples]))
    return marker_rows.read(file, header, columns, [header.cells[k] for k in samples], coding)


def _marker_name_column(file: CallFile, header: Header) -> int:
    """The names come first, or after the row's number or the marker's place."""
    leading = [headers.plain(cell) for cell in header.cells[:5]]
    before_name = (*CHROMOSOME_NAMES, *POSITION_NAMES, *headers.ROW_NUMBER_NAMES)
    at = next((k for k, heading in enumerate(leading) if heading not in before_name), 0)
    if leading[at] in (*MARKER_NAMES, "name", "id"):
        return at
    if leading[0] in CHROMOSOME_NAMES:
        raise InputError(f"{file.source.name} has no column of marker names. Add one, headed `marker`.")
    return 0


def _check_orientation(file: CallFile, header: Header, *, by_names: bool) -> None:
    source = file.source
    if headers.plain(header.cells[0]) in MARKER_NAMES:
        raise _may_be_transposed(source, f"the first column is headed {text.shown(header.cells[0])}")
    if any(headers.plain(cell) in CHROMOSOME_NAMES for cell in header.cells[:5]):
        raise _may_be_transposed(source, "a column is headed as the chromosome")
    firsts = [headers.split(line[:300], header.separator) for number, line in source.head if number > header.line]
    row_names = [row[0] for row in firsts if row and row[0]]
    if by_names and _marker_share(row_names) > 0.5 and _marker_share(header.cells[1:200]) < 0.2:
        raise _may_be_transposed(source, f"the rows have names such as {text.shown(row_names[0])}")


def _marker_share(names: list[str]) -> float:
    return sum(bool(_MARKER_LIKE.match(name)) for name in names) / max(1, len(names))


def _may_be_markers(names: list[str]) -> bool:
    return _marker_share(names) > 0.2 or all(map(_UNNAMED_COLUMN.fullmatch, names))


def _may_be_transposed(source: Source, reason: str) -> InputError:
    return InputError(
        f"{source.name}: {reason}, so the rows may be markers. Set `format` to `transposed_table` if they are, or head "
        "the first column `animal_id` if they are animals."
    )


def _id_columns(file: CallFile, header: list[str]) -> tuple[int, int | None]:
    """Return the column of the IDs, and that of the families if the IDs are PLINK's."""
    pair = families.columns(header, file.id_column)
    if pair:
        return pair[1], pair[0]
    if file.id_column:
        return headers.named_column(file.source.name, header, file.id_column), None
    return headers.find_id_column(header) or 0, None


def _roles(file: CallFile, header: list[str], id_column: int, family_column: int | None) -> np.ndarray:
    """Take the IDs, pass over row numbers and descriptions at either end, and leave the rest as calls."""
    fields = roles(calls=len(header))
    ends = [k for k in range(len(header)) if min(k, len(header) - k) < 20 and k != id_column]
    described = [k for k in ends if headers.plain(header[k]) in _DESCRIPTIONS]
    if described:
        listed = examples([text.shown(header[k]) for k in described])
        file.warnings.append(f"The IDs are from column {text.shown(header[id_column])}. Not read as markers: {listed}.")
    fields[described] = SKIP
    if headers.plain(header[0]) in headers.ROW_NUMBER_NAMES:
        fields[0] = SKIP
    fields[id_column] = TEXT
    if family_column is not None:
        fields[family_column] = TEXT
    return fields


def _header(file: CallFile) -> Header:
    """Return the header, with one heading for each field of a row."""
    source = file.source
    if not source.head:
        raise InputError(f"{source.name} is empty. Send the whole file again.")
    separator = headers.find_separator([line for _, line in source.head])
    rows = [headers.split(line, separator) for _, line in source.head]
    at = headers.find_header(rows, headers.ID_NAMES + MARKER_NAMES)
    number, line = source.head[at]
    cells = headers.trimmed(rows[at])
    body = [row for row in rows[at + 1 :] if any(row)]
    labelled = headers.find_id_column(cells) is not None or headers.plain(rows[at][0]) in _CORNERS
    labelled = labelled or any(headers.plain(cell) in MARKER_NAMES for cell in cells[:3])
    headings = cells[1:200]
    only_calls = not labelled and _are_calls(file, headings)
    mostly_repeats = len(set(headings)) < len(headings) / 2 and any(_are_calls(file, [cell]) for cell in headings)
    if not labelled and not only_calls and headings and all(map(_DOSAGE.fullmatch, headings)):
        raise InputError(f"{source.name} seems to hold dosages, which are not read. Send the calls, as 0, 1 and 2.")
    if len(cells) < 2 or only_calls or mostly_repeats:
        raise InputError(
            f"{source.name}, line {number}: expected a header that names the columns of calls, not "
            f"{text.shown(line)}. Add the header, or set `format` if this is not a table."
        )
    # R leaves out the heading of the row names.
    if all(len(row) > len(cells) for row in body) and any(len(headers.trimmed(row)) > len(cells) for row in body):
        return Header(number, separator, ["", *cells])
    if body and not labelled and not file.id_column and _are_calls(file, [row[0] for row in body]):
        raise InputError(
            f"{source.name}: the first column, {text.shown(cells[0])}, seems to hold calls and not IDs. Add a first "
            "column of IDs, or head this one `animal_id`."
        )
    return Header(number, separator, cells)


def _are_calls(file: CallFile, cells: list[str]) -> bool:
    return all(file.whole_call(cell).codings for cell in cells)
