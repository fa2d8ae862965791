"""AlphaPeel's and AlphaImpute's genotypes: no header, then an ID and 0, 1, 2 or 9 a marker, between spaces."""

from app.core.genotypes.sets import Genotypes
from app.formats import headers, text
from app.formats.genotypes import maps, spelling
from app.formats.genotypes.call_file import COMPANIONS, CallFile
from app.formats.genotypes.calls import Calls
from app.formats.genotypes.grid import one_field_a_call, read_grid
from app.formats.genotypes.scanner import TEXT
from app.formats.genotypes.tokens import LineFormat, roles
from app.formats.headers import WHITESPACE
from app.formats.sources import Source

_WORDS = {"0", "1", "2", "9", "5", "NA", "-9"}
MIN_MARKERS = 4
_FAM_WIDTH = 6


def recognises(source: Source) -> bool:
    rows = [line.split(maxsplit=2000)[:2000] for _, line in source.records]
    if not rows or len(rows[0]) <= MIN_MARKERS or source.suffix in (".ped", *COMPANIONS):
        return False
    has_ids = not {row[0] for row in rows} <= _WORDS or len({row[0] for row in rows}) == len(rows)
    if not has_ids or headers.plain(rows[0][0]) in headers.ID_NAMES:
        return False
    words = {word for row in rows for word in row[1:]}
    if len(rows[0]) <= _FAM_WIDTH and not {"0", "1", "2"} <= words <= _WORDS:  # It may be a .fam or a pedigree.
        return False
    return set(rows[0][1:]) <= _WORDS and not all(map(_may_be_allele_pairs, rows))


def read(file: CallFile) -> Genotypes:
    source = file.source
    n_markers = len(source.records[0][1].split()) - 1 if source.records else 0
    markers = maps.read_optional(file, n_markers)
    coding = Calls(lambda word: file.whole_call("" if word == "9" else word), codings=(spelling.COUNTS,))
    line_format = LineFormat(source.n_comment_lines, WHITESPACE, roles(TEXT, calls=n_markers))
    (animals,), calls = read_grid(source, line_format, markers.names, one_field_a_call(coding), by_marker=False)
    return Genotypes(text.names(animals, source.name), file.finish(coding, calls, markers), calls)


def _may_be_allele_pairs(row: list[str]) -> bool:
    """A .ped with alleles 1 and 2 looks much the same, but its zeros come in pairs."""
    for n_leading in (1, 6):
        alleles = row[n_leading:]
        pairs = list(zip(alleles[::2], alleles[1::2], strict=False))
        whole = len(alleles) % 2 == 0 or len(row) == 2000
        if whole and len(pairs) > 1 and all((a == "0") == (b == "0") and "9" not in (a, b) for a, b in pairs):
            return True
    return False
