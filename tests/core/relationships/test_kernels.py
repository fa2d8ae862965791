import numpy as np
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from scipy.stats import chisquare

from app.core.errors import InputError
from app.core.genotypes import packed
from app.core.genotypes.centred import Centred
from app.core.genotypes.filters import Thresholds, select
from app.core.genotypes.joining import Joined
from app.core.genotypes.quality import parent_conflicts
from app.core.genotypes.sets import Genotypes, Markers
from app.core.relationships import products
from app.core.relationships.cross import cross_product
from app.core.relationships.gram import gram
from app.core.simulation import simulate_herd
from tests.core.herds import codes_of, plain_g, plain_z


def random_calls(test):
    """Sizes on both sides of every block boundary, with none, few or most of the calls missing."""
    test = example(n=530, m=2100, missing=0.02, seed=0)(example(n=9, m=17000, missing=0.02, seed=0)(test))
    shares = st.sampled_from([0, 0.02, 0.7])
    cases = given(n=st.integers(1, 140), m=st.integers(1, 600), missing=shares, seed=st.integers(0, 99))
    return settings(max_examples=25, deadline=None, derandomize=True)(cases(test))


def draw(n, m, missing, seed):
    rng = np.random.default_rng(seed)
    p = rng.uniform(0.05, 0.95, m)
    return np.where(rng.random((n, m)) < missing, packed.MISSING, rng.binomial(2, p, (n, m))), p, rng


