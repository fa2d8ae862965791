import datetime
import gzip

import numpy as np
import pytest
import xlsxwriter

from app.core.errors import InputError
from app.core.population.checks import check_pedigree
from app.formats.limits import Limits
from app.formats.pedigrees import read_pedigree

FAMILY = {"1": ["", ""], "2": ["", ""], "3": ["1", "2"], "4": ["1", ""]}


@pytest.fixture
def read(tmp_path):
    def read(content, name="herd.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_pedigree(name, path, **options)

    return read


def parents_of(file):
    return dict(zip(file.rows.animals.tolist(), file.rows.parents.tolist(), strict=True))


@pytest.mark.parametrize(
    "content",
    [
        "animal,sire,dam\n1,0,0\n2,0,0\n3,1,2\n4,1,0\n",
        "MOTHER;Father;Indiv\n2;1;3\nNA;1;4\n;;1\n.;.;2\n",
        "Animal ID\tSire Name\tSire ID\tDam No.\n1\t\t000\t000\n2\t\t0\t0\n3\tMax\t1\t2\n4\tMax\t1\tUnknown\n",
        "id,sire,dam\n1,0,0\n2,0,0\n3,1,2\n4,1,0\nTotal,4,\n",
        "# id dam sire\n1 0 0\n2 0 0\n3 2 1\n4 0 1\n",
        "1 0 0\n2 0 0\n3   1 2\n4 1 0\n",
        "My herd\n\n1,0,0\n2,0,0\n3,1,2\n4,1,0\n",
        "Herd book,,\nTier,Vater,Mutter\n1,,\n2,,\n3,1,2\nTier,Vater,Mutter\n4,1,\n",
        ",id,sire,dam\n0,1,,\n1,2,,\n2,3,1.0,2.0\n3,4,1.0,\n",  # pandas
        '"sire" "dam" "label"\n"a" NA NA "1"\n"b" NA NA "2"\n"c" 1 2 "3"\n"d" 1 NA "4"\n',  # R
        "id,name,père,mère\nx,1,,\ny,2,,\nz,3,1,2\nw,4,1,\n",
        "id,sire,dam\n0,0,0\n1,-1,-2\n2,-1,-2\n3,1,2\n4,1,0\n",
        gzip.compress(b"id,sire,dam\r\n1,0,0\r\n2,0,0\r\n3,1,2\r\n4,1,0\r\n", mtime=0),
    ],
)
def test_a_pedigree_reads_the_same_however_it_is_kept(read, content):
    assert parents_of(read(content)) == FAMILY


def test_columns_name_a_file_with_no_header_or_an_unknown_one(read):
    rows = "0,x,1,0\n0,x,2,0\n2,x,3,1\n0,x,4,1\n"
    for content in (rows, "emä,laji,eläin,isä\n" + rows):
        assert parents_of(read(content, columns=["dam", "skip", "animal", "sire"])) == FAMILY


def test_a_file_with_no_header_shows_its_dams_sexes_and_births(read):
    file = read("".join(f"c{k} d{k} s{k % 2} 0.5 2020 F\n" for k in range(9)))
    assert file.rows.parents[0].tolist() == ["s0", "d0"]
    assert (file.rows.sex[0], file.rows.born[0]) == ("F", "2020")
    assert "animal, dam, sire, (left out), born, sex" in file.warnings[0]


def test_animals_with_names_are_no_header(read):
    assert len(read("bull,,\ncow,,\ncalf,bull,cow\n").rows.animals) == 3
    assert len(read("Bessie,NA,NA\nc1,s1,Bessie\n").rows.animals) == 2


def test_a_plink_family_file(read):
    file = read("f 1 0 0 1 -9\nf 2 0 0 2 -9\nf 3 1 2 0 -9\nf 4 1 0 2 -9\n", "herd.fam")
    assert parents_of(file) == FAMILY
    assert file.rows.sex.tolist() == ["M", "F", "", "F"]


def test_ids_that_count_within_families_must_be_joined_to_them(read):
    content = "FID IID PAT MAT\nf 1 0 0\nf 2 1 0\ng 1 0 0\n"
    with pytest.raises(InputError, match="FID_IID"):
        read(content)
    assert parents_of(read(content, id_column="FID_IID")) == {"f_1": ["", ""], "f_2": ["f_1", ""], "g_1": ["", ""]}


def test_an_animal_may_be_numbered_0_where_another_code_means_unknown(read):
    assert parents_of(read("id,sire,dam\n0,-1,-1\n1,-1,-1\n2,0,1\n"))["2"] == ["0", "1"]


@pytest.mark.parametrize("codes", ["M F", "male Female", "Bull cow", "1 2", "2 1", "0 1", "1 0", "M H"])
def test_sexes(read, codes):
    male, female = codes.split()
    file = read(f"id,sire,dam,sex\ns,,,{male}\nd,,,{female}\na,s,d,{female}\nb,s,d,{male}\nc,s,d,U\n")
    assert file.rows.sex.tolist() == ["M", "F", "F", "M", ""]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (["2019", "2020.0", "2021-03", "0"], ["2019", "2020", "2021", ""]),
        (["20190331", "2020", "00000000", "1900-01-01"], ["2019-03-31", "2020", "", ""]),
        (["31/03/2019", "01/02/2020", "2021", "NA"], ["2019-03-31", "2020-02-01", "2021", ""]),
        (["3/31/62", "1/2/20", "2019"], ["1962-03-31", "2020-01-02", "2019"]),
        (
            ["2019-03-31 00:00:00", "2019-04-01", "1 Feb 2020", "2019-02-31"],
            ["2019-03-31", "2019-04-01", "2020-02-01", ""],
        ),
    ],
)
def test_births(read, cells, expected):
    content = "id,sire,dam,Date of birth\n" + "".join(f"a{k},,,{cell}\n" for k, cell in enumerate(cells))
    assert read(content).rows.born.tolist() == expected


