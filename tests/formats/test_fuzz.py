import pytest

from tests.formats import fuzz


@pytest.mark.parametrize("target", fuzz.TARGETS)
def test_damaged_input_is_read_soundly_or_refused_cleanly(target):
    fuzz.run(target, 300, seeded=True)
