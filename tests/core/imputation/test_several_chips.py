"""Training on several chips, and scoring calves from a sparse one."""

from dataclasses import replace

import numpy as np
import pytest

from app.core.genotypes import packed
from app.core.population.pedigree import Pedigree
from app.core.population.population import Population
from app.core.scoring.model import Model
from tests.core.herds import QUICK, r, subset, unmapped
from tests.core.imputation.chips import (
    CALVES,
    CHIP,
    CODES,
    HERD,
    N_MARKERS,
    OFF_CHIP,
    RECORDS,
    REFERENCE,
    trained_on,
)

DENSE_CALVES, SPARSE_CALVES = subset(HERD, CALVES), subset(HERD, CALVES, CHIP)
THIRD, TWO_THIRDS = REFERENCE[::3], np.delete(REFERENCE, slice(None, None, 3))


def two_chips(sparse):
    return [subset(HERD, np.setdiff1d(REFERENCE, sparse)), subset(HERD, sparse, CHIP)]


def said(summary):
    return " ".join(notice.text for notice in summary.notices)


@pytest.fixture(scope="module")
def all_dense():
    return trained_on([subset(HERD, REFERENCE)])[1]


@pytest.fixture(scope="module")
def full(all_dense):
    return all_dense.predict(DENSE_CALVES)


@pytest.fixture(scope="module")
def mixed():
    return trained_on(two_chips(TWO_THIRDS))


def test_sparse_calves_get_nearly_the_full_chips_gebvs_and_the_model_knows_how_nearly(all_dense, full):
    found = all_dense.predict(SPARSE_CALVES)
    [chip] = found.chips
    assert r(found.gebv, full.gebv) > 0.97
    assert (chip.method, chip.animals) == ("haplotypes", 100)
    assert chip.gebv_correlation == pytest.approx(r(found.gebv, full.gebv), abs=0.02)
    assert found.reliability.mean() < full.reliability.mean()
    assert all({"low_coverage", "imputed"} <= set(flags) for flags in found.flags)
    assert (full.chips, full.warnings, full.flags[0]) == ([], [], [])


def test_a_model_that_meets_no_sparse_chip_phases_nothing(all_dense):
    def refusing(*_):
        raise AssertionError("phased")

    model = Model(all_dense.state, refusing)
    assert np.isfinite(model.predict(DENSE_CALVES).gebv).all()
    with pytest.raises(AssertionError, match="phased"):
        model.predict(SPARSE_CALVES)


@pytest.mark.parametrize("prepare", [lambda genotypes: genotypes, unmapped], ids=["map", "no map"])
def test_a_few_sparse_animals_do_not_shrink_the_panel(full, prepare):
    summary, model = trained_on([prepare(one) for one in two_chips(REFERENCE[::40])])
    found = model.predict(DENSE_CALVES)
    assert summary.markers > 0.8 * N_MARKERS
    assert r(found.gebv, full.gebv) > 0.995
    assert found.reliability.mean() <= full.reliability.mean()


def test_two_thirds_on_a_sparse_chip_are_imputed_and_the_model_says_so(mixed, full):
    summary, model = mixed
    found = model.predict(DENSE_CALVES)
    [chip] = summary.imputation
    assert (summary.chips_joined_on, chip.animals, chip.method) == ("target_panel", 266, "haplotypes")
    assert "joined on the chip of 1,500" in said(summary)
    on_shared = trained_on([subset(HERD, REFERENCE, CHIP)])[1].predict(SPARSE_CALVES)
    assert 1 - r(found.gebv, full.gebv) < 0.5 * (1 - r(on_shared.gebv, full.gebv))
    assert found.reliability.mean() < full.reliability.mean()


def test_too_few_dense_animals_leave_the_sparser_panel():
    denser_chip = np.arange(0, N_MARKERS, 4)
    for n_dense, reason in (10, "too few animals"), (32, "did better than imputing"):
        sets = [subset(HERD, REFERENCE[:n_dense]), subset(HERD, REFERENCE[n_dense:], denser_chip)]
        summary = trained_on([unmapped(one) for one in sets])[0]
        assert (summary.markers <= len(denser_chip), summary.imputation) == (True, [])
        assert reason in said(summary)


