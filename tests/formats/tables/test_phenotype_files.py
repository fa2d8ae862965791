"""Phenotype tables as spreadsheets and people save them."""

import gzip
import io
import tempfile
from datetime import date
from pathlib import Path

import numpy as np
import pytest
import xlsxwriter

from app.core.errors import InputError
from app.core.phenotypes.table import Table
from app.formats.limits import Limits
from app.formats.tables.phenotypes import read_phenotypes
from tests.formats.writers import zipped

CLEAN = "id,Größe,born,pen\n007,1.5,2021-03-04,Søby\n7,-1234.25,2020-12-31,02\nNA,NA,NA,NA\n"
ROWS = [
    {"animal_id": "007", "Größe": 1.5, "born": "2021-03-04", "pen": "Søby"},
    {"animal_id": "7", "Größe": -1234.25, "born": "2020-12-31", "pen": "02"},
    {"animal_id": "NA", "Größe": None, "born": None, "pen": None},
]
EUROPEAN = CLEAN.replace(",", ";").replace(".", ",")


def read(content, **options):
    with tempfile.TemporaryDirectory() as directory:
        path = Path(directory, "upload")
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return read_phenotypes("p.csv", path, **options)


def column(*cells, separator=";", **options):
    content = f"id{separator}x\n" + "".join(f"a{k}{separator}{cell}\n" for k, cell in enumerate(cells))
    return read(content, **options).table


def workbook(**sheets):
    with xlsxwriter.Workbook(buffer := io.BytesIO(), {"default_date_format": "dd/mm/yy", "in_memory": True}) as book:
        for name, cells in sheets.items():
            sheet = book.add_worksheet(name)
            for start, row in cells.items():
                sheet.write_row(start, row)
    return buffer.getvalue()


SHEET = {
    "A1": ["Trial 12"],
    "A3": ["id", "Größe", "born", "pen"],
    "A4": ["007", 1.5, date(2021, 3, 4), "Søby"],
    "A5": [7, -1234.25, date(2020, 12, 31), "02"],
    "A7": ["NA"],
}


@pytest.mark.parametrize(
    "content",
    [
        CLEAN,
        EUROPEAN,
        EUROPEAN.replace("-1234", "-1.234").encode("cp1252"),
        EUROPEAN.replace(";", "\t").replace("\n", "\r\n").encode("utf-16"),
        EUROPEAN.replace(";", "   "),
        "sep=;\n" + EUROPEAN.replace("-1234", "−1\u00a0234"),
        CLEAN.replace("\n", "\r").encode("utf-8-sig"),
        CLEAN.replace("-1234.25", '"-1,234.25"').replace("id,", '"id",'),
        CLEAN.replace("1.5", '"1,5"').replace("-1234.25", '"-1234,25"'),
        CLEAN.replace(",", " , ").replace("\n", ",\n\n,,,,\n"),
        "Trial 12, spring,,\nExported by,Ann,on,Monday\n,,,\n" + CLEAN,
        "# a comment, with commas\n" + CLEAN.replace(",NA", ",") + CLEAN.splitlines()[0],
        CLEAN.replace("2021-03-04", "04.03.2021").replace("2020-12-31", "31.12.2020"),
        CLEAN.replace("2021-03-04", "3/4/21 0:00").replace("2020-12-31", "12/31/20 1:30 PM"),
        CLEAN.replace("2021-03-04", "4-Mar-21").replace("2020-12-31", '"December 31, 2020"'),
        CLEAN.replace("2021-03-04", "04MAR2021").replace("2020-12-31", "2020/12/31T00:00:00Z"),
        "Größe born pen\n" + CLEAN.split("\n", 1)[1].replace(",", " "),
        CLEAN.replace("pen\n", "pen\n,cm,,\n"),
        CLEAN + "Total,-1232.75,,\nMean:,-616.375,,\n",
        CLEAN.replace("7,-", "\ufeffid,Größe,born,pen\n\u200b7,-"),
        CLEAN.replace(",", "\t").replace("id", "Calf ID"),
        CLEAN.replace("2021-03-04", "04.03.21").replace("2020-12-31", "31.12.20"),
        gzip.compress(CLEAN.encode()),
        zipped({"p.csv": CLEAN.encode()})["lab.zip"],
        workbook(Notes={"A1": ["See the next sheet"]}, Data=SHEET),
    ],
    ids=lambda content: ascii(content)[:30],
)
def test_resaved_tables_read_as_the_clean_one(content):
    assert read(content).table.rows() == ROWS


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("label", ["Åse×2", "é", "€", "ÄÖÜ", "Þórður"])
def test_a_few_accents_are_enough(label, encoding):
    assert read(f"id,x\n{label},1\n".encode(encoding)).table.animals[0] == label