def test_a_workbook(read, tmp_path):
    with xlsxwriter.Workbook(tmp_path / "made.xlsx", {"default_date_format": "dd/mm/yy"}) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["Calf", "Dam", "Sire", "DOB", "Farm", "Breed"])
        sheet.write_row(1, 0, [276000810332898, 2, None, datetime.date(2020, 2, 1), 7, "Jersey"])
    rows = read((tmp_path / "made.xlsx").read_bytes(), "herd.xlsx").rows
    assert [rows.animals[0], *rows.parents[0]] == ["276000810332898", "", "2"]
    assert [rows.born[0], rows.herd[0], rows.breed[0], rows.lines[0]] == ["2020-02-01", "7", "Jersey", 2]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,sire,dam\n", "no animals"),
        ("id,milk,fat\n1,20,3\n", "does not show which columns"),
        ("id,sire,emä\n3,1,2\n", "does not show which columns"),
        ("id,sire,sire,dam\n3,1,4,2\n", "two columns headed 'sire'"),
        ("id sire dam\n3 1 2\n4 2\n5 1 2\n", "line 3: 2 fields"),
        ("id,sire,dam\n3,1,2\n,1,2\n", "line 3: the row has no animal"),
        ("id,sire,dam\n3,1,2\n4,2.76E+14,2\n", "line 3: the ID '2.76E.14' has been rounded"),
        ("id,sire,dam,born\n3,1,2,01/02/2020\n", "line 2.*day_first"),
        ("id,sire,dam,born\n3,1,2,43831\n", "line 2: the birth '43831'"),
        ("3,F,1,2\n4,M,1,2\n", "does not start with animal, sire and dam"),
    ],
)
def test_what_cannot_be_understood_is_refused(read, content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize("n_rows", [11, 500])
def test_too_many_rows_are_refused(read, n_rows):
    with pytest.raises(InputError, match="`max_pedigree_rows` is 10"):
        read("".join(f"{k + 1},0,0\n" for k in range(n_rows)), limits=Limits(max_pedigree_rows=10))


def shared(shared_data, name):
    return check_pedigree(read_pedigree("pedigree.csv", shared_data / name / "pedigree.csv").rows)


def test_the_holsteins_and_pines_lose_no_link(shared_data):
    assert shared(shared_data, "holstein").notices == []
    pine = shared(shared_data, "pine")
    population = pine.pedigree.population
    assert (len(population), pine.n_cut) == (2034, 0)
    assert population.parent_ids(np.flatnonzero(population.animals == "1091200")).tolist() == [["14006", "50148"]]


def test_the_hinterwald_errors_are_all_named(shared_data):
    faults = shared(shared_data, "hinterwald").faults
    assert sum(fault.code == "wrong_sex" and "276000810087663" in fault.text for fault in faults) == 19
    assert {(fault.code, fault.animal, fault.line) for fault in faults if fault.code != "wrong_sex"} == {
        ("loop", "276000802875148", 891),
        ("own_parent", "276000811476506", 1150),
        ("parent_younger", "276000802875148", 891),
        ("parent_younger", "276000802420682", 6090),
        ("parent_younger", "276000890010169", 9252),
        ("parent_of_same_year", "276000892078638", 4455),
    }
