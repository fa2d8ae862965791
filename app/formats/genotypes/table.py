"""A table with a header: one row an animal or, when told, one row a marker."""

from dataclasses import replace

import numpy as np

from app.core.errors import InputError
from app.core.genotypes.sets import Genotypes, Markers
from app.core.names import examples
from app.formats import headers, text
from app.formats.genotypes.call_file import COMPANIONS, CallFile
from app.formats.genotypes.calls import Calls
from app.formats.genotypes.grid import one_field_a_call, read_grid
from app.formats.genotypes.maps import CHROMOSOME_NAMES, MARKER_NAMES, POSITION_NAMES, located
from app.formats.genotypes.scanner import CALL, SKIP, TEXT
from app.formats.genotypes.spelling import NO_CALLS, whole_call
from app.formats.genotypes.tokens import LineFormat, roles
from app.formats.sources import Source

# Headings of columns about the animal. Sex, as 1 or 2, would pass for a marker.
_DESCRIPTIONS = (
    *headers.ID_NAMES, "fid", "family", "name", "samplename", "sex", "gender", "breed", "herd", "group", "population",
    "pat", "mat", "sire", "dam", "birthdate", "phenotype", "chip", "callrate", "note", "notes", "comment", "comments",
    "remark", "remarks",
)  # fmt: skip
_ADVICE = "Correct it, declare it in `missing`, or remove the column if it is no marker."
_NOT_CALLS = (
    "Most of this file's cells are not calls such as 0, 1, 2, AB or AG. If they are records, send them as phenotypes; "
    "if they are genotypes, send the lab's own file, or check `format` and `missing`."
)


def recognises(source: Source) -> bool:
    """Tell a table of calls from the other tables that labs send with it."""
    if not source.head or source.suffix in COMPANIONS:
        return False
    lines = [line[:2000] for _, line in source.head]
    cells = headers.split(lines[-1], headers.find_separator(lines))[1:]
    return 2 * sum(bool(whole_call(cell, NO_CALLS).codings) for cell in cells) > len(cells)


def read(upload: CallFile) -> Genotypes:
    skip, separator, header = _header(upload)
    if headers.plain(header[0]) in MARKER_NAMES:
        raise InputError(
            f"{upload.source.name}: the first column is headed {text.shown(header[0])}, so the rows may be markers. "
            "Set `format` to `transposed_table` if they are, or head that column `animal_id` if they are animals."
        )
    fields = _roles(upload, header)
    names = text.names([header[k] for k in np.flatnonzero(fields == CALL)], upload.source.name)
    coding = Calls(upload.whole_call)
    coding.advice = _ADVICE if recognises(upload.source) else _NOT_CALLS
    layout = LineFormat(skip, separator, fields)
    (animals,), calls = read_grid(upload.source, layout, names, one_field_a_call(coding), by_marker=False)
    markers = Markers(names, coding.finish(calls, len(names), upload.warnings))
    return Genotypes(text.names(animals, upload.source.name), markers, calls)


def read_transposed(upload: CallFile) -> Genotypes:
    return read_marker_rows(upload, *_header(upload), Calls(upload.whole_call))


def read_marker_rows(
    upload: CallFile, skip: int, separator: str, header: list[str], coding: Calls, *, stop: str = "\n"
) -> Genotypes:
    """Read rows of a marker's name, perhaps its chromosome and position, and one call for each animal."""
    source = upload.source
    leading = [headers.plain(cell) for cell in header[1:3]]
    mapped = len(leading) == 2 and leading[0] in CHROMOSOME_NAMES and leading[1] in POSITION_NAMES
    n_texts = 3 if mapped else 1
    animals = text.names(header[n_texts:], source.name)
    layout = LineFormat(skip, separator, roles(*[TEXT] * n_texts, calls=len(animals)), stop)
    texts, calls = read_grid(source, layout, animals, one_field_a_call(coding), by_marker=True)
    markers = located(source, *texts) if mapped else Markers(text.names(texts[0], source.name))
    return Genotypes(animals, replace(markers, alleles=coding.finish(calls, len(markers), upload.warnings)), calls)


def _roles(upload: CallFile, header: list[str]) -> np.ndarray:
    """Take the ID column, pass over row numbers and descriptions at either end, and leave the rest as calls."""
    fields, at = roles(calls=len(header)), headers.find_id_column(header) or 0
    ends = [k for k in range(len(header)) if min(k, len(header) - k) < 20 and k != at]
    described = [k for k in ends if headers.plain(header[k]) in _DESCRIPTIONS]
    if described:
        listed = examples([text.shown(header[k]) for k in described])
        upload.warnings.append(f"The IDs are from column {text.shown(header[at])}. Not read as markers: {listed}.")
    fields[described] = SKIP
    if headers.plain(header[0]) in headers.ROW_NUMBER_NAMES:
        fields[0] = SKIP
    fields[at] = TEXT
    return fields


def _header(upload: CallFile) -> tuple[int, str, list[str]]:
    """Return the header's line, the separator, and one heading for each field of a row."""
    source = upload.source
    if not source.head:
        raise InputError(f"{source.name} is empty. Send the whole file again.")
    separator = headers.find_separator([line for _, line in source.head])
    rows = [headers.split(line, separator) for _, line in source.head]
    at = headers.find_header(rows, headers.ID_NAMES + MARKER_NAMES)
    header, body = headers.trimmed(rows[at]), [row for row in rows[at + 1 :] if any(row)]
    sample = header[1:200]
    labelled = headers.find_id_column(header) is not None or headers.plain(rows[at][0]) in ("", *MARKER_NAMES)
    only_calls = not labelled and _are_calls(upload, sample)
    if len(header) < 2 or only_calls or (len(set(sample)) < len(sample) / 2 and _are_calls(upload, sample[:1])):
        raise InputError(
            f"{source.name}, line {source.head[at][0]}: expected a header that names the columns of calls, not "
            f"{text.shown(source.head[at][1])}. Add the header, or set `format` if this is not a table."
        )
    # R leaves out the heading of the row names.
    unheaded = all(len(row) > len(header) for row in body) and any(
        len(headers.trimmed(row)) > len(header) for row in body
    )
    if body and not (labelled or unheaded) and _are_calls(upload, [row[0] for row in body]):
        raise InputError(
            f"{source.name}: the first column, {text.shown(header[0])}, seems to hold calls and not IDs. Add a first "
            "column of IDs, or head this one `animal_id`."
        )
    return source.head[at][0], separator, [""] * unheaded + header


def _are_calls(upload: CallFile, cells: list[str]) -> bool:
    return all(upload.whole_call(cell).codings for cell in cells)
