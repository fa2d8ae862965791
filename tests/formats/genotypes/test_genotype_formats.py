"""Each genotype format, as labs and programs write it."""

import numpy as np
import pytest

from app.core.errors import InputError
from app.core.genotypes import packed
from app.formats import sources
from app.formats.genotypes import read_genotypes
from app.formats.genotypes.inline import read_inline
from tests.formats import writers as w
from tests.formats.writers import Sample, calls_of, letters_of, read, sorted_letters

S = Sample.random(13, 150)
TABLE = b"id,m1,m2,m3\na,0,1,2\nb,2,NA,1\n"
TABLE_CALLS = [[0, 1, 2], [2, 3, 1]]
VCF = b"##fileformat=VCFv4.2\n#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT\ta\tb\n"


def sites(*rows):
    return {"g.vcf": VCF + w.lines([*row[:5], ".", ".", ".", *row[5:]] for row in map(str.split, rows))}


def edited(files, old, new, count=1):
    assert any(old in content for content in files.values())
    return {name: content.replace(old, new, count) for name, content in files.items()}


def assert_is(genotypes, sample, writer):
    assert (genotypes.animals.tolist(), genotypes.markers.names.tolist()) == (sample.animals, sample.names)
    if writer in w.NAMED and writer is not w.raw:
        assert letters_of(genotypes) == sorted_letters(sample)
    else:
        np.testing.assert_array_equal(calls_of(genotypes), sample.calls)
    np.testing.assert_array_equal(genotypes.calls, packed.pack(calls_of(genotypes)))  # The padding is zero.


@pytest.mark.parametrize("wrap", [dict, w.gzipped, w.zipped, lambda files: w.zipped(w.zipped(w.gzipped(files)))])
@pytest.mark.parametrize("writer", [*w.NAMED, *w.UNNAMED])
def test_every_format_is_recognised_and_read(writer, wrap):
    result = read(wrap(writer(S)))
    assert_is(result.genotypes, S, writer)
    assert result.warnings == [] or writer is w.centred


@pytest.mark.parametrize("writer", [*w.NAMED, *w.UNNAMED])
def test_content_alone_tells_the_format_and_chunks_do_not_matter(writer, monkeypatch):
    monkeypatch.setattr(sources, "CHUNK_BYTES", 97)
    files = {f"file{k}": content for k, content in enumerate(reversed(writer(S).values()))}
    assert_is(read(files).genotypes, S, writer)


@pytest.mark.parametrize(
    "resave",
    [
        lambda text: text.replace("\n", "\r\n").encode("utf-8-sig"),
        lambda text: text.replace("\n", "\r").encode(),
        lambda text: text.replace("\n", "\r\r\n").encode(),
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.replace("\n", "\n\n").encode("cp1252"),
        lambda text: text.rstrip("\n").encode(),
    ],
)
@pytest.mark.parametrize("writer", [*w.NAMED, *w.UNNAMED])
def test_line_ends_and_encodings_do_not_matter(writer, resave, monkeypatch):
    monkeypatch.setattr(sources, "CHUNK_BYTES", 1001)
    sample = Sample([*S.animals[:-1], "Bjørn-Åse"], S.names, S.pairs, S.calls)
    files = {name: data if name == "g.bed" else resave(data.decode()) for name, data in writer(sample).items()}
    assert_is(read(files).genotypes, sample, writer)


@pytest.mark.parametrize(("n_animals", "n_markers"), [(1, 1), (4, 64), (5, 513), (257, 65), (514, 2100), (4203, 520)])
def test_a_bed_of_any_shape(n_animals, n_markers):
    sample = Sample.random(n_animals, n_markers)
    assert_is(read(w.plink(sample)).genotypes, sample, w.plink)


def test_plink_keeps_its_counted_allele_map_and_parents():
    files = edited(w.plink(S), b"herd calf2 0 0", b"herd calf2 calf0 dam9")
    genotypes = read(edited(files, b"rs_1\t0\t2\t", b".\t0\t1e+05\t")).genotypes
    np.testing.assert_array_equal(calls_of(genotypes), S.calls)
    assert genotypes.parents[1:3].tolist() == [["", ""], ["calf0", "dam9"]]
    markers = genotypes.markers
    assert (markers.names[1], markers.chromosomes[1], markers.positions[1]) == ("chrX:1e+05", "chrX", 100_000)


