"""One delivery in several files is one set."""

import numpy as np
import pytest

from app.core.errors import InputError
from tests.formats import writers as w
from tests.formats.genotypes.test_other_programs import sample
from tests.formats.writers import Sample, calls_of, letters_of, read, sorted_letters

S = Sample.random(9, 90, pairs=[*w.CLEAR_PAIRS, "AT", "CG"])
ROWS = [range(1), range(1, 4), range(4, 9)]
COLUMNS = [range(30), range(30, 50), range(50, 90)]
SPLITS = {
    "by sample": [(rows, None) for rows in ROWS],
    "by chromosome": [(None, columns) for columns in COLUMNS],
    "both": [(rows, columns) for columns in COLUMNS for rows in ROWS],
}


def delivery(writer, samples):
    """The files come in the wrong order, and their names do not sort as text."""
    files = {
        name.replace(".", f"{k}.", 1): data for k, one in enumerate(samples, 9) for name, data in writer(one).items()
    }
    return dict(reversed(files.items()))


@pytest.mark.parametrize("split", SPLITS)
@pytest.mark.parametrize("writer", [*w.NAMED, *w.UNNAMED])
def test_parts_read_as_the_whole(writer, split):
    result = read(delivery(writer, [S.take(*part) for part in SPLITS[split]]))
    genotypes = result.genotypes
    assert (genotypes.animals.tolist(), genotypes.markers.names.tolist()) == (S.animals, S.names)
    if writer in w.NAMED and writer is not w.raw:
        assert letters_of(genotypes) == sorted_letters(S)
    else:
        np.testing.assert_array_equal(calls_of(genotypes), S.calls)
    assert result.warnings == [] or writer is w.centred


@pytest.mark.parametrize("writer", [w.plink, w.vcf, w.raw])
def test_each_file_may_count_its_own_allele_and_have_its_own_order(writer):
    second = S.swapped(np.arange(90) % 3 == 0).take(range(4, 9), range(89, -1, -1))
    np.testing.assert_array_equal(calls_of(read(delivery(writer, [S.take(range(4)), second])).genotypes), S.calls)
    parts = [S.take(None, range(30)), S.take(range(8, -1, -1), range(30, 90))]
    np.testing.assert_array_equal(calls_of(read(delivery(writer, parts)).genotypes), S.calls)


def test_chromosomes_may_share_one_fam():
    files = delivery(w.plink, [S.take(None, columns) for columns in COLUMNS])
    del files["g9.fam"], files["g10.fam"]
    np.testing.assert_array_equal(calls_of(read(files).genotypes), S.calls)


def test_the_sample_by_chromosome_leaves_its_records_aside():
    result = read(sample("per-chromosome"))
    assert (calls_of(result.genotypes).shape, result.warnings) == (
        (30, 60),
        ["These files were not used: records.csv."],
    )


def test_a_report_in_parts_says_which_is_lacking():
    files = delivery(w.long_report, [S.take(rows) for rows in ROWS])
    for number, name in enumerate(reversed(files), 1):
        files[name] = files[name].replace(b"[Data]", b"Num Samples\t9\nFile \t%d of 3\n[Data]" % number)
    assert read(files).warnings == []
    del files["report10.txt"]
    assert "3 files, and the upload lacks file 2" in read(files).warnings[0]


def test_a_third_allele_across_files_skips_the_marker():
    files = {"a": b"id,m1,m2\nx,AG,CC\n", "b": b"id,m1,m2\ny,CC,CT\n"}
    result = read(files)
    assert (letters_of(result.genotypes), "multi-allelic: m1" in result.warnings[0]) == ([["CC"], ["CT"]], True)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (delivery(w.vcf, [S.take(range(4)), S.take(range(4, 9), range(30))]), "not parts of one delivery"),
        (delivery(w.matrix_report, [S, S.as_ab()]), "spell their calls in different ways"),
        (delivery(w.vcf, [S.take(range(4)), S.flipped(np.ones(90, bool)).take(range(4, 9))]), "as two strands do"),
        (w.counts(S) | {"p.csv": w.lines([("id", "sick"), *((a, 1) for a in S.animals)], ",")}, "may hold records"),
        (delivery(w.counts, [S, S.swapped(np.ones(90, bool))]), "has animal calf0 twice"),
    ],
)
def test_files_that_are_no_delivery_are_refused(files, message):
    with pytest.raises(InputError, match=message):
        read(files)
