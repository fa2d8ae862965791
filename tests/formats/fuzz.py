"""Damage sound files at random: each must be read, or refused with an InputError.

    NUMBA_BOUNDSCHECK=1 NUMBA_CACHE_DIR=$(mktemp -d) python -m tests.formats.fuzz EXAMPLES

numba checks indices only with that variable, and would load unchecked code from the usual cache.
"""

import contextlib
import sys
from pathlib import Path
from unittest import mock

import numpy as np
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from app.core.errors import InputError
from app.core.genotypes import packed
from app.core.genotypes.alleles import Aligner
from app.core.genotypes.centred import Centred
from app.core.genotypes.joining import join
from app.core.genotypes.quality import quality_report
from app.formats import sources
from app.formats.genotypes import FORMATS
from app.formats.genotypes.inline import read_inline
from tests.formats import writers as w
from tests.formats.tables import test_phenotype_files as sheets

SAMPLE = w.Sample.random(3, 9, missing=0.1, pairs=["AG", "CT", "AT"])
GENOTYPES = [writer(SAMPLE) for writer in [*w.NAMED, *w.UNNAMED]]
GENOTYPES += [w.long_report(SAMPLE, "Top", with_ab=True), {"snp.txt": w.blupf90(SAMPLE)["snp.txt"]}]
SAMPLES = Path(__file__).parent / "samples"
GENOTYPES += [
    {path.name: path.read_bytes() for path in (SAMPLES / folder).iterdir()}
    for folder in ("alpha-genotypes", "axiom-ped", "axiom-suite", "genomestudio-full-table", "genotype-total-row")
]
GENOTYPES.append({"g": b"<Numeric>\n<Marker>\trs_1\trs_2\na\t0.5\t1\nb\t0\tNaN\n"})
GENOTYPES += [
    {f"{k}{name}": content for k, part in enumerate(parts) for name, content in writer(SAMPLE.take(*part)).items()}
    for writer in (w.plink, w.hapmap, w.long_report)
    for parts in ([([0], None), ([1, 2], None)], [(None, range(4)), (None, range(4, 9))])
]
PHENOTYPES = [{"p": text.encode()} for text in (sheets.CLEAN, sheets.EUROPEAN, sheets.CLEAN.replace(",", " "))]
PHENOTYPES.append(w.unzipped(sheets.workbook(A=sheets.SHEET)))
PHENOTYPES += [{"p": (SAMPLES / name).read_bytes()} for name in ("tassel-phenotype/p.txt", "families/records.txt")]
PHENOTYPES.append({"p": b"<Trait> ht ht\n<Header name=env> N S\na 1 2\nb -999 3\n"})
PIECES = [
    *(bytes([byte]) for byte in b'\0\r\n\t ,;|:/"#.-_019ABGN\x1a\x81\xff'),
    *(b"", b"-1", b"NA", b"1e999", b"9" * 20, b"x" * 120, b"\xef\xbb\xbf", b"\xff\xfe", b"\xc2\xa0", b"\xc2\xb2"),
    *(b"[Data]\n", b"id", b"01/02/03", b"1,234", b"rs_1", b"calf1", b"#1/9"),
]


@st.composite
def damaged(draw, sets):
    files = dict(draw(st.sampled_from(sets)))
    for _ in range(draw(st.integers(1, 4))):
        name = draw(st.sampled_from(sorted(files)))
        files[name] = _damage(draw, files[name])
    if "xl/workbook.xml" in files:
        files = w.zipped(files, folder="")
    if draw(st.integers(0, 4)) == 0:
        files = draw(st.sampled_from([w.gzipped, w.zipped]))(files)
        files = {name: _damage(draw, content) for name, content in files.items()}
    return files


def _damage(draw, data):
    rng = np.random.default_rng(draw(st.integers(0, 2**32)))  # hypothesis's own numbers favour the file's start.
    start, piece = int(rng.integers(len(data) + 1)), draw(st.sampled_from(PIECES) | st.binary(max_size=3))
    end, lines = start + int(rng.choice([0, 1, 1, 2, 7, 40])), data.splitlines(keepends=True) or [b""]
    a, b = rng.integers(len(lines), size=2)
    return [
        data[:start] + piece + data[end:],
        data[:start] + piece + data[start + len(piece) :],
        data[:start],
        data.replace(data[start : start + 1] or b"\n", piece),
        b"".join(lines[:a] + lines[b:]),
    ][rng.choice(5, p=[0.4, 0.2, 0.1, 0.15, 0.15])]


@contextlib.contextmanager
def clean_refusals():
    try:
        yield
    except InputError as error:
        assert 0 < len(str(error).encode()) < 3000


def use(genotypes):
    """What was read is sound, and the next steps take it."""
    animals, names = genotypes.animals.tolist(), genotypes.markers.names.tolist()
    assert (
        (len(set(animals) - {""}), len(set(names) - {""})) == w.calls_of(genotypes).shape == (len(animals), len(names))
    )
    assert np.array_equal(packed.pack(w.calls_of(genotypes)), genotypes.calls)
    assert all(pairs.shape == (len(names), 2) for pairs in genotypes.markers.alleles.values())
    quality_report(genotypes)
    reference = SAMPLE.genotypes()
    Aligner(reference.markers, Centred(reference.calls, np.full(9, 0.3))).align(genotypes)
    join([genotypes, SAMPLE.genotypes()])


def genotype_files(files, format, id_column, chunk_bytes):
    with clean_refusals(), mock.patch.object(sources, "CHUNK_BYTES", chunk_bytes):
        use(w.read(files, format=format, id_column=id_column).genotypes)


def phenotype_files(files, columns, id_column):
    with clean_refusals():
        table = sheets.read(*files.values(), columns=columns, id_column=id_column).table
        assert len(table.rows()) == len(table.animals) > 0
        for column in table.columns:
            for typed in (table.numbers, table.dates):
                with clean_refusals():
                    assert len(typed(column)) == len(table.animals)


def inline(markers, animals):
    with clean_refusals():
        use(read_inline(markers, animals))


_NAMES = st.sampled_from(["rs_1", "rs_2", "a"]) | st.text(max_size=3)
_CALLS = st.sampled_from([0, 1, 2, None, "AA", "AG", "BB"]) | st.integers() | st.text(max_size=3)
_ID_COLUMNS = st.sampled_from([None] * 12 + ["FID_IID", "id", "GC Score"])
TARGETS = {
    genotype_files: (
        damaged(GENOTYPES),
        st.sampled_from([None] * 30 + list(FORMATS)),
        _ID_COLUMNS,
        st.sampled_from([16, 2**16]),
    ),
    phenotype_files: (
        damaged(PHENOTYPES),
        st.sampled_from([[]] * 6 + [["id", "a", "", "b"], ["FID", "IID", "y"]]),
        _ID_COLUMNS,
    ),
    inline: (
        st.lists(_NAMES, min_size=2, max_size=2),
        st.lists(st.tuples(_NAMES, st.lists(_CALLS, min_size=2, max_size=2))),
    ),
}


def run(target, n_examples, *, seeded):
    options = settings(
        max_examples=n_examples,
        derandomize=seeded,
        deadline=None,
        database=None,
        suppress_health_check=list(HealthCheck),
    )
    options(given(*TARGETS[target])(target))()


if __name__ == "__main__":
    for target in TARGETS:
        run(target, int(sys.argv[1]), seeded=False)
        print(f"{target.__name__}: no fault in {sys.argv[1]} examples", flush=True)