@pytest.mark.parametrize("writer", [w.plink, w.ped, w.raw])
def test_alleles_numbered_1_and_2_are_a_and_b(writer):
    result = read(writer(Sample(S.animals, S.names, ["12"] * len(S.names), S.calls)))
    assert letters_of(result.genotypes, "numbered") == sorted_letters(S.as_ab())
    assert "numbered" in result.warnings[0]


@pytest.mark.parametrize(
    "content",
    [
        b'"","m1","m2","m3"\n"a",0,1,2\n"b",2,NA,1\n',
        b'"m1" "m2" "m3"\n"a" 0 1 2\n"b" 2 NA 1\n',
        b",id,m1,m2,m3\n0,a,0.0,1.0,2.0\n1,b,2.0,,1.0\n",
        b"m1;m2;m3;Animal ID\n0,0;1,0;2,0;a\n2,0;-9;1,0;b\n",
        b"Calves of March, 2024;;;\n;;;\nID;m1;m2;m3\na;0;1;2\n;;;\nb;2;--;1\n;;;\n",
        b"# exported\nid , m1 , m2 , m3,\n a , 0 , 1 , 2 ,\nb ,2 , nan,1,\n",
        b"   id   m1  m2  m3\n    a    0   1   2  \n    b    2   .   1\n",
        b"id|m1|m2|m3\na|0e+00|1.000000000000000000e+00|2\nb|2|\xe2\x88\x929|1\n",
        b"No,id,Sex,m1,m2,m3,Remarks\n1,a,1,0,1,2,ok\n2,b,2,2,NA,1,\n",
        b"sample_id,animal_id,m1,m2,m3\ns1,a,0,1,2\ns2,b,2,NA,1\n",
        b"Calf ID\tm1\tm2\tm3\n\xe2\x80\x8ba\t0\t1\t2\nb\xc2\xa0\t2\t\t1\n",
        b"id,m1,m2,m3\na,aa,B/A,BB\nb,B B,NoCall,ab\n",
    ],
)
def test_tables_as_programs_save_them(content):
    genotypes = read({"g": content}).genotypes
    assert (genotypes.animals.tolist(), genotypes.markers.names.tolist()) == (["a", "b"], ["m1", "m2", "m3"])
    assert calls_of(genotypes).tolist() == TABLE_CALLS


def test_columns_left_out_and_rounded_ids_draw_warnings():
    described, rounded = read({"g": b"id,sex,m1\n2.76001E+14,1,0\n"}).warnings
    assert "Not read as markers: 'sex'" in described
    assert "rounded these IDs: 2.76001E+14" in rounded


def test_markers_in_rows_when_told():
    files = {"g": b"SNP,chr,pos,a,b\nm1,1,5,0,2\nm2,1,9,1,NA\nm3,2,4,2,1\n"}
    with pytest.raises(InputError, match="`format` to `transposed_table`"):
        read(files)
    genotypes = read(files, format="transposed_table").genotypes
    assert (calls_of(genotypes).tolist(), genotypes.markers.positions.tolist()) == (TABLE_CALLS, [5, 9, 4])


def test_minus_one_is_no_call_only_when_declared():
    files = edited({"g": TABLE}, b"NA", b"-1")
    with pytest.raises(InputError, match=r"line 3, animal b, marker m2.*`missing`"):
        read(files)
    assert calls_of(read(files, missing=["-1"]).genotypes).tolist() == TABLE_CALLS


def test_vcf_sites():
    result = read(
        sites(
            "1 10 . A G GT 0|1 1",
            "1 20 many A G,T GT 0/2 1/2",
            "1 30 half c CTTTTTTTTTTTTTTTTTT GT:DP ./1:3 1/1:9",
            "1 40 . A G GT 0/0 0/1",
            "1 40 . A T GT 0/1 0/0",
            "1 50 depth A G DP 7 31",
            "2 60 fixed A . GT 0/0 .",
        )
    )
    assert result.genotypes.markers.names.tolist() == ["1:10", "half", "fixed"]
    assert calls_of(result.genotypes).tolist() == [[1, 3, 0], [2, 2, 3]]
    assert result.genotypes.markers.alleles["unknown"][:, 0].tolist() == ["A", "C", "A"]
    assert result.warnings == [
        "Skipped 2 markers that are multi-allelic: many, 1:40.",
        "Skipped 1 markers that have no GT: depth.",
    ]


