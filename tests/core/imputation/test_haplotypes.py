"""Phasing and imputing, against the simulation's true calls and a plain numpy Li and Stephens model."""

from dataclasses import replace
from itertools import product

import numpy as np
import pytest

from app.core.genotypes import packed
from app.core.genotypes.sets import Markers
from app.core.imputation import copying
from app.core.imputation.genetic_map import genetic_map, has_map
from app.core.imputation.imputing import Imputer
from app.core.imputation.phasing import phase
from app.core.imputation.pool import Pool, pool_rows
from app.core.imputation.relatives import closest_relatives
from app.core.names import index_of
from tests.core.imputation.chips import CALVES, CHIP, CODES, HERD, N_MARKERS, OFF_CHIP, REFERENCE, masked

MARKERS = HERD.markers


def imputed(reference, calves, markers=MARKERS):
    calls = packed.pack(reference)
    return packed.unpack(Imputer(phase(markers, calls), calls).impute(masked(calves)).calls, N_MARKERS)


def test_the_chains_posterior_is_that_of_plain_forward_and_backward():
    rng = np.random.default_rng(0)
    donors, own = rng.integers(2, size=(16, 12)), rng.integers(2, size=12)
    morgans = np.arange(12, dtype=np.float32) * 0.05
    prior = rng.dirichlet(np.ones(16)).astype(np.float32)
    calls = packed.pack(2 * own[None]).view(np.uint32)[0]
    steps = copying.make_steps(calls, morgans, 1, 3.0, False)
    alleles = (donors << np.arange(12)).sum(axis=1).astype(np.uint32)[None]
    slots, haplotypes = np.arange(16, dtype=np.uint32)[None], np.tile(calls[1, :1], (2, 1))
    later, weights = np.empty((12, 2, 16), np.float32), np.zeros((2, 12, 16), np.float32)
    copying.look_back(steps, slots, alleles, prior, np.zeros(1, np.uint32), haplotypes[0], later)
    copying.rephase(steps, slots, alleles, prior, later, haplotypes, np.empty(0, np.float32), weights)

    jump = 0.15 / 1.15
    moves = (1 - jump) * np.eye(16) + jump * prior
    fits = np.where(donors == own, 1, copying.ERROR).T
    forward, backward = [prior * fits[0]], [np.ones(16)]
    for k in range(1, 12):
        forward.append(forward[-1] @ moves * fits[k])
        backward.insert(0, moves @ (backward[0] * fits[-k]))
    posterior = np.array(forward) * backward
    np.testing.assert_allclose(weights, [posterior / posterior.sum(axis=1, keepdims=True)] * 2, atol=1e-4)


def test_haplotypes_add_up_to_the_calls_and_no_calls_are_filled_rightly():
    gaps = np.random.default_rng(0).random((len(REFERENCE), N_MARKERS)) < 0.03
    haplotypes = phase(MARKERS, packed.pack(np.where(gaps, packed.MISSING, CODES[REFERENCE])))
    sums = np.empty(gaps.shape, int)
    for chromosome in haplotypes.chromosomes():
        words = np.ascontiguousarray(chromosome.tiles.transpose(0, 2, 1))
        bits = np.unpackbits(words.view(np.uint8), axis=2, count=len(chromosome.columns), bitorder="little")
        sums[:, chromosome.columns] = bits.reshape(-1, 2, len(chromosome.columns)).sum(axis=1)[: len(REFERENCE)]
    np.testing.assert_array_equal(sums[~gaps], CODES[REFERENCE][~gaps])
    assert np.mean(sums[gaps] == CODES[REFERENCE][gaps]) > 0.98


def test_calves_are_imputed_well_in_spite_of_call_errors_and_keep_their_own_calls():
    rng = np.random.default_rng(0)
    noisy = np.where(rng.random(CODES.shape) < 0.005, (CODES + rng.integers(1, 3, CODES.shape)) % 3, CODES)
    found = imputed(noisy[REFERENCE], noisy[CALVES])
    np.testing.assert_array_equal(found[:, CHIP], noisy[CALVES][:, CHIP])
    assert np.mean(found[:, OFF_CHIP] == CODES[CALVES][:, OFF_CHIP]) > 0.95


