"""One sheet of an Excel workbook, as rows of text."""

import io
import re
import zipfile
from datetime import date, datetime
from typing import Any

from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

from app.core.errors import InputError
from app.formats.sources import Source, unpacking
from app.formats.text import visible

_XLS = b"\xd0\xcf\x11\xe0"
_ADDRESS = re.compile(rb"""\br\s*=\s*["']([A-Za-z]*)([0-9]+)["']""")
_EMPTY_CELL = re.compile(rb"<c [^<>]*(?:/>|></c>)")
_EMPTY_ROW = re.compile(rb"<row [^<>]*(?:/>|>\s*</row>)")
_UNPLACED = re.compile(rb"<(?:\w{1,20}:)?(?:c|row)(?=[\s/>])(?![^<>]*\sr\s*=)")


def is_workbook(source: Source) -> bool:
    return source.start.startswith((b"PK\x03\x04", _XLS))


def sheet_rows(source: Source, sheet: str | None) -> list[list[str]]:
    """Return the rows of the sheet of that name, or of the only visible one that holds a table."""
    data = source.whole()
    _check_size(source, data)
    try:
        book = CalamineWorkbook.from_filelike(io.BytesIO(data))
        if sheet is None:
            names = [one.name for one in book.sheets_metadata if one.visible == SheetVisibleEnum.Visible]
        else:
            names = [name for name in book.sheet_names if name.casefold() == sheet.casefold()]
        sheets = [book.get_sheet_by_name(name, load_merged_cells=False) for name in names]
        tables = [one for one in sheets if one.height > 1 and one.width > 1]
        if len(tables) == 1:
            return [[_text(value) for value in row] for row in tables[0].to_python(skip_empty_area=False)]
    except CalamineError as error:
        raise InputError(
            f"{source.name} cannot be read as a workbook ({error}). Save it again as .xlsx or CSV."
        ) from None
    fault = "several sheets"
    if not tables:
        fault = f"no sheet {sheet!r}" if sheet else "no visible sheet"
    raise InputError(f"{source.name} has {fault} with a table. Set `sheet` to one of: {', '.join(book.sheet_names)}.")


def _check_size(source: Source, data: bytes) -> None:
    """calamine allocates the whole rectangle up to the farthest value, and copies a shared text into each cell."""
    if data.startswith(_XLS):
        raise InputError(f"{source.name} is an old .xls workbook, or has a password. Save it as plain .xlsx or CSV.")
    n_cells = 0
    n_shared = 0
    longest = 0
    with unpacking(source.name), zipfile.ZipFile(io.BytesIO(data)) as archive:
        if "xl/workbook.xml" not in archive.namelist():
            raise InputError(f"{source.name} is not an .xlsx workbook or a table. Save it as .xlsx or CSV.")
        size = sum(member.file_size for member in archive.infolist())
        source.limits.check("max_phenotype_bytes", size, f"{source.name} unpacks to too many bytes")
        for member in archive.infolist():
            xml = archive.read(member)
            n_cells += _rectangle(xml)
            n_shared += xml.count(b'"s"') + xml.count(b"'s'")
            if "sharedstrings" in member.filename.lower():
                longest = max(map(len, xml.split(b"</si>")))
    source.limits.check("max_phenotype_bytes", n_shared * longest // 10, f"{source.name} may unpack to too much text")
    source.limits.check("max_phenotype_cells", n_cells, f"{source.name} has too many cells up to its farthest one")


def _rectangle(xml: bytes) -> int:
    """Count the cells up to a sheet's farthest value. LibreOffice writes the formats of empty rows to the very last."""
    if not _UNPLACED.search(xml):  # Or an empty cell's address may place the next.
        xml = _EMPTY_ROW.sub(b"", _EMPTY_CELL.sub(b"", xml))
    columns = {b""}
    n_rows = 0
    for match in _ADDRESS.finditer(xml):
        columns.add(match[1][:8].upper())
        n_rows = max(n_rows, int(match[2][:12]))
    last = max(columns, key=lambda column: (len(column), column))
    n_columns = sum((letter - 64) * 26**k for k, letter in enumerate(reversed(last)))
    return n_rows * n_columns


def _text(value: Any) -> str:
    if isinstance(value, float):
        return _number(value)
    if isinstance(value, datetime):
        return value.date().isoformat()
    if isinstance(value, date):
        return value.isoformat()
    return visible(str(value)).strip()


def _number(value: float) -> str:
    """A whole number may be an ID, so it keeps all its digits for as long as a float does."""
    return str(int(value)) if value.is_integer() and abs(value) <= 2**53 else repr(value)
