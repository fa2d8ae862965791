from dataclasses import replace

import numpy as np
import pytest

from app.core.genotypes import kin, packed
from app.core.genotypes.fingerprints import Fingerprinter, PrintMarkers
from app.core.genotypes.joining import join
from app.core.genotypes.sets import Genotypes
from app.core.names import index_of
from app.core.simulation.programme import simulate_programme
from benchmarks.sample_checks import measure
from tests.harness import calls_of
from tests.mixed_up import with_errors, with_x


@pytest.mark.parametrize("dams", [True, False])
def test_swaps_are_flagged_with_their_true_parents_and_right_samples_are_not(dams):
    counts = measure(7200, 2000, dams=dams, swaps_a_batch=5, batch_size=60)
    assert counts["swapped"] == 200 and counts["right"] == 1000
    assert min(counts["flagged"], counts["parents_found"]) >= 0.99 * counts["swapped"]
    assert counts["right_flagged"] < 0.001 * counts["right"]
    assert counts["named"] > 0.85 * counts["swapped"]


def test_the_search_finds_what_plain_numpy_does(herd):
    genotypes = herd.genotypes
    prints = Fingerprinter(PrintMarkers.chosen_from(genotypes), None)(genotypes)
    calls = packed.unpack(prints.calls, 1024).astype(int)
    called = calls != packed.MISSING
    opposite = (calls == 0).astype(int) @ (calls == 2).T
    opposite += opposite.T
    found = kin.close_kin(prints.calls, prints.calls, kin.screen_of(prints.calls))
    assert {*map(tuple, np.argwhere(opposite == 0).tolist())} <= {*map(tuple, found.tolist())}
    shared, counted, _, allowed = kin.compare(prints.calls, *found.T.copy())
    assert np.array_equal(counted, opposite[*found.T]) and (counted <= allowed).all()
    assert np.array_equal(shared, (called.astype(int) @ called.T)[*found.T])


@pytest.mark.parametrize(("name", "single"), [("X", "M"), ("chrX", "M"), ("99", "M"), ("Z", "F")])
def test_sex_is_read_from_the_sex_chromosome_however_it_is_named(name, single):
    programme = simulate_programme(360, 360, 1200, seed=2)
    genotypes = with_errors(with_x(programme), 0.005)
    chromosomes = np.where(genotypes.markers.chromosomes == "X", name, genotypes.markers.chromosomes)
    genotypes = replace(genotypes, markers=replace(genotypes.markers, chromosomes=chromosomes))
    found = Fingerprinter(PrintMarkers.chosen_from(genotypes), None)(genotypes).sex
    has_one = programme.pedigree.sex[index_of(genotypes.animals, programme.pedigree.animals)] == "M"
    assert (found[has_one] == single).all()
    assert np.mean(found[~has_one] == "MF".replace(single, "")) > 0.9


def again(genotypes, row, calls):
    return Genotypes(genotypes.animals[[row]], genotypes.markers, packed.pack(calls[None]))


def test_a_regenotyped_animal_loses_only_its_disputed_calls_in_either_order(herd):
    genotypes = herd.genotypes
    calls = calls_of(genotypes)[3]
    k = np.flatnonzero(calls == 0)[0]
    second = again(genotypes, 3, np.where(np.arange(len(calls)) == k, 1, calls))
    calls[k] = packed.MISSING
    for sets in [genotypes, second], [second, genotypes]:
        joined = join(sets).genotypes
        assert np.array_equal(calls_of(joined)[joined.animals == genotypes.animals[3]], [calls])


def test_samples_that_disagree_are_set_aside_until_a_third_decides(herd):
    genotypes = herd.genotypes
    calls = calls_of(genotypes)
    wrong = again(genotypes, 3, calls[90])
    for sets in [genotypes, wrong], [genotypes, wrong, wrong]:
        joined = join(sets)
        assert joined.set_aside == (genotypes.animals[3],) and genotypes.animals[3] in joined.warnings[-1]
    third = again(genotypes, 3, np.r_[packed.MISSING, calls[3, 1:]])
    joined = join([genotypes, wrong, third])
    assert not joined.set_aside and np.array_equal(calls_of(joined.genotypes), calls)


def test_a_failed_sample_has_no_say_against_a_sound_one(herd):
    calls = calls_of(herd.genotypes)
    failed = again(herd.genotypes, 3, np.where(np.arange(calls.shape[1]) % 6, calls[90], packed.MISSING))
    assert np.array_equal(calls_of(join([herd.genotypes, failed]).genotypes), calls)