def test_parents_are_recognised_from_a_sparse_chip_and_copied_most():
    parents = index_of(HERD.parents[CALVES].ravel(), HERD.animals).reshape(-1, 2)
    everyone = np.arange(len(REFERENCE))
    found = closest_relatives(masked(CODES[CALVES]), HERD.calls, everyone, np.full(len(CALVES), -1))
    is_parent = (found.rows[:, :, None] == parents[:, None]).any(axis=2)
    assert is_parent.sum(axis=1).tolist() == [2] * len(CALVES)
    assert np.mean((found.shares * is_parent).sum(axis=1)) > 0.5


@pytest.mark.parametrize("name", ["X", "chrZ"])
def test_a_male_is_never_heterozygous_on_x_except_at_its_pseudo_autosomal_end(name):
    on_x = MARKERS.chromosomes == "3"
    single = on_x & (np.arange(N_MARKERS) < N_MARKERS - 15)
    # An unphased female's calls give no haplotype, so the males' X are mosaics of a few founders'.
    rng = np.random.default_rng(0)
    founders = rng.integers(2, size=(12, N_MARKERS))
    crossed = np.arange(N_MARKERS) > rng.choice(np.flatnonzero(on_x), (2, len(CODES), 1))
    first, second = np.where(crossed, *founders[rng.integers(12, size=(2, 2, len(CODES)))])
    is_male = np.arange(len(CODES)) % 2 == 0
    codes = np.where(on_x, np.where(is_male[:, None] & single, 2 * first, first + second), CODES)
    markers = replace(MARKERS, chromosomes=np.where(on_x, name, MARKERS.chromosomes))
    found = imputed(codes[REFERENCE], codes[CALVES], markers)
    males = found[is_male[CALVES]]
    assert not (males[:, single] == 1).any()
    assert (males[:, on_x & ~single & OFF_CHIP] == 1).any()
    for rows in is_male[CALVES], ~is_male[CALVES]:
        assert np.mean((found == codes[CALVES])[rows][:, on_x]) > 0.93


def test_a_chromosome_that_the_chip_lacks_stays_uncalled():
    on_first = MARKERS.chromosomes == "1"
    found = imputed(CODES[REFERENCE[:60]], np.where(on_first, packed.MISSING, CODES[CALVES]))
    assert (found[:, on_first] == packed.MISSING).all()
    assert (found[:, ~on_first] != packed.MISSING).all()


def test_misplaced_and_unplaced_markers_go_where_their_linkage_puts_them():
    assert genetic_map(MARKERS, HERD.calls).moved.mean() < 0.005
    common = np.flatnonzero(CODES.std(axis=0) > 0.5)
    misplaced, unplaced = np.split(np.random.default_rng(0).choice(common, 80, replace=False), 2)
    chromosomes = MARKERS.chromosomes.copy()
    chromosomes[misplaced] = (chromosomes[misplaced].astype(int) % 3 + 1).astype(str)
    chromosomes[unplaced] = "0"
    found = genetic_map(replace(MARKERS, chromosomes=chromosomes), HERD.calls)
    for markers in misplaced, unplaced:
        right = found.chromosomes[markers] + 1 == MARKERS.chromosomes[markers].astype(int)
        near = abs(found.morgans[markers] - MARKERS.positions[markers] / 1e8) < 0.1
        assert np.mean(right & near) > 0.8


def test_the_unit_of_positions_does_not_matter_and_zeros_are_no_map():
    in_kilobases = replace(MARKERS, positions=MARKERS.positions // 1000 + 1)
    found, expected = (genetic_map(markers, HERD.calls).morgans for markers in (in_kilobases, MARKERS))
    np.testing.assert_allclose(found, expected, atol=1e-3)
    assert not has_map(replace(MARKERS, positions=0 * MARKERS.positions))
    assert not has_map(Markers(MARKERS.names))


def test_the_pools_form_ignores_the_order_and_coding_of_markers():
    rng = np.random.default_rng(0)
    order, swapped = rng.permutation(N_MARKERS), rng.random(N_MARKERS) < 0.5
    recoded = packed.pack(np.where(swapped, 2 - CODES, CODES)[:, order])
    other = Pool.of(MARKERS.take(order), recoded)
    assert other.digest == Pool.of(MARKERS, HERD.calls).digest
    np.testing.assert_array_equal(other.from_standard(other.calls), recoded)


def test_a_large_herds_pool_has_its_proven_parents():
    animals = np.array([f"{a}{b}" for a, b in product("abcd", range(2000))])
    rows = pool_rows(animals, animals[::50])
    assert len(rows) == 5000
    assert np.isin(np.arange(0, 8000, 50), rows).all()
