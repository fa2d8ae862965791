import csv
from dataclasses import replace

import numpy as np
import pytest
from scipy import linalg

from app.core.errors import InputError
from app.core.genotypes.sets import Genotypes
from app.core.methods.registry import METHODS
from app.core.mixed import herd_reliability
from app.core.names import index_of
from app.core.phenotypes.table import Table
from app.core.population.checks import check_pedigree
from app.core.population.pedigree import Pedigree
from app.core.population.population import UNKNOWN, Population
from app.core.relationships import herd
from app.core.scoring.model import Model
from app.core.simulation import simulate_programme
from app.core.training import plan
from app.core.training.spec import ModelSpec, StudySpec
from app.core.training.study import run_study
from app.core.training.train import train
from app.formats.pedigrees import read_pedigree
from tests.core.herds import NO_QC, QUICK, r, subset
from tests.core.textbook import dummies, h_inverse_of, henderson, tabular

SMALL = simulate_programme(480, 150, 1000, n_years=8, n_sires=3, group_size=12, cow_share=0.7, h2=0.4)
IDS = SMALL.pedigree.animals
COWS = index_of(SMALL.records.animals, IDS)
Y, CLASSES = SMALL.records.numbers("y"), SMALL.records.labels("herd_year")
GIVEN = {"genetic": 0.4, "residual": 0.6}


def evaluated(programme=SMALL, *, table=None, sets=None, pedigree=None, **request):
    """Return the summary, the model, and GEBVs and reliabilities in the programme's order."""
    defaults = {"method": "gblup", "fixed": ["herd_year"], "validation": {"scheme": "none"}, "qc": NO_QC}
    spec = ModelSpec(trait="y", **{name: value for name, value in (defaults | request).items() if value is not None})
    sets = [programme.genotypes] if sets is None else sets
    result = train(plan.make_plan(spec, sets, table or programme.records, Pedigree.of(pedigree or programme.pedigree)))
    model = Model.from_state(result.state.to_plain())
    rows = model.evaluation.rows_of(programme.pedigree.animals)
    return result.summary, model, model.evaluation.gebv[rows], model.evaluation.reliability[rows]


def texts(summary):
    return " ".join(notice.text for notice in summary.notices)


@pytest.mark.parametrize("way", ["dense", "by passes", "by passes over the calls"])
@pytest.mark.parametrize("share", [None, 0.05, 0.3], ids=["pedigree BLUP", "0.05", "0.3"])
def test_solutions_and_reliabilities_are_the_textbooks(monkeypatch, way, share):
    """With repeats, weights, a covariate and a random class."""
    if way != "dense":
        monkeypatch.setattr(herd, "MAX_DENSE", 0)
    if way == "by passes over the calls":
        monkeypatch.setattr(plan, "MAX_GRAM_ANIMALS", 0)
    rng = np.random.default_rng(0)
    picks = np.r_[np.arange(len(COWS)), rng.integers(len(COWS), size=150)]
    y, weights = Y[picks] + rng.normal(size=len(picks)) / 2, rng.uniform(0.5, 2, len(picks))
    ages, pens = rng.normal(size=len(picks)), rng.integers(15, size=len(picks))
    columns = {"y": y, "herd_year": CLASSES[picks], "w": weights, "age": ages, "pen": pens}
    variances = GIVEN | {"random": {"PEN": 0.1}, "permanent_environment": 0.2}
    request = {"weight": "w", "covariates": ["age"], "random": ["pen"], "variances": variances}
    summary, _, gebv, reliability = evaluated(
        table=Table.from_columns(IDS[COWS[picks]], columns),
        sets=[] if share is None else None,
        polygenic_share=share,
        **request,
    )
    inverse = np.linalg.inv(tabular(SMALL.pedigree.parents)) if share is None else h_inverse_of(SMALL, share)
    designs = [np.eye(480)[COWS[picks]], dummies(pens), dummies(picks)]
    precisions = [inverse / 0.4, np.eye(15) / 0.1, np.eye(len(COWS)) / 0.2]
    expected, pev = henderson(y, np.c_[dummies(CLASSES[picks]), ages], designs, precisions, np.diag(weights / 0.6))
    np.testing.assert_allclose(gebv, expected - expected[COWS].mean(), atol=2e-4)
    np.testing.assert_allclose(reliability, 1 - pev / 0.4 / np.diag(np.linalg.inv(inverse)), atol=2e-4)
    assert summary.reliability_method == "exact"


