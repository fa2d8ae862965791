"""Calls under the wrong marker or allele give the right GEBVs or none, and sound calves are left alone."""

import shutil
import subprocess
from dataclasses import replace
from functools import cache
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.errors import InputError
from app.core.genotypes import packed
from app.core.genotypes.joining import join
from app.core.genotypes.sets import Genotypes, Markers
from app.core.simulation import simulate_herd
from tests.core.herds import codes_of, r, subset, trained
from tests.formats import writers as w
from tests.formats.writers import Sample, read

HERD = simulate_herd(460, 1500, missing=0.005, major=0.3)
PAIRS = np.random.default_rng(0).choice([*w.CLEAR_PAIRS, "AT", "CG"], 1500).tolist()
ALL = Sample(HERD.genotypes.animals.tolist(), HERD.genotypes.markers.names.tolist(), PAIRS, codes_of(HERD.genotypes))
REFERENCE, CALVES = ALL.take(range(400)), ALL.take(range(400, 460))


def model_of(genotypes):
    return trained(genotypes, {"y": HERD.phenotypes[:400]})[1]


@cache
def plain_model():
    return model_of(REFERENCE.genotypes())


@cache
def right():
    return plain_model().predict(CALVES.genotypes()).gebv


def assert_right(predictions, tolerance=1e-3):
    assert predictions.reasons == {}
    np.testing.assert_allclose(predictions.gebv, right(), atol=tolerance)


def run(directory, files, program, arguments, outputs):
    """Return the files that a real program makes of ours."""
    if not shutil.which(program):
        pytest.skip(f"{program} is not installed")
    for name, content in files.items():
        (directory / name).write_bytes(content)
    subprocess.run([program, *arguments.split()], cwd=directory, check=True, capture_output=True)
    return {name: (directory / name).read_bytes() for name in outputs}


def recoded(directory, sample, how):
    arguments = f"--file g --recode {how} --memory 256 --threads 1 --out out"
    return read(run(directory, w.ped(sample), "plink1.9", arguments, ["out.ped", "out.map"])).genotypes


@pytest.mark.parametrize("how", ["12", "01 --output-missing-genotype 9"])
def test_alleles_that_plink_numbered_afresh_are_refused(tmp_path, how):
    reference = recoded(tmp_path, REFERENCE, how)
    model = model_of(reference)
    for n_calves in (1, 10, 60):
        with pytest.raises(InputError, match=r"--recode 12.*name the nucleotides"):
            model.predict(recoded(tmp_path, CALVES.take(range(n_calves)), how))
    with pytest.raises(InputError, match=r"Genotype set 2.*--recode 12"):
        join([reference, recoded(tmp_path, CALVES, how)])
    assert model.predict(reference).reasons == {}


@pytest.mark.parametrize("how", ["12", "01 --output-missing-genotype 9"])
def test_numbered_alleles_from_one_run_are_trusted(tmp_path, how):
    everyone = recoded(tmp_path, ALL, how)
    assert_right(model_of(subset(everyone, np.arange(400))).predict(subset(everyone, np.arange(400, 460))))


def test_numbered_alleles_are_not_trusted_without_evidence():
    numbered = replace(ALL, pairs=["12"] * 1500).take(None, range(0, 1500, 50))
    model = model_of(read(w.ped(numbered.take(range(400)))).genotypes)
    reasons = model.predict(read(w.ped(numbered.take([400]))).genotypes).reasons
    assert "Alleles 1 and 2 name nothing" in reasons[0]


