import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.names import first_occurrences, index_of

NAMES = st.lists(st.text("ab é牛", max_size=4), max_size=40)


@settings(deadline=None, derandomize=True)
@given(NAMES, NAMES)
def test_names_are_found_as_a_list_finds_them(wanted, names):
    expected = [names.index(name) if name in names else -1 for name in wanted]
    assert index_of(np.array(wanted, str), np.array(names, str)).tolist() == expected
    assert first_occurrences(np.array(names, str)).tolist() == [names.index(name) for name in names]