def test_a_helper_on_ungenotyped_animals_with_its_own_effects_is_the_textbooks():
    rng = np.random.default_rng(1)
    measured, sexes = np.arange(100, 480), SMALL.pedigree.sex[100:]
    helper = 10 * (SMALL.breeding_values[measured] + rng.normal(size=380) + (sexes == "M"))
    columns = {name: np.full(480, np.nan) for name in "yh"} | {
        "sex": SMALL.pedigree.sex,
        "herd_year": np.full(480, "", "U9"),
    }
    columns["y"][COWS], columns["h"][measured], columns["herd_year"][COWS] = Y, helper, CLASSES
    request = {
        "helper_traits": ["h"],
        "helper_effects": {"h": {"fixed": ["sex"]}},
        "table": Table.from_columns(IDS, columns),
    }
    summary, _, gebv, reliability = evaluated(**request)
    genetic, residual = (np.array(getattr(summary.variances.with_helpers, name)) for name in ("genetic", "residual"))
    inverse, rows, traits = h_inverse_of(SMALL, 0.2), np.r_[COWS, measured], np.repeat([0, 1], [len(COWS), 380])
    R = residual[traits][:, traits] * (rows[:, None] == rows)
    X, Z = linalg.block_diag(dummies(CLASSES), dummies(sexes)), np.eye(960)[480 * traits + rows]
    expected, pev = henderson(np.r_[Y, helper], X, [Z], [np.kron(np.linalg.inv(genetic), inverse)], np.linalg.inv(R))
    np.testing.assert_allclose(gebv, expected[:480] - expected[COWS].mean(), atol=1e-3)
    np.testing.assert_allclose(reliability, 1 - pev[:480] / genetic[0, 0] / np.diag(np.linalg.inv(inverse)), atol=1e-3)
    assert summary.details["genetic_correlations"]["h"] > 0.5
    np.testing.assert_allclose(evaluated(variances=summary.variances.model_dump(), **request)[2], gebv, atol=1e-3)


def test_auto_gives_a_helper_of_noise_next_to_no_weight():
    noise = np.random.default_rng(1).normal(size=len(Y))  # The simulator drew from seed 0.
    table = Table.from_columns(IDS[COWS], {"y": Y, "herd_year": CLASSES, "noise": noise})
    summary, _, gebv, _ = evaluated(method="auto", table=table, helper_traits=["noise"], sets=[])
    assert summary.details["helper_weight"] < 0.3
    assert "'noise' shows no heritability" in texts(summary)
    assert r(gebv, evaluated(method="auto", sets=[])[2]) > 0.995


def test_groups_are_the_textbooks_random_groups():
    programme = simulate_programme(480, 10, 100, n_years=8, n_sires=3, cow_share=0.6, two_breeds=True, seed=2)
    pedigree, table = programme.pedigree, programme.records
    Q = np.zeros((480, 2))
    for animal, parents in enumerate(pedigree.parents):
        Q[animal] = np.eye(2)[int(pedigree.breed[animal] == "B")] if parents[0] == UNKNOWN else Q[parents].mean(axis=0)
    cows = index_of(table.animals, pedigree.animals)
    precision = np.linalg.inv(0.4 * (tabular(pedigree.parents) + 4 * Q @ Q.T))
    X, Z = dummies(table.labels("herd_year")), np.eye(480)[cows]
    expected = henderson(table.numbers("y"), X, [Z], [precision], np.eye(len(cows)) / 0.6)[0]
    summary, _, gebv, _ = evaluated(programme, sets=[], variances=GIVEN)
    np.testing.assert_allclose(gebv, expected - expected[cows].mean(), atol=2e-4)
    assert [group.breed for group in summary.pedigree.breeds] == ["A", "B"]


def test_reml_by_passes_agrees_with_the_dense_one(monkeypatch):
    dense = evaluated()[0]
    monkeypatch.setattr(herd, "MAX_DENSE", 0)
    assert evaluated()[0].heritability == pytest.approx(dense.heritability, abs=dense.heritability_se / 2)


