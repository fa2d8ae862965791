import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.names import distinct, first_occurrences, has_repeats, index_of, numbered, set_key

NAMES = st.lists(st.text("ab é牛", max_size=4), max_size=40)


@settings(deadline=None, derandomize=True)
@given(NAMES, NAMES)
def test_names_are_found_as_a_list_finds_them(wanted, names):
    expected = [names.index(name) if name in names else -1 for name in wanted]
    assert index_of(np.array(wanted, str), np.array(names, str)).tolist() == expected
    assert first_occurrences(np.array(names, str)).tolist() == [names.index(name) for name in names]


@settings(deadline=None, derandomize=True)
@given(NAMES, NAMES)
def test_names_are_grouped_as_a_set_groups_them(names, others):
    array = np.array(names, str)
    assert distinct(array).tolist() == list(dict.fromkeys(names))
    assert has_repeats(array) == (len(set(names)) < len(names))
    kinds, numbers = numbered(array)
    assert (kinds.tolist(), kinds[numbers].tolist()) == (sorted(set(names)), names)
    assert set_key(array) == set_key(array[::-1].astype("U9"))
    assert (set_key(array) == set_key(np.array(others, str))) == (sorted(names) == sorted(others))
