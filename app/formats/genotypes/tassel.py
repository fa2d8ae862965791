"""TASSEL's numerical genotypes: the line <Numeric>, then a table under <Marker>, with one row an animal."""

from app.core.genotypes.sets import Genotypes, Markers
from app.formats import headers, text
from app.formats.genotypes import spelling
from app.formats.genotypes.call_file import CallFile
from app.formats.genotypes.calls import Calls
from app.formats.genotypes.grid import one_field_a_call, read_grid
from app.formats.genotypes.scanner import TEXT
from app.formats.genotypes.spelling import Meaning
from app.formats.genotypes.tokens import LineFormat, roles
from app.formats.sources import Source

_DOUBLED = {"0.5": "1", "1": "2"}


def recognises(source: Source) -> bool:
    return any(line.lstrip('"').lower().startswith("<marker>") for _, line in source.head[:3])


def read(file: CallFile) -> Genotypes:
    """TASSEL writes the probability of the major allele: 0, 0.5 or 1. Files made for it often count to 2."""
    source = file.source
    header = file.header("<Marker>")
    rows = [headers.split(line, header.separator) for number, line in source.head if number > header.line]
    words = {spelling.normal(word) for word in {word for row in rows for word in row[1:]}}
    respelling = {} if words & {"2", "-1"} else _DOUBLED

    def meaning(word: str) -> Meaning:
        normal = spelling.normal(word)
        if respelling and normal in ("2", "-1"):
            return spelling.NONSENSE
        return file.whole_call(respelling.get(normal, word))

    if respelling:
        file.warnings.append("The calls are 0, 0.5 and 1, and were read as 0, 1 and 2.")
    advice = "Dosages and imputed means are not read: send the HapMap file or the VCF that TASSEL was given."
    coding = Calls(meaning, codings=(spelling.COUNTS,), advice=advice)
    names = text.names(header.cells[1:], source.name)
    line_format = LineFormat(header.line, header.separator, roles(TEXT, calls=len(names)))
    (animals,), calls = read_grid(source, line_format, names, one_field_a_call(coding), by_marker=False)
    return Genotypes(text.names(animals, source.name), file.finish(coding, calls, Markers(names)), calls)