def numbered_map(columns):
    places = [(1 + j // 100, 0 if j in (3, 4) else 1000 * (1 + j % 100)) for j in columns]
    listed = w.lines([(k + 1, *place) for k, place in enumerate(places)], " ")
    return lambda sample: read(w.blupf90(sample.take(None, columns)) | {"map.txt": listed}).genotypes


def test_running_numbers_in_a_map_are_not_names():
    model = model_of(numbered_map(range(1500))(REFERENCE))
    assert_right(model.predict(numbered_map(range(1500))(CALVES)))
    but_one = [j for j in range(1500) if j != 200]
    placed = [j for j in but_one if j not in (3, 4)]
    expected = plain_model().predict(CALVES.take(None, placed).genotypes()).gebv
    np.testing.assert_allclose(model.predict(numbered_map(but_one)(CALVES)).gebv, expected, atol=1e-3)


def test_forward_strand_has_to_be_shown():
    model = model_of(read(w.long_report(REFERENCE.take(range(400)))).genotypes)
    assert_right(model.predict(read(w.long_report(CALVES)).genotypes))
    flipped = model.predict(read(w.long_report(CALVES.flipped(np.arange(1500) % 2 == 0))).genotypes)
    unambiguous = np.flatnonzero(~np.isin(PAIRS, ["AT", "CG"]))
    expected = plain_model().predict(CALVES.take(None, unambiguous).genotypes()).gebv
    np.testing.assert_allclose(flipped.gebv, expected, atol=1e-3)
    assert all("ambiguous_strand" in flags for flags in flipped.flags)


def test_a_vcf_id_is_a_list(tmp_path):
    contigs = b'##contig=<ID=1>\n##FORMAT=<ID=GT,Number=1,Type=String,Description="">\n'
    contigs += b'##FORMAT=<ID=DP,Number=1,Type=Integer,Description="">\n#CHROM'
    files = {"g.vcf": w.vcf(CALVES)["g.vcf"].replace(b"#CHROM", contigs).replace(b"NS=3; x", b".")}
    files = run(tmp_path, files, "bcftools", "annotate -I rs%POS;%ID -o out.vcf g.vcf", ["out.vcf"])
    calves = read(files).genotypes
    assert calves.markers.names[0] == "rs1;snp1"
    assert_right(plain_model().predict(calves))
    listed = replace(REFERENCE, names=[f"{name};AX-{k}" for k, name in enumerate(REFERENCE.names)])
    assert_right(model_of(listed.genotypes()).predict(CALVES.genotypes()))


def test_a_site_with_no_id_is_matched_by_its_place():
    model = model_of(read(w.vcf(REFERENCE)).genotypes)
    assert_right(model.predict(read(w.vcf(replace(CALVES, names=["."] * 1500))).genotypes))


def test_a_file_from_another_chip_is_told_that_first():
    other = replace(CALVES, names=[f"OAR_{k}" for k in range(1500)])
    with pytest.raises(InputError, match=r"^The file shares no markers with the model.*OAR_0.*snp"):
        plain_model().predict(other.as_ab().genotypes("ab"))
    assert "shares no markers" in plain_model().predict(other.genotypes()).reasons[0]


def damaged(sample, kind, share, in_a_block, rng):
    n_wrong = round(share * 1500)
    start = rng.integers(1500 - n_wrong)
    wrong = np.arange(start, start + n_wrong) if in_a_block else np.sort(rng.permutation(1499)[:n_wrong])
    calls, names = sample.calls.copy(), np.array(sample.names, "U12")
    if kind == "reversed":
        calls[:, wrong] = np.where(calls[:, wrong] == 3, 3, 2 - calls[:, wrong])
    elif kind == "shifted":
        calls[:, wrong] = sample.calls[:, wrong + 1]
    elif kind == "exchanged":
        calls[:, wrong] = sample.calls[:, rng.permutation(wrong)]
    else:
        names[wrong] = np.strings.add("new", names[wrong])
    return replace(sample, calls=calls, names=names.tolist())


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    st.sampled_from(["reversed", "shifted", "exchanged", "renamed"]),
    st.floats(0.01, 0.12) | st.floats(0.01, 0.9),
    st.booleans(),
    st.sampled_from([None, "unknown"]),
    st.integers(0, 2**32),
)
def test_wrong_markers_that_matter_never_pass_as_sound(kind, share, in_a_block, naming, seed):
    model = plain_model()
    calves = damaged(CALVES, kind, share, in_a_block, np.random.default_rng(seed))
    try:
        found = model.predict(calves.genotypes(naming))
    except InputError:
        assert kind != "renamed"
        return
    unmarked = [row for row, flags in enumerate(found.flags) if not flags and row not in found.reasons]
    assert not unmarked or r(found.gebv[unmarked], right()[unmarked]) >= 0.95 or len(unmarked) < 3


@pytest.mark.parametrize("kind", ["reversed", "shifted"])
def test_one_calf_shows_wrong_markers_by_linkage(kind):
    dense = simulate_herd(410, 6000).genotypes
    model, codes = model_of(subset(dense, np.arange(400))), codes_of(dense)
    codes[:, 600:1500] = 2 - codes[:, 600:1500] if kind == "reversed" else codes[:, 601:1501]
    for row in range(400, 410):
        assert model.predict(subset(dense, [row])).flags == [[]]
        assert model.predict(subset(dense, [row], codes=codes)).flags[0]


def test_wrong_markers_in_a_joined_set_are_refused():
    wrong = damaged(CALVES, "reversed", 0.1, False, np.random.default_rng(0))
    for sets, number in [((REFERENCE, wrong), 2), ((wrong, REFERENCE), 1)]:
        with pytest.raises(InputError, match=f"Genotype set {number} cannot be joined.*count the other allele"):
            join([one.genotypes() for one in sets])


@pytest.mark.parametrize("naming", [None, "unknown"])
def test_many_small_sets_are_one_chip_and_draw_no_warning(naming):
    joined = join([ALL.take(range(k, k + 6)).genotypes(naming) for k in range(0, 456, 6)])
    np.testing.assert_array_equal(codes_of(joined.genotypes), ALL.calls[:456])
    assert (joined.warnings, joined.chips.max()) == ([], 0)


def test_a_small_reversed_set_among_many_is_refused():
    sets = [ALL.take(range(k, k + 6)) for k in range(0, 120, 6)]
    sets[1] = sets[1].swapped(np.ones(1500, bool))
    with pytest.raises(InputError, match="6 of the 6 animals of genotype set 2"):
        join([one.genotypes(None) for one in sets])


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.floats(0.02, 0.5), st.integers(10, 100), st.sampled_from([300, 2000]), st.integers(0, 2**32))
def test_sound_calves_of_a_structured_herd_are_scored(divergence, n_minority, n_markers, seed):
    rng = np.random.default_rng(seed)
    p, size = rng.uniform(0.05, 0.95, n_markers), (1 - divergence) / divergence
    breeds = rng.beta(p * size, (1 - p) * size, (2, n_markers))

    def animals(sire_breeds, dam_breeds):
        calls = rng.binomial(1, breeds[sire_breeds]) + rng.binomial(1, breeds[dam_breeds])
        markers = Markers(np.array([f"m{j}" for j in range(n_markers)]))
        return Genotypes(np.arange(len(calls)).astype(str), markers, packed.pack(calls))

    herd = [0] * (200 - n_minority) + [1] * n_minority
    model = trained(animals(herd, herd), {"y": rng.normal(size=200)})[1]
    for sires, dams in [([0] * 30, [0] * 30), ([1] * 30, [1] * 30), ([0] * 30, [1] * 30), (herd, herd), ([1], [1])]:
        found = model.predict(animals(sires, dams))
        assert found.reasons == {}
        assert not any("markers_disagree" in flags for flags in found.flags)


def test_a_litter_and_a_clone_are_not_taken_for_wrong_markers():
    for rows in ([0, 1, 2, 3], [5] * 40):
        calves = replace(CALVES.take(rows), animals=[str(k) for k in range(len(rows))])
        found = plain_model().predict(calves.genotypes(None))
        assert (found.reasons, found.flags) == ({}, [[]] * len(rows))
        np.testing.assert_allclose(found.gebv, right()[rows], atol=1e-3)


def test_every_animal_of_two_unequal_groups_gets_a_gebv():
    herd = read({"herd.csv": (Path(w.__file__).parent / "samples/structured-herd/herd.csv").read_bytes()}).genotypes
    model = trained(herd, {"y": np.random.default_rng(0).normal(size=50)})[1]
    assert model.predict(herd).reasons == {}
    assert model.predict(subset(herd, [0])).reasons == {}
    reversed_calls = subset(herd, np.arange(3, 50), codes=2 - codes_of(herd))
    assert len(model.predict(reversed_calls).reasons) == 47