def test_raw_with_dominance_columns_and_both_alleles():
    genotypes = read(
        {"g": b"FID IID PAT MAT SEX PHENOTYPE x_1_A(/G) x_1_HET y_0 y_HET\nf a 0 0 1 -9 2 0 0 0\n"}
    ).genotypes
    assert (genotypes.markers.names.tolist(), calls_of(genotypes).tolist()) == (["x_1", "y"], [[2, 0]])
    assert genotypes.markers.alleles["unknown"].tolist() == [["G", "A"], ["", ""]]


def test_a_long_report_in_any_order_keeps_each_naming():
    rows = w.long_report(S, "Top", with_ab=True)["report.txt"].splitlines(keepends=True)
    body = np.random.default_rng(0).permutation(rows[6:]).tolist()
    genotypes = read({"r": b"".join(rows[5:6] + body + body[:9]).replace(b"\t", b",")}).genotypes
    order = [S.animals.index(a) for a in genotypes.animals], [S.names.index(m) for m in genotypes.markers.names]
    np.testing.assert_array_equal(calls_of(genotypes), S.take(*order).calls)
    assert letters_of(genotypes, "top") == sorted_letters(S.take(*order))


def test_a_labs_zip_may_hold_other_files_and_wrong_counts():
    files = edited(w.long_report(S), b"Samples\t13", b"Samples\t96")
    result = read(w.zipped(files | {"Sample_Map.txt": b"Index\tName\tID\n1\tx\tx\n", "note.pdf": b"%PDF\0"}))
    assert_is(result.genotypes, S, w.long_report)
    assert "announces 96 Samples, but the file holds 13" in result.warnings[0]
    assert "not used: lab/Sample_Map.txt, lab/note.pdf" in result.warnings[1]


@pytest.mark.parametrize(
    "row", ["{name}", "{name} 1 {k}", "{k} 1 {k}00 {name}", "1 {name} 0 {k}", "1 {name} 0 {k} A G"]
)
def test_blupf90_maps(row):
    listed = w.lines([row.format(name=name, k=k + 1)] for k, name in enumerate(S.names))
    assert read(w.blupf90(S) | {"map.txt": listed}).genotypes.markers.names.tolist() == S.names


def test_a_numbered_blupf90_map_may_be_in_another_order_than_the_calls():
    listed = w.lines([k + 1, 1, 900 - k, name] for k, name in reversed(list(enumerate(S.names))))
    markers = read(w.blupf90(S) | {"map.txt": listed}).genotypes.markers
    assert (markers.names.tolist(), markers.positions[0]) == (S.names, 900)


@pytest.mark.parametrize(
    ("files", "message"),
    [
        ({"g": b""}, "g is empty"),
        ({"g": b"id,m1,m2\n"}, "no animals"),
        ({"g": b"\x89PNG\0\0"}, "No file of calls was recognised"),
        ({"g": w.counts(S)["g.csv"].split(b"\n", 1)[1]}, "expected a header"),
        ({"g": b"101,0,1,2\n102,1,1,0\n"}, "expected a header"),
        ({"g": b"m1,m2,m3\n0,1,2\n"}, "the first column, 'm1', seems to hold calls"),
        ({"g": b"id,born,milk\na,2020-03-01,9500\n"}, "send them as phenotypes"),
        ({"g": b"id,m1\n2.76E+14,0\n2.76E+14,0\n"}, "several animals with one ID.*rounded"),
        (edited({"g": TABLE}, b"b,", b"\xc2\xa0,"), "only blanks"),
        ({"g.tped": b"1 m1 0 1 A A\n", "g.tfam": b"f a 0 0 1 -9\n"}, "g.tped is in a format that is not read"),
        (edited({"g": TABLE}, b"m2", b""), "marker number 2 has no name"),
        (edited({"g": TABLE}, b"b,", b","), "line 3: the animal has no name"),
        (edited({"g": TABLE}, b"b,", b"b" * 101 + b","), "limit of 100 bytes"),
        (edited({"g": TABLE}, b"NA", b"AB"), "line 3, animal b, marker m2: 'AB'"),
        ({"g": b"id,m1,m2\na,AB,BB\nb,AC,AB\n"}, "line 3, animal b, marker m1: 'AC'"),
        ({"g": b"id,m1\na,AG\nb,AC\n"}, "no usable marker: they are multi-allelic"),
        (sites("1 10 rs1 A G DP:GT 7:0/0 9:1/1"), "line 3: FORMAT is 'DP:GT'.*GT to come first"),
        ({"g.bed": w.plink(S)["g.bed"]}, r"Send its \.bim and \.fam with it"),
        ({"g.bim": w.plink(S)["g.bim"]}, r"\.bed, \.bim and \.fam"),
        ({"g.fam": w.plink(S)["g.fam"]}, r"\.bed, \.bim and \.fam"),
        (w.plink(S) | {"g.bed": b"\x6c\x1b\x10\0"}, "make-bed"),
        ({"g.ped": w.ped(S)["g.ped"]}, r"Send its \.map with it"),
        (w.ped(S) | {"g.map": w.ped(S.take(None, range(148)))["g.map"]}, "306 fields, where the 148 markers"),
        (w.blupf90(S) | {"map.txt": b"a\nb\n"}, "lists 2 markers, but snp.txt has 150"),
        (sites("1 10 rs1 A G GT 0/2 1/1"), "line 3, marker rs1, animal a: '0/2'"),
        (sites("1 10 rs1 A G GT 0/0 0/0/1/1"), "animal b: '0/0/1/1'"),
        ({"g": b"probeset_id\ta\ta\tb\tb\nm\tAA\tCC\tAA\tTT\n"}, "line 2, marker m, animal b: the two spellings"),
        ({"g": b"[Header]\nNum SNPs\t5\n"}, r"no \[Data\]"),
        ({"g": b"[Data]\nSNP Name\tSample ID\tX\tY\nrs1\ta\t0.4\t0.7\n"}, "needs the columns"),
    ],
)
def test_faults_are_named(files, message):
    with pytest.raises(InputError, match=message):
        read(files)