@pytest.fixture(scope="module")
def programme():
    return simulate_programme(3000, 800, 3000, unknown_parents=0.1, seed=1)


@pytest.mark.parametrize("genotyped", [True, False])
def test_approximate_reliabilities_are_near_the_exact_ones(monkeypatch, programme, genotyped):
    request = {"variances": {"genetic": 0.3, "residual": 0.7}, "sets": None if genotyped else []}
    exact = evaluated(programme, **request)[3]
    monkeypatch.setattr(herd_reliability, "MAX_EXACT_ANIMALS", 0)
    approximate = evaluated(programme, **request)[3]
    assert np.mean(abs(approximate - exact)) < 0.035
    assert r(approximate, exact) > 0.95


def test_groups_keep_animals_of_unknown_parents_on_the_trend(programme):
    late = (programme.pedigree.parents == UNKNOWN).any(axis=1) & (programme.pedigree.birth_years > 2016)

    def bias(groups):
        errors = evaluated(programme, sets=[], groups=groups)[2] - programme.breeding_values
        return errors[late].mean() - errors[~late & (programme.pedigree.birth_years > 2016)].mean()

    assert bias(False) < -0.1
    assert abs(bias(True)) < abs(bias(False)) / 2


@pytest.mark.parametrize("method", METHODS)
def test_every_method_gains_from_a_pedigree_and_gives_one_gebv_by_either_route(method):
    programme = simulate_programme(1500, 330, 1000, n_years=6, n_sires=8, h2=0.5, seed=3)
    request = {"method": method, "options": QUICK.get(method, {})}
    _, model, gebv, reliability = evaluated(programme, **request)
    genotyped = index_of(programme.genotypes.animals, programme.pedigree.animals)
    found = model.predict(programme.genotypes)
    np.testing.assert_allclose(found.gebv, gebv[genotyped], atol=1e-4)
    np.testing.assert_allclose(found.reliability, reliability[genotyped])
    spec = ModelSpec(trait="y", fixed=["herd_year"], validation={"scheme": "none"}, **request)
    alone = Model(train(plan.make_plan(spec, [programme.genotypes], programme.records)).state)
    true = programme.breeding_values[genotyped]
    assert r(found.gebv, true) > r(alone.predict(programme.genotypes).gebv, true) + 0.02


def test_a_new_calf_gets_nearly_what_it_would_have_in_the_evaluation(programme):
    pedigree, genotypes = programme.pedigree, programme.genotypes
    rows = index_of(genotypes.animals, pedigree.animals)
    young = pedigree.birth_years[rows] == 2021
    _, _, gebv, reliability = evaluated(programme)
    older = pedigree.take(np.flatnonzero(pedigree.birth_years < 2021))
    model = evaluated(programme, sets=[subset(genotypes, ~young)], pedigree=older)[1]
    calves = subset(genotypes, young)
    orphans, with_parents = (
        model.predict(calves),
        model.predict(replace(calves, parents=pedigree.parent_ids(rows[young]))),
    )
    inside = gebv[rows[young]]
    assert r(with_parents.gebv, inside) > max(0.95, r(orphans.gebv, inside))
    for found in with_parents, orphans:
        assert found.gebv.mean() == pytest.approx(inside.mean(), abs=0.2 * inside.std())
    assert with_parents.reliability.mean() == pytest.approx(reliability[rows[young]].mean(), abs=0.05)


def test_an_animal_genotyped_after_training_keeps_what_its_records_said(programme):
    rows = index_of(programme.genotypes.animals, programme.pedigree.animals)
    late = (np.arange(len(rows)) % 4 == 0) & (programme.pedigree.birth_years[rows] < 2020)
    variances = {"genetic": 0.3, "residual": 0.7}
    _, _, gebv, reliability = evaluated(programme, variances=variances)
    _, model, without_calls, _ = evaluated(programme, sets=[subset(programme.genotypes, ~late)], variances=variances)
    animals = subset(programme.genotypes, late)
    found, by_calls_alone = model.predict(animals), model.predict(replace(animals, animals=animals.animals + "x"))
    errors = [
        np.std(values - gebv[rows[late]]) for values in (found.gebv, by_calls_alone.gebv, without_calls[rows[late]])
    ]
    assert errors[0] < min(0.5 * errors[1], 0.85 * errors[2])
    assert np.mean(abs(found.reliability - reliability[rows[late]])) < 0.05


