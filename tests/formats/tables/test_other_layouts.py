"""Records as other programs keep them."""

import io
from pathlib import Path

import pytest
import xlsxwriter

from app.core.errors import InputError
from tests.formats import writers as w
from tests.formats.tables.test_phenotype_files import ROWS, SHEET, read, workbook


def sample(path):
    return (Path(__file__).parents[1] / "samples" / path).read_bytes()


def test_columns_stand_for_a_header():
    content = sample("headerless-records/herd.phen")
    with pytest.raises(InputError, match="name the columns in `columns`"):
        read(content)
    result = read(content, columns=["FID", "IID", "gain"])
    assert (len(result.table.animals), result.warnings) == (6, [])
    assert result.table.rows()[0] == {"animal_id": "101", "FID": 1, "gain": 34.45}
    assert read(content, columns=["", "animal", "gain"]).table.columns == ["gain"]
    assert read(content, columns=["herd", "tag", "gain"], id_column="tag").table.animals[0] == "101"
    with pytest.raises(InputError, match=r"`columns` gives 2 names, but p\.csv has 3 columns"):
        read(content, columns=["animal", "gain"])


@pytest.mark.parametrize("header", ["", "id,x\n", "Tier,Zunahme\n"])
@pytest.mark.parametrize("first", ["NA", "", "1.5"])
def test_columns_lose_no_record_and_make_none_of_a_header(header, first):
    if header.startswith("Tier") and first != "1.5":
        first = "2.5"
    assert read(f"{header}a,{first}\nb,2\n", columns=["id", "x"]).table.animals.tolist() == ["a", "b"]


@pytest.mark.parametrize("content", ["a,NA\nb,2.5\n", "a x1 NaN\nb x2 2.5\n", "c1,F,34\nc2,M,35\n", "a;.;x\nb;1;y\n"])
def test_a_first_record_is_not_taken_for_a_header(content):
    with pytest.raises(InputError, match="expected a header"):
        read(content)


def test_sodium_and_years_are_headings():
    assert read("tag,Na,2021\nc1,1,2\n").table.columns == ["Na", "2021"]


def test_an_id_alone_is_no_record():
    assert read(sample("records-short-row/p.txt")).table.labels("gain").tolist() == ["31.2", "", "28.4", "30.1"]
    assert read("FID IID x y\nf a 1 2\nf b\nf c 3 4\n").table.labels("y").tolist() == ["2", "", "4"]
    with pytest.raises(InputError, match=r"line 3: 1 fields.*Write an empty cell"):
        read("id,x\na,1\nb;2\nc,3\nd,4\n")


def test_one_iid_in_two_families_is_never_one_animal():
    content = sample("families/records.txt")
    with pytest.raises(InputError, match="IID 1 in the families fam0 and fam1"):
        read(content)
    animals = read(content, id_column="FID_IID").table.animals.tolist()
    assert (len(set(animals)), animals[0]) == (9, "fam0_1")


def test_tassel_phenotype():
    table = read(sample("tassel-phenotype/p.txt")).table
    assert (len(table.animals), table.rows()[0]) == (
        5,
        {"animal_id": "C001", "site": "A", "height": 34.45, "yield": 8.61},
    )
    assert read("<Phenotype>\nfactor taxa data\nsite line y\nA x 1\n").table.animals.tolist() == ["x"]


@pytest.mark.parametrize("tag", ["", "<Covariate>\n", "<Numeric>\n"])
def test_tassel_traits(tag):
    result = read(tag + "<Trait>\tEarHT\tdpoll\n811\t59.5\t-999\n33-16\t64.75\t64.5\n")
    assert (result.table.rows()[0], result.warnings) == ({"animal_id": "811", "EarHT": 59.5, "dpoll": None}, [])


def test_tassel_traits_by_environment():
    assert read("<Trait> ht ht\n<Header name=env> N S\na 1 2\n").table.columns == ["ht N", "ht S"]


@pytest.mark.parametrize(("other", "warns"), [("North.", True), ("Nor th", True), ("North_", True), ("North-", False)])
def test_classes_that_differ_in_punctuation_draw_a_warning(other, warns):
    assert bool(read(f"id,herd\na,North\nb,{other}\n").warnings) == warns
    assert read("id,pen,grade\na,P1.12,A-\nb,P11.2,A\n").warnings == []


def test_a_hidden_sheet_is_read_only_by_name():
    with xlsxwriter.Workbook(buffer := io.BytesIO(), {"in_memory": True}) as book:
        for name in ("Data", "Lookup"):
            sheet = book.add_worksheet(name)
            sheet.write_row("A1", ["id", name])
            sheet.write_row("A2", ["a", 1])
        sheet.hide()
    assert read(buffer.getvalue()).table.columns == ["Data"]
    assert read(buffer.getvalue(), sheet="lookup").table.columns == ["Lookup"]


@pytest.mark.parametrize("row", [b"/>", b"></row>", b'><c r="AMJ1048576" s="0"/></row>'])
def test_an_empty_last_row_is_no_cell(row):
    parts = w.unzipped(workbook(A=SHEET | {"Z3": ["note"]}))
    name = "xl/worksheets/sheet1.xml"
    parts[name] = parts[name].replace(b"</sheetData>", b'<row r="1048576" ht="12.8"%s</sheetData>' % row)
    assert read(w.zipped(parts, folder="")["lab.zip"]).table.rows() == [one | {"note": None} for one in ROWS]


def test_a_long_numeric_id_keeps_its_digits_or_draws_a_warning():
    def ids(*numbers):
        return read(workbook(A={"A1": ["id", "x"]} | {f"A{k}": [n, k] for k, n in enumerate(numbers, 2)}))

    result = ids(2760009123456789, 2760009123456790)
    assert (result.table.animals.tolist(), result.warnings) == (["2760009123456789", "2760009123456790"], [])
    assert "rounded these IDs" in ids(2760009123456780, 2760009123456790, 2760009123456800).warnings[0]
    assert "rounded these IDs" in ids(276000912345678912).warnings[0]