@pytest.mark.parametrize(
    ("calls", "expected"), [([2, None, 0], [2, 3, 0]), (["BB", "--", "AA"], [2, 3, 0]), (["2", -9, 0], [2, 3, 0])]
)
def test_inline_calls(calls, expected):
    assert calls_of(read_inline(["x", "y", "z"], [("a", calls)])).tolist() == [expected]


@pytest.mark.parametrize(
    ("markers", "animals", "message"),
    [
        (["x", "y"], [("a", [1])], "Animal a has 1 calls for 2 markers"),
        (["x", "y"], [("a", [1, 2]), ("b", [0, 3])], "Animal b, marker y: '3'"),
        (["x", "y"], [("a", [1, -1])], "marker y: '-1'.*null for no call"),
        (["x", "x"], [("a", [1, 2])], "marker x twice"),
        (["x"], [("a", [1]), ("a", [2])], "animal a twice"),
        (["x"], [(" ", [1])], "cannot be a name"),
        (["x"], [("a", ["AG"]), ("b", ["AC"])], "Marker x has a third allele"),
        ([], [], "at least one"),
    ],
)
def test_inline_faults_are_named(markers, animals, message):
    with pytest.raises(InputError, match=message):
        read_inline(markers, animals)


def lab_file(shared_data, name):
    path = shared_data / "formats" / name
    paths = [path, path.with_suffix(".map")] if path.suffix == ".ped" else [path]
    return read_genotypes([(path.name, path) for path in paths]).genotypes


@pytest.mark.parametrize(
    ("name", "n_animals", "n_markers"),
    [
        ("G_CCGP_Axiom_sample.txt", 10, 20),
        ("G_CCGP_affy_short_input.txt", 10, 49),
        ("G_CCGP_long_sample_input.txt", 2, 9990),
        ("Kijas2016_Sheep_subset.ped", 100, 4841),
        ("bta12_cgu.vcf.gz", 140, 1424),
        ("snp6.txt", 15, 100),
        ("snpqc1.txt", 9, 100),
    ],
)
def test_real_files_are_read(shared_data, name, n_animals, n_markers):
    calls = calls_of(lab_file(shared_data, name))
    assert calls.shape == (n_animals, n_markers)
    assert (calls == 3).mean() < 0.1


@pytest.mark.parametrize(
    ("name", "naming"),
    [("mAB_14June2019.txt", "ab"), ("mTOP_14June2019.txt", "top"), ("mFWD_14June2019.txt", "forward"),
     ("mFWD_14June2019.ped", "forward")],
)  # fmt: skip
def test_one_labs_reports_agree_in_every_coding(shared_data, name, naming):
    long, other = lab_file(shared_data, "50kv3_Long_14June2019.txt"), lab_file(shared_data, f"50kv3_{name}")
    assert (other.animals.tolist(), other.markers.names.tolist()) == (
        long.animals.tolist(),
        long.markers.names.tolist(),
    )
    assert letters_of(other) == letters_of(long, naming)