def test_the_base_has_a_mean_of_zero_and_the_trend_is_by_year():
    summary, model, gebv, _ = evaluated(base={"sex": "F", "born": 2013})
    assert summary.base == "born 2013, sex F"
    years = SMALL.pedigree.birth_years
    assert gebv[(years == 2013) & (SMALL.pedigree.sex == "F")].mean() == pytest.approx(0, abs=1e-9)
    assert np.ptp(gebv - evaluated()[2]) < 1e-9
    trend = model.evaluation.trend()
    assert trend.years.tolist() == list(range(2010, 2018))
    np.testing.assert_allclose(trend.gebv, [gebv[years == year].mean() for year in trend.years])
    np.testing.assert_allclose(trend.inbreeding[-1], np.diag(tabular(SMALL.pedigree.parents))[years == 2017].mean() - 1)


def test_with_birth_dates_validation_is_forward_and_reports_the_lr_method():
    summary, _, whole, _ = evaluated(validation=None, variances=GIVEN)
    validation, years = summary.validation, SMALL.pedigree.birth_years[COWS]
    assert (validation.scheme, validation.cutoff) == ("forward", "2013-01-01")
    early = Table.from_columns(IDS[COWS], {"y": np.where(years < 2013, Y, np.nan), "herd_year": CLASSES})
    partial = evaluated(table=early, variances=GIVEN)[2][COWS[years >= 2013]]
    whole = (whole - whole[COWS[years < 2013]].mean())[COWS[years >= 2013]]
    assert validation.lr.bias == pytest.approx(np.mean(partial - whole), abs=1e-4)
    assert validation.lr.dispersion == pytest.approx(np.polyfit(partial, whole, 1)[0], abs=1e-3)
    assert validation.lr.correlation == pytest.approx(r(partial, whole), abs=1e-3)
    undated = replace(SMALL.pedigree, born=np.full(480, ""))
    assert evaluated(validation=None, pedigree=undated)[0].validation.scheme == "kfold"
    assert evaluated(validation={"folds": 3})[0].validation.scheme == "kfold"


def test_a_study_takes_a_pedigree():
    spec = StudySpec(trait="y", fixed=["herd_year"], kind="comparison", methods=["gblup"])
    study = run_study(plan.make_plan(spec, [SMALL.genotypes], SMALL.records, Pedigree.of(SMALL.pedigree)))
    validation = evaluated(validation=None, qc=None)[0].validation
    assert study.results[0].correlation == pytest.approx(validation.correlation)


def test_a_link_that_the_calls_disprove_is_cut():
    genotyped = index_of(SMALL.genotypes.animals, IDS)
    calf = next(row for row in genotyped[::-1] if SMALL.pedigree.parents[row, 0] in genotyped)
    wrong, unknown = SMALL.pedigree.parents.copy(), SMALL.pedigree.parents.copy()
    wrong[calf, 0], unknown[calf, 0] = genotyped[0], UNKNOWN
    summary, model, gebv, _ = evaluated(pedigree=replace(SMALL.pedigree, parents=wrong))
    assert f"{IDS[genotyped[0]]} for {IDS[calf]}" in texts(summary)
    assert model.evaluation.population.parent_ids(model.evaluation.rows_of(IDS[[calf]]))[0, 0] == ""
    assert (gebv == evaluated(pedigree=replace(SMALL.pedigree, parents=unknown))[2]).all()


def test_the_order_of_a_pedigree_changes_nothing():
    shuffled = SMALL.pedigree.take(np.random.default_rng(0).permutation(480))
    np.testing.assert_allclose(evaluated(pedigree=shuffled, method="auto")[2], evaluated(method="auto")[2], atol=1e-6)


def test_animals_that_the_pedigree_lacks_are_evaluated_and_named():
    summary, model, _, _ = evaluated(pedigree=SMALL.pedigree.take(np.arange(300)))
    lacking = np.setdiff1d(np.r_[SMALL.genotypes.animals, SMALL.records.animals], IDS[:300])
    assert len(model.evaluation.population) == 300 + len(lacking)
    assert "are not in the pedigree" in texts(summary)


