import numpy as np
import pytest

from app.core.errors import InputError
from app.core.population.checks import check_pedigree
from app.core.population.pedigree import Pedigree
from app.core.population.rows import PedigreeRows

# Enough sound links for a few faults to be few.
SOUND = [f"c{k},bull{k % 5},cow{k}" for k in range(100)]


def rows_of(lines, files=None):
    cells = np.array([(line.split(",") + [""] * 5)[:6] for line in lines])
    numbers = np.arange(len(lines)) + 1
    return PedigreeRows(cells[:, 0], cells[:, 1:3], *cells[:, 3:].T, cells[:, 5], numbers, files)


def checked(*lines, **options):
    return check_pedigree(rows_of([*lines, *SOUND]), **options)


def parents_of(result):
    population = result.pedigree.population
    named = population.parent_ids(np.arange(len(population))).tolist()
    return dict(zip(population.animals.tolist(), map(",".join, named), strict=True))


def test_parents_without_rows_are_added_and_sexed():
    result = check_pedigree(rows_of(["x,a,b", "a,s,d", "b,s,d"]))
    pedigree = Pedigree.from_state(result.pedigree.to_state())
    assert pedigree.population.animals.tolist() == ["x", "a", "b", "s", "d"]
    assert pedigree.population.sex.tolist() == ["", "M", "F", "M", "F"]
    assert pedigree.inbreeding.tolist() == [0.25, 0, 0, 0, 0]
    assert result.notices == []


@pytest.mark.parametrize(
    ("lines", "code", "words", "left"),
    [
        (["a,a,d"], "own_parent", "Animal a, line 1: it is its own sire", {"a": ",d"}),
        (["s,,,F", "a,s,d"], "wrong_sex", "a, line 2: its sire s (line 1) is recorded as female", {"a": ",d"}),
        (["d,,,M", "a,s,d"], "wrong_sex", "its dam d (line 1) is recorded as male", {"a": "s,"}),
        (["a,s,bull1"], "sire_and_dam", "bull1 (no row) is both a sire (of 20) and a dam (of 1)", {"a": "s,"}),
        (["a,s,d,,2019", "s,,,,2020"], "parent_younger", "Animal a, line 1: its sire s (line 2)", {"a": ",d"}),
        (["a,s,d,,2020-03-01", "d,,,,2020-03-02"], "parent_younger", "born 2020-03-02", {"a": "s,"}),
        (["a,s,d", "a,t,d"], "conflicting_rows", "line 2: conflicting rows give its sire as t", {"a": ",d"}),
        (["a,b,d", "b,c,e", "c,a,f"], "loop", "sire b (line 2), then sire c (line 3)", {"a": ",d", "c": ",f"}),
        (["a,b,,,2020", "b,c,,,2015", "c,a"], "loop", "the sire of b, the sire of c", {"a": "b,", "b": ",", "c": ","}),
    ],
)
def test_a_fault_is_named_and_only_its_links_are_cut(lines, code, words, left):
    result = checked(*lines)
    assert [fault.code for fault in result.faults] == [code]
    assert words in result.faults[0].text
    assert result.faults[0].text in [notice.text for notice in result.notices]
    assert left.items() <= parents_of(result).items()
    assert parents_of(result)["c1"] == "bull1,cow1"


def test_a_loop_that_dates_explain_is_named_and_loses_one_link():
    result = checked("a,b,,,2020", "b,c,,,2015", "c,a,,,2010")
    assert [(fault.code, fault.animal) for fault in result.faults] == [("loop", "c"), ("parent_younger", "c")]
    assert result.n_cut == 1


def test_rows_fill_each_others_blanks():
    result = checked("a,s,,,2020", "a,,d,F,2020-05-01", "a,s,d")
    assert result.faults == []
    assert parents_of(result)["a"] == "s,d"
    assert result.pedigree.population.born[0] == "2020-05-01"


def test_a_year_does_not_contradict_a_date_in_it():
    assert checked("a,s,,,2020", "s,,,,2020-01-05").n_cut == 0


def test_rows_of_several_files_are_named_with_theirs():
    lines = ["a,s,d", "a,t,d", *SOUND]
    result = check_pedigree(rows_of(lines, np.array(["old"] + ["new"] * 101)))
    assert "line 2 of new" in result.faults[0].text
    assert "line 1 of old" in result.faults[0].text


def test_many_faults_are_refused():
    with pytest.raises(InputError, match=r"30 of the pedigree's 230 links.*Animal x0, line 1: it is its own sire"):
        checked(*[f"x{k},x{k}" for k in range(30)])


def test_plants_may_be_both_parents():
    rows = rows_of(["a,p,q", "b,q,r", "c,r,p", "d,p,p"])
    result = check_pedigree(rows)
    assert [notice.code for notice in result.notices] == ["monoecious"]
    assert result.pedigree.inbreeding[3] == 0.5
    with pytest.raises(InputError, match="both a sire"):
        check_pedigree(rows, monoecious=False)


def test_a_parent_spelt_another_way_is_pointed_out():
    assert "nl7 and NL7" in checked("NL7,,", "a,nl7,").notices[0].text


def test_too_many_generations_are_refused():
    with pytest.raises(InputError, match="1,001 generations"):
        check_pedigree(rows_of([f"{k + 1},{k}," for k in range(1001)]))


@pytest.mark.parametrize("seed", range(10))
def test_what_is_cut_does_not_depend_on_the_order_of_rows(seed):
    rng = np.random.default_rng(seed)
    parents = [[2 * rng.integers(k // 2), 2 * rng.integers(k // 2) + 1] if k > 9 else ["", ""] for k in range(1500)]
    for founder in range(4):
        parents[founder][0] = 2 * rng.integers(600, 750)
    lines = [f"{k},{sire},{dam}" for k, (sire, dam) in enumerate(parents)]
    first, second = (check_pedigree(rows_of(rng.permutation(lines).tolist())) for _ in range(2))
    assert first.n_cut > 0
    assert parents_of(first) == parents_of(second)
