import pytest

from app.core.errors import InputError
from app.web.typed import read_number


@pytest.mark.parametrize(
    ("typed", "weight"),
    [("0,5", 0.5), ("-40,5", -40.5), (" 0.125 ", 0.125), ("−2", -2), ("1.234,5", 1234.5), ("1 500", 1500), ("+3", 3)],
)
def test_a_weight_is_read_with_either_decimal_mark(typed, weight):
    assert read_number("The weight", typed) == weight


@pytest.mark.parametrize(
    ("typed", "words"),
    [("1,500", "could be 1.5 or 1500"), ("-2.250", "Write -2.2500 for"), ("1,2,3", "not a number"), ("nan", "not a")],
)
def test_a_weight_that_is_ambiguous_or_no_number_is_refused(typed, words):
    with pytest.raises(InputError, match=words):
        read_number("The weight", typed)
