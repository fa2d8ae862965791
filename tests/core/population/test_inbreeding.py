import numpy as np
import pytest

from app.core.errors import InputError
from app.core.population.inbreeding import inbreeding
from app.core.population.order import generations


def tabular(parents):
    """The diagonal of A less 1, for parents that come before their offspring."""
    n = len(parents)
    relationships = np.zeros((n + 1, n + 1))
    for animal, (sire, dam) in enumerate(parents):
        row = (relationships[sire, :animal] + relationships[dam, :animal]) / 2
        relationships[animal, :animal] = row
        relationships[:animal, animal] = row
        relationships[animal, animal] = 1 + relationships[sire, dam] / 2
    return relationships.diagonal()[:n] - 1


@pytest.mark.parametrize("reach", [2, 10, 100, 600])
def test_inbreeding_equals_the_tabular_method_in_any_order(reach):
    rng = np.random.default_rng(reach)
    n = 600
    parents = np.maximum(np.arange(n)[:, None] - rng.integers(1, reach + 1, (n, 2)), -1)  # Selfing included.
    parents[rng.random((n, 2)) < 0.1] = -1
    order = rng.permutation(n)
    places = np.append(np.argsort(order), -1)
    expected = tabular(parents)
    assert expected.max() > 0
    np.testing.assert_allclose(inbreeding(places[parents[order]]), expected[order], atol=1e-12)


def test_founders_are_not_inbred():
    assert inbreeding(np.full((3, 2), -1)).tolist() == [0, 0, 0]
    assert inbreeding(np.empty((0, 2), int)).tolist() == []


def test_a_generation_follows_the_deeper_parent():
    assert generations(np.array([[1, 3], [2, -1], [-1, -1], [-1, -1]])).tolist() == [2, 1, 0, 0]


def test_too_much_work_is_refused():
    parents = np.maximum(np.arange(100_000)[:, None] - [1, 2], -1)
    with pytest.raises(InputError, match="too many ancestors"):
        inbreeding(parents)