def test_words_in_records_are_not_taken_for_a_header():
    table = read("tag,kind,x\na,bull,1\nb,cow,2\n").table
    assert (table.animals.tolist(), table.columns) == (["a", "b"], ["kind", "x"])
    assert read("ease,id,x\nEasy,a,1\nAverage,b,2\n").table.animals.tolist() == ["a", "b"]
    assert read("tag,x,note\na,1,lame; old\nb,2,ok; sold\n").table.columns == ["x", "note"]


def test_an_id_may_start_like_a_comment():
    assert read("# Trial\nid,x\n# 1,5\n# weighed late\n#2,6\n").table.animals.tolist() == ["# 1", "#2"]


def test_classes_that_differ_only_in_case_draw_a_warning():
    assert "both 'North' and 'north'" in read("id,pen\na,North\nb,north\n").warnings[0]


def test_whole_numbers_are_one_class_however_written():
    assert column("1", "1,0", "10", "1,10", "01").labels("x").tolist() == ["1", "1", "10", "1.10", "01"]


def test_rows_pasted_twice_draw_a_warning():
    assert read("id,x,y\na,1,2\na,1,3\nb,1,2\n").warnings == []
    [warning] = read("id,x,y\na,1,2\nb,1,2\na,1,3\nb,1,2\n").warnings
    assert "1, such as line 5, which repeats line 3" in warning


def test_zeros_far_from_the_other_values_draw_a_warning():
    rows = [f"a{k},{600 + k if k > 1 else 0},{k},{k % 2}\n" for k in range(20)]
    [warning] = read("id,weight,age,sick\n" + "".join(rows)).warnings
    assert "'weight' has 0 in 2 of its records, far from its other values (602 to 619)" in warning


def test_columns_are_typed_when_used_and_named_in_any_case():
    table = Table.from_state(read("Trial\n\n" + CLEAN).table.to_state())
    np.testing.assert_array_equal(table.numbers("GRÖSSE"), [1.5, -1234.25, np.nan])
    assert table.dates("Born").tolist() == [date(2021, 3, 4), date(2020, 12, 31), None]
    assert (table.labels("PEN").tolist(), table.lines.tolist()) == (["Søby", "02", ""], [4, 5, 6])
    assert column("20210304").dates("x").tolist() == [date(2021, 3, 4)]
    with pytest.raises(InputError, match=r"no column 'milk'.*Größe, born, pen"):
        table.numbers("milk")
    with pytest.raises(InputError, match=r"'pen', line 4.*not a date"):
        table.dates("pen")


def test_the_id_column_is_found_or_named():
    assert read("x,Animal ID,id\n1,a,9\n").table.animals.tolist() == ["a"]
    assert read("x,tag\n1,a\n", id_column="TAG").table.rows() == [{"animal_id": "a", "x": 1}]
    assert "'tag' was taken for the animals' IDs" in read("tag,x\na,1\n").warnings[0]
    assert "'sample' was taken for the animals' IDs" in read("tag,sample,x\na,s1,1\n").warnings[0]
    assert read("No,Ear tag,x\n1,501,4\n2,502,5\n").table.animals.tolist() == ["501", "502"]
    assert "rounded these IDs" in read("id,x\n2.76001E+14,1\n").warnings[0]


def test_what_is_ambiguous_is_asked_and_the_answer_obeyed():
    with pytest.raises(InputError, match=r"line 2, column 'x'.*'01/02/2024'.*`day_first`"):
        column("01/02/2024", "03/03/2024")
    assert column("01/02/2024", day_first=True).labels("x").tolist() == ["2024-02-01"]
    assert column("01/02/2024", day_first=False).labels("x").tolist() == ["2024-01-02"]
    for cell, point, comma in [("1,234", 1234, 1.234), ("1.234", 1.234, 1234)]:
        with pytest.raises(InputError, match=r"line 2, column 'x'.*1\.234 or 1234.*`decimal`"):
            column(cell, "987")
        assert [column(cell, decimal=mark).numbers("x")[0] for mark in ".,"] == [point, comma]
    assert column("1.234", separator=",").numbers("x")[0] == 1.234
    two = workbook(A={"A1": ["id", "x"], "A2": ["a", 1]}, B=SHEET)
    with pytest.raises(InputError, match="`sheet` to one of: A, B"):
        read(two)
    assert read(two, sheet="b").table.rows() == ROWS


