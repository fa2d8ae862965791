import numpy as np
import pytest

from app.core.errors import InputError
from app.core.methods.self_training import SelfTraining
from app.core.names import index_of
from app.core.phenotypes.table import Table
from app.core.population.pedigree import Pedigree
from app.core.simulation import simulate_herd, simulate_programme
from app.core.training.plan import make_plan
from app.core.training.spec import ModelSpec, StudySpec
from app.core.training.study import run_study
from app.core.training.train import train
from tests.core.herds import codes_of, first, plan_for, r, records_of, reference_of, subset, trained

HERD = simulate_herd(750, 800, h2=0.4)
COWS, CALVES = subset(HERD.genotypes, slice(600)), subset(HERD.genotypes, slice(600, None))
RNG = np.random.default_rng(0)
COLUMNS = {
    "y": np.where(np.arange(600) % 3 == 0, HERD.phenotypes[:600], np.nan),
    "useful": HERD.breeding_values[:600] + RNG.normal(0, 0.6, 600),
    "useless": RNG.normal(size=600),
}


def accuracy(**request):
    return r(trained(COWS, COLUMNS, **request)[1].predict(CALVES).gebv, HERD.breeding_values[600:])


def test_a_helper_reaches_the_student_through_the_teacher():
    student = accuracy(method="self_training", helper_traits=["useful"])
    assert student > accuracy(method="svr") + 0.1
    assert student > accuracy(method="gblup", helper_traits=["useful"]) - 0.02


def test_a_useless_helper_does_no_harm():
    assert accuracy(method="self_training", helper_traits=["useless"]) > accuracy(method="svr") - 0.005


def test_the_teachers_accuracy_stands_beside_the_students():
    request = {"helper_traits": ["useful"], "validation": {"folds": 2}}
    options = {"base": "gblup", "teacher": "gblup", "pseudo_labelled": 300}
    summary = trained(COWS, COLUMNS, method="self_training", options=options, **request)[0]
    validation, gblup = summary["validation"], trained(COWS, COLUMNS, **request)[0]["validation"]
    assert validation["teacher"]["correlation"] == pytest.approx(gblup["correlation"])
    assert validation["base"]["correlation"] == pytest.approx(gblup["without_helpers"]["correlation"])
    assert (summary["details"]["teacher"], summary["details"]["pseudo_labelled"]) == ("gblup", 300)
    assert (summary["predicts"], summary["animals"]["phenotyped"]) == ("additive", 200)


def test_the_teacher_labels_first_the_animals_that_it_knows_best():
    helper = records_of(COLUMNS["useful"][:300])
    records = records_of(HERD.phenotypes[:100], helpers={"h": helper}, unrecorded=np.arange(599, 99, -1))
    pool, reliabilities = SelfTraining(pseudo_labelled=150)._best_known(reference_of(codes_of(COWS)), records)
    assert len(pool) == 150
    assert (pool < 300).all()
    assert (np.diff(reliabilities) <= 0).all()


def test_a_teacher_that_cannot_use_the_helpers_is_refused():
    with pytest.raises(InputError, match="teacher rkhs cannot use helper_traits"):
        plan_for(COWS, COLUMNS, method="self_training", helper_traits=["useful"], options={"teacher": "rkhs"})


def test_a_study_with_a_helper_measures_gains_from_the_base_without_it():
    study = {"sizes": [80], "pseudo_labelled": [0, 300], "replicates": 1, "validation": {"folds": 2}}
    plan = plan_for(COWS, COLUMNS, kind="self_training", options={"base": "gblup"}, helper_traits=["useful"], **study)
    none, many = run_study(plan).results
    assert none.gain == 0
    assert many.gain > 0.03


def test_with_a_pedigree_the_teacher_has_the_records_of_ungenotyped_relatives():
    programme = simulate_programme(2000, 450, 600, n_years=6, h2=0.4, group_sd=0)
    genotyped = np.flatnonzero(index_of(programme.records.animals, programme.genotypes.animals) >= 0)
    y = programme.records.numbers("y").copy()
    y[genotyped[::2]] = np.nan
    table = Table.from_columns(programme.records.animals, {"y": y})
    spec = ModelSpec(trait="y", method="self_training", validation={"scheme": "kfold", "folds": 2})
    summary = train(make_plan(spec, [programme.genotypes], table, Pedigree.of(programme.pedigree))).summary
    assert summary.validation.base.gain > 0.035
    assert abs(summary.validation.teacher.gain) < 0.01
    assert summary.details["pseudo_labelled"] == 450 - len(genotyped[1::2])

    study = {"kind": "self_training", "sizes": [300], "pseudo_labelled": [100], "replicates": 1}
    spec = StudySpec(trait="y", validation={"scheme": "kfold", "folds": 2}, options={"base": "gblup"}, **study)
    (row,) = run_study(make_plan(spec, [programme.genotypes], table, Pedigree.of(programme.pedigree))).results
    assert row.pseudo_labelled == 100


def test_self_training_moves_the_model_but_counts_only_measured_records():
    herd = simulate_herd(700, 800)
    columns, options = {"y": first(herd.phenotypes, 300)}, {"pseudo_labelled": 400}
    summary, model = trained(herd.genotypes, columns, method="self_training", options=options, validation={})
    base_summary, base = trained(herd.genotypes, columns, method="svr", validation={})
    ours, theirs = model.predict(herd.genotypes), base.predict(herd.genotypes)
    assert np.std(ours.gebv - theirs.gebv) > 0.02 * np.std(theirs.gebv)
    assert summary["details"]["pseudo_labelled"] == 400
    assert summary["validation"]["base"]["correlation"] == pytest.approx(base_summary["validation"]["correlation"])
    assert summary["animals"]["phenotyped"] == 300
    assert summary["heritability"] == pytest.approx(base_summary["heritability"], abs=1e-4)
    np.testing.assert_allclose(ours.reliability, theirs.reliability, atol=1e-4)


def test_self_training_says_when_it_settles_on_no_pseudo_labels():
    records = records_of(HERD.phenotypes[:150], unrecorded=np.arange(200, 260))
    fit = SelfTraining(min_gain=0.5).fit(reference_of(codes_of(COWS)), records)
    assert fit.details["pseudo_labelled"] == 0
    assert [point["pseudo_labelled"] for point in fit.details["curve"]] == [0, 60]
    assert [notice.code for notice in fit.notices] == ["base_alone", "few_records"]
