"""Files as other programs write them. The samples are made up, in those programs' layouts."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from app.core.errors import InputError
from app.core.genotypes.alleles import Aligner
from app.core.genotypes.centred import Centred
from tests.formats import writers as w
from tests.formats.writers import Sample, calls_of, letters_of, read, sorted_letters

S = Sample.random(8, 40)
# The first six markers of the samples' four calves.
CALVES = ["C001", "C002", "C003", "C004"]
COUNTS = [[0, 1, 2, 0, 1, 2], [0, 0, 0, 2, 0, 1], [0, 1, 1, 1, 0, 1], [0, 0, 1, 1, 1, 1]]


def sample(folder):
    return {path.name: path.read_bytes() for path in (Path(__file__).parents[1] / "samples" / folder).iterdir()}


def edited(files, old, new):
    assert any(old in content for content in files.values())
    return {name: content.replace(old, new, 1) for name, content in files.items()}


@pytest.mark.parametrize("folder", ["axiom-suite", "axiom-ped", "genomestudio-full-table"])
def test_a_labs_export_has_its_animals_and_calls(folder):
    genotypes = read(sample(folder)).genotypes
    assert (genotypes.animals.tolist(), calls_of(genotypes).tolist()) == (CALVES, COUNTS)


@pytest.mark.parametrize("suffix", ["", ".CEL", ".CEL_call_code"])
@pytest.mark.parametrize("words", [("AA", "AB", "BB", "NoCall"), ("0", "1", "2", "-1")])
@pytest.mark.parametrize(
    "annotations",
    [
        {"n_AA": 1, "n_AB": 0, "Nclus": 2, "hemizygous": 0, "SomeNewFlag": 1},
        {"SomeNewMetric": 6.25, "CR": 100, "AnotherCount": 2},
        {"Chr_id": 1, "Start": 500, "Allele_A": "A", "Flank": "AC[A/G]TT", "dbSNP_RS_ID": "", "Unheard_of": "---"},
    ],
)
def test_axiom_annotations_are_no_animals(suffix, words, annotations):
    header = ["probeset_id", *(animal + suffix for animal in S.animals), *annotations]
    rows = [[*row, *annotations.values()] for row in w.by_marker(S, S.spelled(*words))]
    result = read({"calls.txt": w.lines([header, *rows])})
    assert result.genotypes.animals.tolist() == S.animals
    np.testing.assert_array_equal(calls_of(result.genotypes), S.calls)
    assert "describe the markers" in result.warnings[0]


def test_axiom_signals_and_tables_of_metrics_are_passed_over():
    calls = b"probeset_id\ta.CEL_call_code\ta.CEL_confidence\tb.CEL_call_code\tb.CEL_confidence\nm\tAB\t0\tBB\t1\n"
    result = read({"calls.txt": calls, "Ps.performance.txt": b"probeset_id\tCR\tFLD\tHomFLD\nm\t100\t6.1\t12\n"})
    assert (result.genotypes.animals.tolist(), calls_of(result.genotypes).tolist()) == (["a", "b"], [[1], [2]])


def test_an_animal_with_no_calls_or_an_odd_name_is_still_an_animal():
    genotypes = read({"g": b"probeset_id\ta\tCR\tb\tfailed\nm\tAB\tBB\tAA\tNoCall\n"}).genotypes
    assert genotypes.animals.tolist() == ["a", "CR", "b", "failed"]


def test_a_transposed_table_may_describe_its_markers():
    files = {"g": b"SNP,Alleles,Chr,cM,Pos,a,b,MAF\nm1,A/G,1,0.5,5,0,2,0.5\nm2,C/T,2,1.5,9,1,NA,0.5\n"}
    genotypes = read(files, format="transposed_table").genotypes
    assert (genotypes.animals.tolist(), genotypes.markers.positions.tolist()) == (["a", "b"], [5, 9])


@pytest.mark.parametrize("start", ["Chr,Pos,Name\n1,5,m1", "No,SNP,CHROM,POS\n1,m1,1,5"])
def test_a_transposed_tables_names_need_not_come_first(start):
    files = {"g": start.replace("\n", ",a,b\n").encode() + b",0,1\n"}
    genotypes = read(files, format="transposed_table").genotypes
    assert (genotypes.markers.names.tolist(), genotypes.markers.positions.tolist()) == (["m1"], [5])
    assert genotypes.animals.tolist() == ["a", "b"]
    with pytest.raises(InputError, match="`transposed_table`"):
        read(files)


def test_a_full_data_table_keeps_each_naming():
    header = ["Index", "Name", "Chr", "Position"]
    header += [f"{animal}.{kind}" for animal in S.animals for kind in ("Top Alleles", "Score", "GType")]
    cells = [row for top, ab in zip(S.letters(), S.as_ab().letters("NC"), strict=True) for row in (top, [0.9] * 40, ab)]
    rows = [[k, name, 1, k, *row] for k, (name, *row) in enumerate(w.by_marker(S, cells))]
    genotypes = read({"table.txt": w.lines([header, *rows])}).genotypes
    np.testing.assert_array_equal(calls_of(genotypes), S.calls)
    assert letters_of(genotypes, "top") == sorted_letters(S)


def with_odd_call(writer, call):
    """A file of S in which the second animal has this call at rs_3, whose alleles are A and G."""
    cells = replace(S, pairs=[*S.pairs[:3], "AG", *S.pairs[4:]]).letters("00" if writer == "ped" else "NN")
    cells[0][3], cells[1][3] = "AG", call
    if writer == "hapmap":
        return w.hapmap(S, cells)
    if writer == "table":
        return {"g.csv": w.lines(w.by_animal(S, cells), ",")}
    if writer == "axiom":
        return {"calls.txt": w.lines([["probeset_id", *S.animals], *w.by_marker(S, cells)])}
    spaced = [[call if " " in call else " ".join(call) for call in row] for row in cells]
    rows = (["herd", animal, 0, 0, 1, -9, *row] for animal, row in zip(S.animals, spaced, strict=True))
    return w.ped(S) | {"g.ped": w.lines(rows, " ")}


@pytest.mark.parametrize(
    ("writer", "call"),
    [
        *(("hapmap", call) for call in ["TT", "+-", "++", "A-", "+", "ATAT", "A/AT", "H"]),
        *(("ped", call) for call in ["C C", "A AT", "AG AG", "- A", "I D", "<DEL> A", "* G"]),
        *(("axiom", call) for call in ["C/C", "-/A", "-/TTC", "TTC/TTC"]),
        *(("table", call) for call in ["AC", "AT/A"]),
    ],
)
def test_a_marker_that_is_no_snp_is_skipped_and_counted(writer, call):
    result = read(with_odd_call(writer, call))
    assert letters_of(result.genotypes) == sorted_letters(S.take(None, np.delete(range(40), 3)))
    [warning] = result.warnings
    assert re.fullmatch(r"Skipped 1 markers that .*: rs_3\.", warning)


def test_further_samples_with_unusable_markers():
    assert read(sample("hapmap-third-allele")).warnings == ["Skipped 1 markers that are multi-allelic: snp2."]
    for rows in (b"m1\tAB\tAC\nm2\tAB\tBB\n", b"m1\t1\t7\nm2\t1\t2\n"):
        assert read({"g": b"probeset_id\ta.CEL\tb.CEL\n" + rows}).genotypes.markers.names.tolist() == ["m2"]


def test_two_strands_in_one_table_are_refused():
    flipped = S.flipped(np.ones(40, bool))
    with pytest.raises(InputError, match=r"third allele at \d+ of its 40 markers.*two strands"):
        read({"g": w.lines(w.by_animal(S, S.letters()[:4] + flipped.letters()[4:]))})


@pytest.mark.parametrize("writer", [w.ped, w.plink])
def test_a_negative_position_leaves_the_marker_out_as_plink_does(writer):
    result = read(edited(writer(S), b"rs_2\t0\t3", b"rs_2\t0\t-3"))
    assert letters_of(result.genotypes) == sorted_letters(S.take(None, np.delete(range(40), 2)))
    assert "negative position" in result.warnings[0]
    assert read(edited(writer(S), b"rs_2\t0\t3", b"rs_2\t0\t---")).warnings == []  # Axiom's unknown position.


@pytest.mark.parametrize("writer", [w.ped, w.plink, w.blupf90])
def test_comments_may_stand_above_a_file_with_no_header(writer):
    files = {
        name: data if name == "g.bed" else b"#Made by a program of ours\n#FID IID PAT MAT\n" + data
        for name, data in writer(S).items()
    }
    np.testing.assert_array_equal(read(files).genotypes.calls, read(writer(S)).genotypes.calls)


def test_a_fam_may_have_further_traits():
    files = w.plink(S)
    files["g.fam"] = files["g.fam"].replace(b"\n", b" 1.5 NA\n")
    assert read(files).genotypes.animals.tolist() == S.animals


@pytest.mark.parametrize("writer", [w.ped, w.plink, w.raw])
def test_one_iid_in_two_families_is_never_one_animal(writer):
    files = edited(writer(S), b"herd calf1 0 0", b"other calf0 calf7 0")
    with pytest.raises(InputError, match=r"IID calf0 in the families herd and other.*`id_column` to FID_IID"):
        read(files)
    genotypes = read(files, id_column="FID_IID").genotypes
    assert genotypes.animals[:2].tolist() == ["herd_calf0", "other_calf0"]
    assert genotypes.parents[:2].tolist() == [["", ""], ["other_calf7", ""]]


def test_a_table_may_have_families_or_a_named_id_column():
    files = {"g": b"FID,IID,m1,m2\nx,1,0,1\ny,1,0,1\n"}
    with pytest.raises(InputError, match="families x and y"):
        read(files)
    assert read(files, id_column="fid_iid").genotypes.animals.tolist() == ["x_1", "y_1"]
    assert read({"g": b"id,Tag,m1\n1,a,0\n"}, id_column="tag").genotypes.animals.tolist() == ["a"]
    with pytest.raises(InputError, match="no choice of IDs"):
        read(w.vcf(S), id_column="tag")


def test_plus_columns_are_kept_beside_ab():
    calves = read(w.long_report(S, "Plus", with_ab=True)).genotypes
    reference = read(w.vcf(S)).genotypes
    aligned = Aligner(reference.markers, Centred(reference.calls, np.full(40, 0.5))).align(calves)
    np.testing.assert_array_equal(aligned.calls, reference.calls)


def test_sample_name_can_be_the_id_and_a_report_may_have_a_map():
    files = {
        "r": b"SNP Name\tSample ID\tSample Name\tChr\tPosition\tAllele1 - AB\tAllele2 - AB\nm\t1\tRosa\t5\t9\tA\tB\n"
    }
    result = read(files)
    assert (result.genotypes.animals.tolist(), "`id_column` to Sample Name" in result.warnings[0]) == (["1"], True)
    genotypes = read(files, id_column="Sample Name").genotypes
    assert (genotypes.animals.tolist(), genotypes.markers.positions.tolist()) == (["Rosa"], [9])


def test_alpha_genotypes_by_position_or_with_a_map():
    result = read(sample("alpha-genotypes"))
    assert (result.format, calls_of(result.genotypes).shape) == ("alpha", (4, 40))
    assert "only by position" in result.warnings[0]
    assert calls_of(read({"g": b"id1 0 2 9 0\nid2 1 1 1 1\n"}).genotypes).tolist() == [[0, 2, 3, 0], [1, 1, 1, 1]]
    rows = w.by_animal(S, S.spelled("0", "1", "2", "9"))[1:]
    genotypes = read({"genotypes.txt": w.lines(rows, " "), "map.txt": w.blupf90(S)["map.txt"]}).genotypes
    assert genotypes.markers.names.tolist() == S.names
    np.testing.assert_array_equal(calls_of(genotypes), S.calls)


def test_a_numbered_ped_with_no_suffix_is_not_taken_for_counts():
    files = w.ped(replace(S, animals=list(range(1, 9)), pairs=["12"] * 40))
    assert read({"calls": files["g.ped"].replace(b"herd", b"1"), "map": files["g.map"]}).format == "ped"


@pytest.mark.parametrize("words", [("0.0", "0.5", "1.0", "NaN"), ("0", "1", "2", "NA")])
def test_tassel_numeric(words):
    rows = w.by_animal(S, S.spelled(*words))
    genotypes = read({"g.txt": b"<Numeric>\n" + w.lines([["<Marker>", *S.names], *rows[1:]])}).genotypes
    assert genotypes.animals.tolist() == S.animals
    np.testing.assert_array_equal(calls_of(genotypes), S.calls)


def test_a_row_of_totals_is_passed_over():
    files = {name: content + b"Total" + b"\t" * 14 for name, content in sample("hapmap-third-allele").items()}
    assert read(files).genotypes.markers.names[-1] == "snp6"
    result = read(sample("genotype-total-row"))
    assert (calls_of(result.genotypes).shape, "'Total', was taken for a summary" in result.warnings[0]) == (
        (8, 30),
        True,
    )


@pytest.mark.parametrize(
    ("files", "message"),
    [
        (sample("dart-two-row"), "a DArT report, a format that is not supported"),
        (sample("markers-in-rows"), "names such as 'snp1'.*`transposed_table`"),
        ({"g": b",Rosa,Bella\n" + b"".join(b"wx%d,0,1\n" % k for k in range(40))}, "40 rows.*`transposed_table`"),
        ({"g": b"a 0.01 1.2 1.9\nb 0.2 1.1 1\n"}, "dosages, which are not read"),
        ({"g": b"Name,Chr,Position,a,b\nx,1,5,AA,AB\n"}, "`transposed_table`"),
        ({"g": b"ID  Genotypes (paternal allele, maternal allele) ...\n1 1 2 2 2\n2 1 1 1 2\n"}, "QMSim"),
        ({"g": b"id m1 m2 m3\na 1 2 2 2 1\nb 1 1 1 2 1\n"}, "line 2: 6 fields.*layout may be one that is not read"),
        ({"g": b"id,m1,m2\na,0,1\nb,1\nc,1,1\n"}, "line 3: 2 fields.*Correct that line"),
        ({"g": b"id,m1,m2\na,0,1\nb,1\n\n"}, "line 3: 2 fields.*may be truncated"),
        ({"g": b"<Numeric>\n<Marker>\tm1\tm2\na\t0.5\t0.83\n"}, "'0.83'.*imputed means are not read"),
    ],
)
def test_the_message_names_the_cause(files, message):
    with pytest.raises(InputError, match=message):
        read(files)