@pytest.mark.parametrize(
    ("cells", "separator", "decimal", "expected"),
    [
        (["9.850", "10.200", "987"], "\t", ",", [9850, 10200, 987]),
        (["1.234", "1,5", "2,5"], ";", ",", [1234, 1.5, 2.5]),
        (["1,234", "1.5", "2.5"], ";", ".", [1234, 1.5, 2.5]),
    ],
)
def test_a_mark_that_would_move_a_value_a_thousandfold_is_asked(cells, separator, decimal, expected):
    with pytest.raises(InputError, match=rf"line 2, column 'x': '{cells[0]}' could be.*`decimal`"):
        column(*cells, separator=separator)
    assert column(*cells, separator=separator, decimal=decimal).numbers("x").tolist() == expected


def test_a_mark_that_fits_the_column_is_not_asked():
    assert column("1.234", "987,5", "20").numbers("x").tolist() == [1234, 987.5, 20]
    assert column("1.234", "2.500", "3", "-999", separator="\t").labels("x").tolist() == ["1.234", "2.500", "3", "-999"]


def test_dates_that_may_start_with_a_short_year_are_asked():
    with pytest.raises(InputError, match=r"'21-03-04' may have the year first.*`day_first`"):
        column("21-03-04", "20-12-25")
    assert column("21-03-04", "20-12-25", day_first=True).labels("x").tolist() == ["2004-03-21", "2025-12-20"]


def test_a_workbooks_numbers_do_not_depend_on_its_text_cells():
    rows = {
        "A1": ["id", "x", "y"],
        "A2": [276000912345678, 1.234, "2,5"],
        "A3": ["b", "3,5", "1,5"],
        "A4": ["c", 2.125, 1.125],
    }
    table = read(workbook(A=rows)).table
    assert table.animals[0] == "276000912345678"
    assert (table.numbers("x").tolist(), table.numbers("y").tolist()) == ([1.234, 3.5, 2.125], [2.5, 1.5, 1.125])


@pytest.mark.parametrize("code", ["-999", "-9999,0", "-9", "9999"])
def test_a_missing_code_is_refused_until_declared(code):
    cells = ["20,5", "31,2", code, "25"]
    with pytest.raises(InputError, match=r"'x', line 4 \(animal a2\).*`missing`"):
        column(*cells).numbers("x")
    np.testing.assert_array_equal(column(*cells, missing=[code.split(",")[0]]).numbers("x"), [20.5, 31.2, np.nan, 25])


def test_a_heap_of_minus_9_is_a_code_even_among_values_like_it():
    with pytest.raises(InputError, match=r"'-9' looks like a code for a missing record \(4 such"):
        column("-12,5", "3,25", "-8,75", *[-9] * 4).numbers("x")


def test_minus_999_is_a_value_among_values_like_it():
    values = [-1500, -999, -9, 20, 999, 1800]
    assert column(*values).numbers("x").tolist() == values


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("id,x\n", "no records"),
        ("a,1.5\nb,2.5\n", "expected a header"),
        ("a,F,1.5\nb,M,2.5\nc,F,3.5\n", "expected a header"),
        ("id,x,y\na,1,2\nb,1\n", "line 3: 2 fields where the header has 3"),
        ("id,x\na,1\nb,1,5\n", "line 3: 3 fields"),
        ("id,x\na,1,5\nb,2,25\n", "decimal commas"),
        ("id,x,sex\na,1,5,F\nb,2,25,M\n", "decimal commas"),
        ('id,x,note\na,1,"tall\nb,2,ok\n', "line 2: a quote is not closed"),
        ("id,x,X\na,1,2\n", "column 3, 'X'"),
        (",tag,x\n0,501,4\n1,502,5\n", "only numbers the rows.*`id_column`"),
        ("id,x\n,1\n", "line 2: the record has no ID"),
        ("id,x\na,13/01/2024\nb,01/13/2024\n", "line 3.*another order"),
        (b"\x89PNG\0\0", "not a text table"),
        (workbook(A=SHEET)[:-40], "damaged"),
        (workbook(A=SHEET | {"XFD1048576": [1]}), "`max_phenotype_cells`"),
    ],
    ids=lambda value: ascii(value)[:30],
)
def test_faults_are_named(content, message):
    with pytest.raises(InputError, match=message):
        read(content)


@pytest.mark.parametrize("limit", ["max_phenotype_bytes", "max_phenotype_cells", "max_phenotype_columns"])
def test_limits_are_named(limit):
    with pytest.raises(InputError, match=f"`{limit}` is 3"):
        read(CLEAN, limits=Limits(**{limit: 3}))