def test_a_fixed_breed_effect_becomes_groups_with_a_pedigree_and_is_pointed_out_without():
    programme = simulate_programme(900, 400, 1000, n_years=6, n_sires=4, two_breeds=True)
    breeds = programme.pedigree.breed[index_of(programme.records.animals, programme.pedigree.animals)]
    table = replace(programme.records, cells=programme.records.cells | {"race": breeds})
    summary, _, gebv, _ = evaluated(programme, table=table, fixed=["herd_year", "race"])
    assert "part of the GEBVs" in texts(summary)
    assert (gebv == evaluated(programme)[2]).all()
    spec = ModelSpec(trait="y", method="gblup", fixed=["race"])
    assert "compare animals only within a breed" in texts(
        train(plan.make_plan(spec, [programme.genotypes], table)).summary
    )


@pytest.mark.parametrize(
    ("request_", "message"),
    [
        ({"base": {"born": 1990}}, r"No animal belongs to the base \(born 1990\)"),
        ({"sets": [], "method": "svr"}, "Without genotypes the method is pedigree BLUP"),
        ({"variances": GIVEN, "fixed": [], "random": ["herd_year"]}, "no variance for the random effect 'herd_year'"),
        ({"variances": GIVEN | {"random": {"herd_year": 1}}}, "'herd_year', which is not a random effect"),
        ({"pedigree": Population.unrelated(np.strings.lower(IDS))}, "differ only in case"),
        ({"pedigree": Population.unrelated(IDS), "validation": {"scheme": "forward"}}, "needs dates"),
        (
            {"sets": [Genotypes(SMALL.genotypes.animals[::-1], SMALL.genotypes.markers, SMALL.genotypes.calls)]},
            "same IDs",
        ),
    ],
)
def test_what_a_pedigree_cannot_give_is_refused(request_, message):
    with pytest.raises(InputError, match=message):
        evaluated(**request_)


def test_pedigree_blup_scores_no_calls():
    with pytest.raises(InputError, match="without genotypes"):
        evaluated(sets=[])[1].predict(SMALL.genotypes)


def test_the_holsteins_variances_are_gremlins(shared_data):
    pedigree = check_pedigree(read_pedigree("pedigree.csv", shared_data / "holstein" / "pedigree.csv").rows).pedigree
    rows = list(csv.DictReader((shared_data / "holstein" / "phenotypes.csv").read_text().splitlines()))
    column = {name: np.array([row[name] for row in rows]) for name in rows[0]}
    columns = {"y": column["milk"].astype(float) / 1000, "log_dim": np.log(column["dim"].astype(float))} | column
    spec = ModelSpec(
        trait="y", method="gblup", covariates=["lact", "log_dim"], random=["herd"], validation={"scheme": "none"}
    )
    found = train(plan.make_plan(spec, [], Table.from_columns(column["id"], columns), pedigree)).summary.variances
    ours = [found.genetic, found.permanent_environment, found.random["herd"], found.residual]
    np.testing.assert_allclose(ours, [1.366, 3.976, 4.081, 9.550], rtol=0.02)


def test_a_breed_is_one_population_in_any_letter_case():
    programme = simulate_programme(480, 10, 100, n_years=8, n_sires=3, two_breeds=True, seed=2)
    breeds = programme.pedigree.breed.copy()
    breeds[::2] = np.strings.lower(breeds[::2])
    summary = evaluated(programme, sets=[], pedigree=replace(programme.pedigree, breed=breeds), validation={})[0]
    assert len(summary.validation.within_populations.populations) == 3  # A, B and their crosses.


def test_the_letter_case_of_breeds_changes_neither_the_base_nor_any_gebv():
    programme = simulate_programme(480, 10, 100, n_years=8, n_sires=3, two_breeds=True, seed=2)
    breeds = programme.pedigree.breed.copy()
    breeds[::2] = np.strings.lower(breeds[::2])
    clean, typed = (
        evaluated(programme, sets=[], pedigree=pedigree, base={"breed": base})[1].evaluation.gebv
        for pedigree, base in ((programme.pedigree, "A"), (replace(programme.pedigree, breed=breeds), "a"))
    )
    np.testing.assert_allclose(typed, clean, atol=1e-9)
