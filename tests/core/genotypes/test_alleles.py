"""Alignment to a reference's alleles, and joining sets."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.errors import InputError
from app.core.genotypes import packed
from app.core.genotypes.alleles import Aligner
from app.core.genotypes.centred import Centred
from app.core.genotypes.joining import join
from app.formats.genotypes import read_genotypes
from tests.formats import writers as w
from tests.formats.writers import Sample, calls_of, letters_of, read, sorted_letters

S = Sample.random(60, 600, pairs=[*w.CLEAR_PAIRS, "AT", "GC"])
AMBIGUOUS = np.isin(S.pairs, ["AT", "GC"])
HALF = np.random.default_rng(1).random(600) < 0.5
ALL = np.ones(600, bool)
CALVES = S.take(range(5))


def frequencies(calls):
    return np.ma.masked_equal(calls, 3).mean(axis=0).filled(1) / 2


def aligner_of(reference, **options):
    return Aligner(reference.markers, Centred(reference.calls, frequencies(calls_of(reference))), **options)


def aligned(genotypes, reference=None, **options):
    reference = reference or S.genotypes()
    result = aligner_of(reference, **options).align(genotypes)
    return packed.unpack(result.calls, len(reference.markers)), result.flags, result.rejections


def test_swapped_alleles_are_recoded_and_absent_markers_are_missing():
    order = np.random.default_rng(0).permutation(600)[:500]
    calls, flags, rejections = aligned(CALVES.swapped(HALF).take(None, order).genotypes())
    np.testing.assert_array_equal(calls, np.where(np.isin(np.arange(600), order), CALVES.calls, 3))
    assert (flags, rejections) == ([[]] * 5, {})


def test_marker_names_may_have_been_through_r_or_a_change_of_case():
    renamed = replace(CALVES, names=[name.upper().replace("_", ".") for name in S.names])
    np.testing.assert_array_equal(aligned(renamed.genotypes())[0], CALVES.calls)
    renamed.names[1] = "RS-0"  # Two names could now be rs_0.
    assert (aligned(renamed.genotypes())[0][:, :2] == 3).all()


def test_a_flipped_strand_is_resolved_but_not_guessed_at_ambiguous_markers():
    calls, flags, _ = aligned(CALVES.flipped(HALF).genotypes())
    np.testing.assert_array_equal(calls, np.where(AMBIGUOUS, 3, CALVES.calls))
    assert flags == [["ambiguous_strand"]] * 5


@pytest.mark.parametrize(
    ("n_clear", "n_flipped", "used"), [(100, 0, True), (99, 0, False), (201, 2, True), (200, 2, False)]
)
def test_ambiguous_markers_need_100_other_calls_with_under_1_percent_flipped(n_clear, n_flipped, used):
    columns = np.r_[np.flatnonzero(~AMBIGUOUS & (S.calls[0] < 3))[:n_clear], np.flatnonzero(AMBIGUOUS)]
    calf = S.take([0], columns).flipped(np.arange(len(columns)) < n_flipped)
    calls, flags, _ = aligned(calf.genotypes())
    np.testing.assert_array_equal(calls[0, AMBIGUOUS], S.calls[0, AMBIGUOUS] if used else 3)
    assert ("ambiguous_strand" in flags[0]) != used


def test_ambiguous_markers_are_used_where_the_naming_is_the_same():
    few = CALVES.take(None, np.flatnonzero(AMBIGUOUS))
    np.testing.assert_array_equal(aligned(few.genotypes("top"), S.genotypes("top"))[0][:, AMBIGUOUS], few.calls)
    assert (aligned(few.genotypes("forward"), S.genotypes("top"))[0] == 3).all()


def test_foreign_alleles_are_missing_and_flagged():
    wrong = np.array(S.pairs) == "AG"
    calls, flags, _ = aligned(
        replace(CALVES, pairs=["ID" if bad else p for p, bad in zip(S.pairs, wrong, strict=True)]).genotypes()
    )
    np.testing.assert_array_equal(calls, np.where(wrong, 3, CALVES.calls))
    assert flags == [["allele_mismatch"]] * 5


def test_ab_against_nucleotides_needs_a_file_with_both():
    with pytest.raises(InputError, match=r"A and B.*long FinalReport"):
        aligned(CALVES.as_ab().genotypes("ab"))
    both = read(w.long_report(S, with_ab=True)).genotypes
    for genotypes, reference in [(both, None), (both, S.as_ab().genotypes("ab")), (S.genotypes(), both)]:
        np.testing.assert_array_equal(aligned(genotypes, reference)[0], S.calls)


def test_axiom_codes_count_b_whichever_allele_an_ab_reference_counts():
    reference = read(w.plink(S.as_ab().swapped(HALF))).genotypes
    calls = aligned(read(w.axiom_codes(CALVES)).genotypes, reference)[0]
    np.testing.assert_array_equal(calls, CALVES.swapped(HALF).calls)


def test_an_unstated_strand_is_matched_to_the_naming_that_fits():
    top, forward = S.genotypes("top"), S.flipped(HALF).genotypes("forward")
    both = replace(top, markers=replace(top.markers, alleles=top.markers.alleles | forward.markers.alleles))
    for calves in (CALVES, CALVES.flipped(HALF)):
        np.testing.assert_array_equal(aligned(calves.genotypes(), both)[0], CALVES.calls)


@pytest.mark.parametrize("flip", [HALF, ~ALL])
@pytest.mark.parametrize("writer", [w.letter_table, w.plink, w.raw])
def test_a_reference_that_names_one_allele_scores_only_its_own_strand(writer, flip):
    calls, _, rejections = aligned(
        read(writer(CALVES.swapped(HALF[::-1]).flipped(flip))).genotypes, read(w.raw(S)).genotypes
    )
    if not flip.any():
        np.testing.assert_array_equal(calls, CALVES.calls)
    else:
        assert sorted(rejections) == list(range(5))


def test_nucleotide_pairs_cannot_be_scored_against_bare_counts():
    np.testing.assert_array_equal(aligned(read(w.plink(CALVES)).genotypes, S.genotypes(None))[0], CALVES.calls)
    with pytest.raises(InputError, match="which nucleotide to count"):
        aligned(read(w.letter_table(CALVES)).genotypes, S.genotypes(None))


def test_unnamed_markers_match_only_a_set_of_the_same_width():
    unnamed = read({"snp.txt": w.blupf90(CALVES)["snp.txt"]}).genotypes
    filtered = S.take(None, range(50, 600)).genotypes()
    calls, flags, _ = aligned(unnamed, filtered, chip=np.array(S.names))
    np.testing.assert_array_equal(calls, CALVES.calls[:, 50:])
    assert flags[0] == ["matched_by_position"]
    with pytest.raises(InputError, match="600 and 550"):
        aligned(unnamed, filtered, chip=filtered.markers.names)


def test_counts_are_checked_against_the_frequencies():
    rng, reference = np.random.default_rng(2), Sample.random(200, 4000, missing=0)
    p, own = frequencies(reference.calls), reference.calls[0]
    animals = {
        "own": own,
        "inbred": 2 * rng.binomial(1, p),
        "other breed": rng.binomial(2, 0.5 + 0.6 * (p - 0.5)),
        "reversed": 2 - own,
        "half reversed": np.where(rng.random(4000) < 0.5, own, 2 - own),
        "shuffled": rng.permutation(own),
        "few calls": np.where(np.arange(4000) < 12, own, 3),
    }
    batch = replace(reference, animals=list(animals), calls=np.array(list(animals.values())))
    _, flags, rejections = aligned(batch.genotypes(None), reference.genotypes())
    assert flags == [[], [], ["distant_from_reference"], [], [], [], ["alleles_unchecked"]]
    assert (list(rejections), "reversed" in rejections[3], "do not fit" in rejections[4]) == ([3, 4, 5], True, True)
    _, flags, rejections = aligned(batch.genotypes(), reference.genotypes())
    assert (list(rejections), flags[4]) == ([3], ["distant_from_reference"])


def test_frequencies_near_one_half_reject_nobody():
    cross = Sample.random(80, 20_000, missing=0)
    cross = replace(cross, calls=np.random.default_rng(0).binomial(2, 0.5, cross.calls.shape))
    _, flags, rejections = aligned(cross.take(range(40)).genotypes(None), cross.take(range(40, 80)).genotypes(None))
    assert (rejections, flags) == ({}, [["alleles_unchecked"]] * 40)


@pytest.mark.parametrize("pattern", ["mice/mice.*", "pine/genotypes.*", "cattle/genotypes.*"])
def test_real_animals_fit_their_own_population(shared_data, pattern):
    herd = read_genotypes([(path.name, path) for path in shared_data.glob(pattern)]).genotypes
    p, rows = frequencies(calls_of(herd)), np.arange(len(herd.animals))
    for step in (1, 5, 20):
        columns = np.random.default_rng(step).permutation(len(p))[::step]
        chip = replace(herd.markers.take(columns), alleles={})
        result = aligner_of(herd).align(replace(herd, markers=chip, calls=packed.take(herd.calls, rows, columns)))
        assert result.rejections == {}
        assert sum(map(bool, result.flags)) < 0.01 * len(rows)


@settings(max_examples=40, deadline=None, derandomize=True)
@given(
    st.integers(0, 10**6), st.sampled_from(w.NAMED), st.sampled_from([w.plink, w.raw]), st.sampled_from([0, 0.01, 0.5])
)
def test_an_animal_alone_is_aligned_as_in_a_batch(seed, writer, reference_writer, flips):
    rng = np.random.default_rng(seed)
    herd = Sample.random(30, 220, seed=seed, missing=0.2, pairs=[*w.CLEAR_PAIRS, "AT", "GC"])
    reference = read(reference_writer(herd)).genotypes
    other = {"AG": "AC", "AC": "AG", "GA": "CA", "CT": "GT", "TG": "TC", "TC": "TG", "AT": "AC", "GC": "GT"}
    # A reference that names one allele cannot tell a foreign one, so many of those get the file refused.
    foreign_share = flips if reference_writer is w.plink else min(flips, 0.01)
    foreign = [other[pair] if rng.random() < foreign_share else pair for pair in herd.pairs]
    calves = replace(herd.take(range(6)), pairs=foreign).swapped(rng.random(220) < 0.5).flipped(rng.random(220) < flips)
    calls, flags, rejections = aligned(read(writer(calves)).genotypes, reference)
    for row in (0, 5):
        alone = aligned(read(writer(calves.take([row]))).genotypes, reference)
        np.testing.assert_array_equal(alone[0][0], calls[row])
        assert (alone[1][0], alone[2].get(0)) == (flags[row], rejections.get(row))


def test_one_set_passes_through():
    genotypes = S.genotypes()
    joined = join([genotypes])
    assert joined.genotypes is genotypes
    np.testing.assert_allclose(joined.call_rates, (S.calls < 3).mean(axis=1))


def test_chips_are_joined_on_shared_markers_with_call_rates_of_their_own():
    small = S.swapped(HALF).take(range(30, 60), range(599, 199, -1))
    joined = join([S.take(range(30)).genotypes(), small.genotypes()])
    np.testing.assert_array_equal(calls_of(joined.genotypes), S.calls[:, 200:])
    np.testing.assert_allclose(joined.call_rates, np.r_[(S.calls[:30] < 3).mean(1), (small.calls < 3).mean(1)])
    assert joined.chips.tolist() == [0] * 30 + [1] * 30


@pytest.mark.parametrize("first", [w.letter_table, w.long_report, w.raw])
def test_an_allele_that_the_first_set_never_showed_is_learnt_from_the_second(first):
    joined = join([read(first(S.take(range(3)))).genotypes, read(w.vcf(S.take(range(3, 60)))).genotypes])
    assert letters_of(joined.genotypes) == sorted_letters(S)


def test_a_long_report_links_an_ab_set_to_a_nucleotide_set():
    parts = S.as_ab().take(range(20)).genotypes("ab"), S.swapped(HALF).take(range(20, 30)).genotypes()
    joined = join([*parts, read(w.long_report(S.take(range(30, 60)), with_ab=True)).genotypes])
    assert (calls_of(joined.genotypes) == S.calls).mean() > 0.999
    assert ((calls_of(joined.genotypes) == S.calls) | (calls_of(joined.genotypes) == 3)).all()


def test_single_markers_that_seem_reversed_between_sets_are_named():
    rare = np.flatnonzero(frequencies(S.calls) < 0.08)[0]
    second = S.take(range(30, 60)).swapped(np.arange(600) == rare)
    [warning] = join([S.take(range(30)).genotypes(None), second.genotypes(None)]).warnings
    assert f"1 markers, genotype set 2 has the mirror image of the other sets' allele frequency: rs_{rare}." in warning


def test_sets_that_cannot_be_joined_are_refused():
    first, second = S.take(range(30)), S.take(range(30, 60))
    with pytest.raises(InputError, match=r"30 of the 30 animals of genotype set 2.*reversed"):
        join([first.genotypes(None), second.swapped(ALL).genotypes(None)])
    with pytest.raises(InputError, match="no marker name in common"):
        join([first.take(None, range(9)).genotypes(), second.take(None, range(9, 20)).genotypes()])
