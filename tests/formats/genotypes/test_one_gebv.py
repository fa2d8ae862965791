"""One animal gets one GEBV, whichever format carried it or its reference."""

from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from app.core.phenotypes.table import Table
from app.core.scoring.model import Model
from app.core.training.plan import make_plan
from app.core.training.spec import ModelSpec
from app.core.training.train import train
from tests.formats import writers as w
from tests.formats.writers import Sample, read

PAIRS = [*w.CLEAR_PAIRS, "AT", "CG"]
REFERENCE = Sample.random(80, 400, missing=0.01, pairs=PAIRS)
TRAIT = (REFERENCE.calls % 3) @ np.random.default_rng(0).normal(size=400) + np.random.default_rng(1).normal(0, 5, 80)
P = np.ma.masked_equal(REFERENCE.calls, 3).mean(axis=0).data / 2


def long_with_ab(sample):
    return w.long_report(sample, with_ab=True)


@cache
def model(*writers):
    """Trained on the reference, cut into as many sets as there are writers."""
    parts = np.array_split(range(80), len(writers))
    sets = [read(writer(REFERENCE.take(rows))).genotypes for writer, rows in zip(writers, parts, strict=True)]
    spec = ModelSpec(trait="y", method="gblup", qc={"min_marker_call_rate": 0}, validation={"scheme": "none"})
    plan = make_plan(spec, sets, Table.from_columns(REFERENCE.animals, {"y": TRAIT}))
    return Model(train(plan, lambda *_: None).state)


def calves(rng, missing):
    calls = np.where(rng.random((4, 400)) < missing, 3, rng.binomial(2, P, (4, 400)))
    return Sample(["007", "7", "NA", "1E5"], REFERENCE.names, REFERENCE.pairs, calls)


def gebvs(model, genotypes):
    predictions = model.predict(genotypes)
    assert predictions.reasons == {}
    return dict(zip(predictions.animals.tolist(), predictions.gebv, strict=True))


def same(found, expected):
    assert found == pytest.approx({animal: expected[animal] for animal in found}, abs=1e-4 * TRAIT.std() / 2)


@pytest.mark.parametrize("writer", [*w.NAMED, *w.UNNAMED])
@settings(max_examples=6, deadline=None, derandomize=True)
@given(
    st.integers(0, 10**6),
    st.sampled_from([0, 0.05, 0.4]),
    st.integers(1, 4),
    st.sampled_from([dict, w.gzipped, w.zipped]),
)
def test_format_order_swaps_and_batch_do_not_change_a_gebv(writer, seed, missing, n_sent, wrap):
    rng = np.random.default_rng(seed)
    sample = calves(rng, missing)
    swaps = (rng.random(400) < 0.5) & (writer in w.NAMED)
    sent = sample.swapped(swaps).take(rng.permutation(4)[:n_sent], rng.permutation(400))
    found = gebvs(model(w.plink), read(wrap(writer(sent))).genotypes)
    assert list(found) == sent.animals
    same(found, gebvs(model(w.plink), sample.genotypes()))


@pytest.mark.parametrize("writer", [w.letter_table, w.plink, w.ped, w.raw, w.matrix_report, w.axiom_codes, w.counts])
def test_ab_files_agree_with_nucleotides_through_a_long_report(writer):
    sample = calves(np.random.default_rng(0), 0.05)
    found = gebvs(model(long_with_ab), read(writer(sample.as_ab())).genotypes)
    same(found, gebvs(model(w.plink), sample.genotypes()))


@pytest.mark.parametrize(
    "writers", [*((writer,) for writer in w.NAMED + w.UNNAMED), (w.ped, w.vcf, w.long_report), (w.plink, w.counts)]
)
def test_the_references_format_does_not_change_a_gebv(writers):
    genotypes = calves(np.random.default_rng(0), 0.05).genotypes()
    same(gebvs(model(*writers), genotypes), gebvs(model(w.plink), genotypes))


def test_blupf90_without_a_map_scores_by_position():
    sample = calves(np.random.default_rng(0), 0.05)
    found = gebvs(model(w.plink), read({"snp.txt": w.blupf90(sample)["snp.txt"]}).genotypes)
    same(found, gebvs(model(w.plink), sample.genotypes()))