def test_how_animals_are_divided_among_sets_never_changes_the_model(mixed):
    expected = mixed[1].predict(DENSE_CALVES).gebv
    backwards = np.arange(N_MARKERS)[::-1]
    turned = subset(HERD, THIRD[70:][::-1], backwards, codes=2 - CODES)
    turned = replace(turned, markers=replace(turned.markers, alleles={"unknown": np.tile(["G", "A"], (N_MARKERS, 1))}))
    scattered = [
        subset(HERD, TWO_THIRDS[6:], CHIP),
        turned,
        subset(HERD, TWO_THIRDS[:6], CHIP),
        subset(HERD, THIRD[:70]),
    ]
    codes = CODES.copy()
    codes[np.ix_(TWO_THIRDS, OFF_CHIP)] = packed.MISSING
    for sets in scattered, [subset(HERD, REFERENCE, codes=codes)]:
        np.testing.assert_allclose(trained_on(sets)[1].predict(DENSE_CALVES).gebv, expected, atol=1e-4)


@pytest.mark.parametrize("kind", ["map", "no map", "pedigree"])
def test_an_imputed_training_animal_has_one_gebv_and_one_reliability(kind):
    sparse = REFERENCE[::40]
    sets = [unmapped(one) if kind == "no map" else one for one in two_chips(sparse)]
    herd = replace(Population.of_genotyped(HERD.animals, HERD.parents), n_genotyped=0)
    model = trained_on(sets, pedigree=Pedigree.of(herd) if kind == "pedigree" else None)[1]
    found = model.predict(sets[1])
    rows = model.evaluation.rows_of(HERD.animals[sparse])
    np.testing.assert_allclose(found.gebv, model.evaluation.gebv[rows], atol=1e-4)
    np.testing.assert_allclose(found.reliability, model.evaluation.reliability[rows], atol=1e-4)


def test_a_set_with_no_map_borrows_one():
    few = REFERENCE[::40]
    others = np.setdiff1d(REFERENCE, few)
    sets = [unmapped(subset(HERD, others[5:])), subset(HERD, others[:5]), unmapped(subset(HERD, few, CHIP))]
    assert trained_on(sets)[0].imputation[0].method == "haplotypes"


def test_an_animal_genotyped_again_on_the_dense_chip_keeps_those_calls(full):
    again = CODES.copy()
    again[:, CHIP[:2]] = (again[:, CHIP[:2]] + 1) % 3
    summary, model = trained_on([subset(HERD, REFERENCE[:9], CHIP, codes=again), subset(HERD, REFERENCE)])
    assert summary.imputation == []
    np.testing.assert_allclose(model.predict(DENSE_CALVES).gebv, full.gebv, atol=1e-4)
    another = replace(subset(HERD, CALVES[:1], CHIP), animals=HERD.animals[:1])
    _, model = trained_on([another, subset(HERD, REFERENCE)])
    assert [row["name"] for row in model.excluded if row["reason"] == "samples_disagree"] == [HERD.animals[0]]


@pytest.mark.parametrize("share", [0.1, 1])
def test_a_wrong_map_is_noticed_and_does_no_worse_than_the_projection(full, share):
    rng, places = np.random.default_rng(0), np.arange(N_MARKERS)
    wrong = np.flatnonzero(rng.random(N_MARKERS) < share)
    places[wrong] = rng.permutation(wrong)
    reference = subset(HERD, REFERENCE)
    markers = replace(HERD.markers.take(places), names=HERD.markers.names)
    found = trained_on([replace(reference, markers=markers)])[1].predict(SPARSE_CALVES)
    projected = trained_on([unmapped(reference)])[1].predict(SPARSE_CALVES)
    assert any("map contradicts the linkage" in warning for warning in found.warnings)
    assert r(found.gebv, full.gebv) >= r(projected.gebv, full.gebv) - 1e-6
    assert found.chips[0].method == ("projection" if share == 1 else "haplotypes")


def test_reliability_falls_when_the_chip_has_no_marker_near_a_large_gene():
    gene = 700 + CODES[:, 700:800].std(axis=0).argmax()
    model = trained_on(
        [subset(HERD, REFERENCE)], RECORDS + 3.0 * CODES[:, gene], method="bayes_b", options=QUICK["bayes_b"]
    )[1]
    full = model.predict(DENSE_CALVES)
    near, far = (model.predict(subset(HERD, CALVES, chip)) for chip in (CHIP, CHIP[abs(CHIP - gene) > 200]))
    assert r(far.gebv, full.gebv) < r(near.gebv, full.gebv) - 0.03
    assert far.chips[0].gebv_correlation < near.chips[0].gebv_correlation - 0.03
    for found in near, far:
        kept = found.reliability.mean() / full.reliability.mean()
        assert kept == pytest.approx(r(found.gebv, full.gebv) ** 2, abs=0.1)