@random_calls
def test_packed_operations_equal_plain_indexing(n, m, missing, seed):
    codes, _, rng = draw(n, m, missing, seed)
    calls, rows = packed.pack(codes), rng.permutation(n)[: n // 2 + 1]
    assert (packed.unpack(calls, m) == codes).all()
    assert (packed.transpose(calls, m) == packed.pack(codes.T)).all()
    for columns in rng.integers(-1, m, 2 * m), np.arange(m)[m // 7 :]:
        expected = np.where(columns < 0, packed.MISSING, codes[rows][:, columns])
        assert (packed.take(calls, rows, columns) == packed.pack(expected)).all()
    assert (packed.column_counts(calls, m, rows) == (codes[rows, :, None] == np.arange(4)).sum(axis=0)).all()


@pytest.mark.parametrize("runs_a_word", [0, 10**9], ids=["transposing", "copying"])
def test_both_ways_to_take_columns_agree_with_plain_indexing(monkeypatch, runs_a_word):
    monkeypatch.setattr(packed, "RUNS_A_TRANSPOSED_WORD", runs_a_word)
    monkeypatch.setattr(packed, "TAKEN_COLUMNS", 512)
    codes, _, rng = draw(700, 1100, 0.02, 0)
    rows, scattered = rng.permutation(700)[:600], rng.integers(-1, 1100, 3000)
    for columns in scattered, np.r_[np.sort(scattered), np.full(700, -1)]:
        expected = np.where(columns < 0, packed.MISSING, codes[rows][:, columns])
        assert (packed.take(packed.pack(codes), rows, columns) == packed.pack(expected)).all()


@random_calls
def test_gram_equals_numpy_with_missing_calls(n, m, missing, seed):
    codes, p, rng = draw(n, m, missing, seed)
    z, expected = Centred(packed.pack(codes), p), plain_g(codes, p)
    np.testing.assert_allclose(gram(z), expected, atol=2e-6, rtol=1e-6)
    np.testing.assert_allclose(z.diagonal, np.diag(expected), rtol=1e-5, atol=1e-6)
    for size in 1, 7, 11:
        rows = rng.permutation(n)[:size]
        np.testing.assert_allclose(gram(z.take(rows), z), expected[rows], atol=2e-6, rtol=1e-6)


@pytest.mark.parametrize("by_tables", [False, True])
@pytest.mark.parametrize(("n", "m"), [(333, 8300), (1100, 700)])
def test_both_integer_products_are_exact_over_many_tiles(monkeypatch, by_tables, n, m):
    monkeypatch.setattr(products, "COUNTS_SLOWLY", by_tables)
    monkeypatch.setattr(products, "TILE_ROWS", 700)
    monkeypatch.setattr(products, "TILE_COLUMNS", 320)
    codes, p, _ = draw(n, m, 0.02, 0)
    codes[:2], codes[2] = 2, 0  # The largest sums of either sign.
    calls, S = packed.pack(codes), np.where(codes == packed.MISSING, 0, codes - 1.0)
    assert (products.products(calls, calls[:70], slice(0, calls.shape[2])) == S @ S[:70].T).all()
    z, expected = Centred(calls, p), plain_g(codes, p)
    np.testing.assert_allclose(gram(z), expected, atol=2e-6, rtol=1e-6)
    np.testing.assert_allclose(gram(z, z.take(slice(50, 300))), expected[:, 50:300], atol=2e-6, rtol=1e-6)


@random_calls
def test_products_equal_numpy(n, m, missing, seed):
    codes, p, rng = draw(n, m, missing, seed)
    z, Z = Centred(packed.pack(codes), p), plain_z(codes, p)[0]
    B, A = rng.normal(size=(m, 18)) / np.sqrt(m), rng.normal(size=(n, 18)) / np.sqrt(n)
    np.testing.assert_allclose(z.dense(), Z, atol=1e-6)
    np.testing.assert_allclose(z.times(B), Z @ B, atol=2e-5)
    np.testing.assert_allclose(z.times(B[:, 0]), Z @ B[:, 0], atol=2e-5)
    np.testing.assert_allclose(z.transposed_times(A), Z.T @ A, atol=2e-5)
    np.testing.assert_allclose(z.transposed_times(A[:, 0]), Z.T @ A[:, 0], atol=2e-5)


@pytest.mark.parametrize(("n", "m", "missing"), [(2300, 333, 0.02), (70, 5, 0.7), (300, 700, 0)])
def test_cross_products_equal_numpy(n, m, missing):
    codes, p, rng = draw(n, m, missing, 0)
    z, Z = Centred(packed.pack(codes), p), plain_z(codes, p)[0]
    for weights in np.full(n, 1 / n), rng.random(n) / n:
        np.testing.assert_allclose(cross_product(z, weights), Z.T * weights @ Z, atol=2e-6)


def filtered(columns, chips=None, **limits):
    codes = np.array(list(columns.values())).T
    genotypes = Genotypes(np.arange(len(codes)).astype(str), Markers(np.array(list(columns))), packed.pack(codes))
    chips = np.zeros(len(codes), int) if chips is None else chips
    chip_markers = np.ones((chips.max() + 1, len(columns)), bool)
    joined = Joined(genotypes, (codes != packed.MISSING).mean(axis=1), chips, chip_markers, [])
    return select(joined, Thresholds(**limits))


def test_quality_control_names_what_it_removed_and_why():
    columns = {
        "good": [0] * 10 + [1] * 20 + [2] * 10 + [3],
        "fixed": [2] * 40 + [3],
        "rare": [1] + [0] * 39 + [3],
        "patchy": [3] * 8 + [0, 1, 1, 2] * 8 + [3],
        "few_hets": [0] * 18 + [1] * 4 + [2] * 18 + [1],
    }
    selection = filtered(columns, min_maf=0.02, min_animal_call_rate=0.5, min_hwe_p=1e-3)
    markers = selection.excluded["markers"]
    assert selection.excluded["animals"]["names"].tolist() == ["40"]
    assert markers["reasons"].tolist() == ["monomorphic", "maf", "call_rate", "hardy_weinberg"]
    np.testing.assert_allclose(markers["values"], [0, 1 / 80, 0.8, chisquare([18, 4, 18], [10, 20, 10], ddof=1).pvalue])
    assert selection.frequencies.tolist() == [0.5]
    assert filtered(columns, min_animal_call_rate=0.5).markers.tolist() == [0, 2, 4]


def test_a_marker_must_be_called_on_every_chip_that_is_common_enough_to_judge():
    columns = {"both": [0, 1, 2] * 400, "one": [0, 1, 2] * 380 + [3] * 60}
    assert filtered(columns, min_animal_call_rate=0).markers.tolist() == [0, 1]
    assert filtered(columns, np.arange(1200) // 1100, min_animal_call_rate=0).markers.tolist() == [0]
    assert filtered(columns, np.arange(1200) // 1140, min_animal_call_rate=0).markers.tolist() == [0, 1]


def test_quality_control_that_leaves_nothing_is_refused():
    with pytest.raises(InputError, match="No marker passes"):
        filtered({"fixed": [0] * 20})


def test_a_simulated_herd_is_mendelian_and_as_heritable_as_asked():
    herd = simulate_herd(600, 1500, h2=0.3, missing=0.02)
    assert parent_conflicts(herd.genotypes) == []
    assert (herd.genotypes.parents[herd.generations > 0] != "").all()
    assert (codes_of(herd.genotypes) == packed.MISSING).mean() == pytest.approx(0.02, abs=0.002)
    assert herd.breeding_values.var() / herd.phenotypes.var() == pytest.approx(0.3, abs=0.04)
