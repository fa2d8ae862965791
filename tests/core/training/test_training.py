"""Validation, effects, studies, and what is refused before a job starts."""

import numpy as np
import pytest
from pydantic import ValidationError

from app.core import metrics
from app.core.errors import InputError
from app.core.relationships import gram, reference
from app.core.simulation import simulate_herd
from app.core.training import plan as planning
from app.core.training.spec import ModelSpec, StudySpec
from app.core.training.study import run_study
from tests.core.herds import codes_of, first, plan_for, r, subset, trained

HERD = simulate_herd(400, 600, h2=0.5)
G, Y, N = HERD.genotypes, HERD.phenotypes, np.arange(400)
BORN = np.datetime64("2020-01-01") + 3 * N
COLUMNS = {"y": Y, "fold": N % 4, "born": BORN, "pen": N % 20, "own": N, "flat": 0 * N, "other": Y[::-1]}


def test_validation_equals_training_without_the_fold():
    report = trained(G, COLUMNS, method="krr", validation={"scheme": "column", "column": "FOLD"})[0]["validation"]
    report = report["gblup"] | {"folds": [fold["gblup"] for fold in report["folds"]]}
    gebvs = [trained(G, {"y": np.where(k == N % 4, np.nan, Y)})[1].predict(G).gebv[k::4] for k in range(4)]
    expected = [r(gebvs[k], Y[k::4]) for k in range(4)]
    assert [fold["correlation"] for fold in report["folds"]] == pytest.approx(expected, abs=1e-5)
    assert report["correlation"] == pytest.approx(np.mean(expected), abs=1e-5)
    assert report["folds"][0]["slope"] == pytest.approx(np.polyfit(gebvs[0], Y[::4], 1)[0], abs=1e-4)


def test_intervals_cover_the_truth_95_times_in_100():
    rng, hits = np.random.default_rng(0), []
    for _ in range(1000):
        y, a, b = rng.multivariate_normal([0, 0, 0], [[1, 0.5, 0.4], [0.5, 1, 0.9], [0.4, 0.9, 1]], 150).T
        scores = metrics.correlation(y, a), metrics.correlation(y, a) - metrics.correlation(y, b), metrics.slope(y, a)
        hits.append([s.interval[0] < truth < s.interval[1] for s, truth in zip(scores, (0.5, 0.1, 0.5), strict=True)])
    np.testing.assert_allclose(np.mean(hits, axis=0), 0.95, atol=0.025)


def test_forward_validation_trains_on_the_past_alone():
    plan = plan_for(
        G,
        COLUMNS,
        helper_traits=["other"],
        validation={"scheme": "forward", "column": "born", "cutoff": str(BORN[300])},
    )
    train, test = plan.folds[0].split(plan.records)
    assert train.rows.tolist() == train.helpers["other"].rows.tolist() == list(range(300))
    assert test.rows.tolist() == list(range(300, 400))


def test_repeats_and_duplicate_genotypes_share_a_fold_and_stay_out_of_the_pool():
    codes = codes_of(G)
    codes[100:150] = codes[:50]
    rows = np.r_[N[:300], N[:300]]
    plan = plan_for(subset(G, N, codes=codes), {"y": Y[rows] + np.sin(np.arange(600))}, G.animals[rows])
    assert any(notice.code == "duplicates" for notice in plan.notices)
    for train, test in (fold.split(plan.records) for fold in plan.folds):
        assert len(test) == 2 * len(test.animals)
        assert (np.isin(N[:50], test.rows) == np.isin(N[100:150], test.rows)).all()
        assert sorted(train.unrecorded) == list(range(300, 400))


@pytest.mark.parametrize("request_", [{"fixed": ["pen"]}, {"random": ["pen"]}, {"fixed": ["pen"], "method": "svr"}])
def test_declared_effects_cost_little_accuracy(request_):
    herd, rng = simulate_herd(1000, 1000), np.random.default_rng(0)
    pens, ages, y = rng.integers(20, size=1000), rng.uniform(300, 600, 1000), first(herd.phenotypes, 800)
    messy = {"y": y + 3 * rng.normal(size=20)[pens] + 0.03 * ages, "pen": pens, "age": ages}
    clean, ignored, declared = (
        r(trained(herd.genotypes, columns, **request)[1].predict(herd.genotypes).gebv[800:], herd.breeding_values[800:])
        for columns, request in [
            ({"y": y}, {"method": request_.get("method", "gblup")}),
            (messy, {}),
            (messy, {"covariates": ["age"]} | request_),
        ]
    )
    assert ignored + 0.1 < declared > clean - 0.03


def test_classes_seen_only_in_a_test_fold_neither_help_nor_harm():
    by_pen = {"scheme": "column", "column": "fold"}
    reports = [
        trained(G, COLUMNS | {"y": Y + size * (N % 20)}, fixed=["pen"], validation=by_pen)[0]["validation"]
        for size in (0, 100)
    ]
    assert reports[0]["correlation"] == pytest.approx(reports[1]["correlation"], abs=1e-4)
    assert reports[0]["correlation"] == pytest.approx(
        trained(G, COLUMNS, validation=by_pen)[0]["validation"]["correlation"], abs=0.05
    )


def test_helper_traits_are_validated_with_and_without():
    helper = HERD.breeding_values + np.random.default_rng(0).normal(size=400) / 2
    summary = trained(G, {"y": first(Y, 150), "cheap": helper}, helper_traits=["cheap"], validation={})[0]
    assert summary["details"]["genetic_correlations"]["cheap"] > 0.7
    assert summary["validation"]["without_helpers"]["gain"] > 0.03


@pytest.mark.parametrize(
    ("columns", "request_", "message"),
    [
        ({"pen": np.where(N < 7, np.nan, N % 20)}, {"fixed": ["pen"]}, "7 records have no 'pen'"),
        ({"w": np.where(N < 3, np.nan, 1)}, {"weight": "w"}, "3 records have no 'w'"),
        ({"pen": np.where(N < 5, 100 + N, N % 20)}, {"fixed": ["pen"]}, "5 are classes of one record"),
        ({}, {"fixed": ["pen", "fold"]}, "confounded with the mean or with other effects"),
        ({}, {"covariates": ["flat"]}, "'flat' is confounded"),
        ({}, {"fixed": ["pen"], "random": ["fold"]}, "'fold' is confounded with the mean or the fixed effects"),
        ({}, {"random": ["own"]}, "'own' is confounded with the residual"),
        ({"y": HERD.breeding_values}, {}, "looks like EBVs"),
    ],
)
def test_awkward_records_train_with_a_warning_that_names_the_column(columns, request_, message):
    summary, model = trained(G, COLUMNS | columns, validation={}, **request_)
    assert message in " ".join(summary["warnings"])
    assert r(model.predict(G).gebv, HERD.breeding_values) > 0.7


@pytest.mark.parametrize(
    ("columns", "request_", "message"),
    [
        ({"y": 0 * Y}, {}, "constant"),
        ({"y": first(Y, 6)}, {}, "Too few records"),
        ({"y": first(Y, 40)}, {"validation": {"folds": 41}}, "use fewer folds"),
        ({"y": 1.0 * (N % 20)}, {"fixed": ["pen"]}, "Nothing is left to learn"),
        ({"y": np.where(N == 3, 1e200, Y)}, {}, "line 5.*too large"),
        ({"w": np.where(N == 3, 0, 1)}, {"weight": "w"}, "'w', line 5.*must be positive"),
        ({}, {"fixed": ["own"]}, "'own' has 400 classes"),
        ({}, {"validation": {"scheme": "column", "column": "flat"}}, "1 distinct values"),
        ({}, {"validation": {"scheme": "forward", "column": "born", "cutoff": "2030-01-01"}}, "on or after the cutoff"),
        ({}, {"method": "self_training"}, "every animal has one"),
        ({"y": first(Y, 300)}, {"method": "self_training", "options": {"pseudo_labelled": 101}}, "only 100"),
        ({"other": first(Y, 4)}, {"helper_traits": ["other"]}, "helper trait 'other'"),
        ({}, {"kind": "learning_curve", "sizes": [321]}, "only 320"),
        ({}, {"kind": "self_training", "sizes": [200], "pseudo_labelled": [121]}, "only 120"),
    ],
)
def test_what_cannot_be_met_is_refused_before_the_job(columns, request_, message):
    with pytest.raises(InputError, match=message):
        plan_for(G, COLUMNS | columns, **request_)


def test_lost_leading_zeros_are_pointed_out():
    genotypes = type(G)(np.array([f"{n:03d}" for n in N]), G.markers, G.calls)
    with pytest.raises(InputError, match=r"300 of the 400.*leading zeros"):
        plan_for(genotypes, {"y": Y}, N.astype(str))


def test_past_the_limit_of_g_only_methods_that_scale_are_accepted(monkeypatch):
    dense = trained(G, COLUMNS)[1].predict(G)
    monkeypatch.setattr(planning, "MAX_GRAM_ANIMALS", 100)
    with pytest.raises(InputError, match=r"at most 100 animals.*Only random_forest and"):
        plan_for(G, COLUMNS, method="stacking", options={"features": "relationships"})
    monkeypatch.setattr(reference, "gram", None)
    for method in "gblup", "auto":
        assert r(trained(G, COLUMNS, method=method, validation={"folds": 2})[1].predict(G).gebv, dense.gebv) > 0.95


@pytest.mark.parametrize(
    ("spec", "fields", "message"),
    [
        (ModelSpec, {"method": "magic"}, "not one of auto, gblup"),
        (ModelSpec, {"method": "svr", "options": {"depth": 3}}, "options of svr are"),
        (ModelSpec, {"method": "stacking", "options": {"learners": ["stacking"]}}, "not one of gblup"),
        (ModelSpec, {"method": "svr", "helper_traits": ["h"]}, "Only auto, gblup"),
        (ModelSpec, {"covariates": ["Y"]}, "named twice"),
        (StudySpec, {"kind": "comparison"}, "needs methods"),
        (StudySpec, {"kind": "comparison", "methods": ["svr"], "sizes": [50]}, "takes no sizes"),
        (StudySpec, {"kind": "self_training", "validation": {"scheme": "none"}}, "cannot be none"),
    ],
)
def test_a_request_that_makes_no_sense_is_refused(spec, fields, message):
    with pytest.raises(ValidationError, match=message):
        spec(trait="y", **fields)


def test_a_comparison_matches_the_models_own_validation():
    rows = run_study(plan_for(G, COLUMNS, kind="comparison", methods=["krr", "gblup"])).model_dump()["results"]
    report = trained(G, COLUMNS, method="krr", validation={})[0]["validation"]
    assert [row["method"] for row in rows] == ["krr", "gblup"]
    assert [rows[0]["correlation"], rows[0]["gain"]] == pytest.approx([report["correlation"], report["gblup"]["gain"]])
    assert rows[1]["gain"] == 0


def test_a_learning_curve_rises_and_computes_g_once(monkeypatch):
    calls = []
    monkeypatch.setattr(reference, "gram", lambda *sides: calls.append(1) or gram.gram(*sides))
    rows = run_study(plan_for(G, COLUMNS, kind="learning_curve", sizes=[300, 30], replicates=3)).model_dump()["results"]
    assert [row["size"] for row in rows] == [300, 30]
    assert rows[0]["correlation_low"] > rows[1]["correlation_high"]
    assert len(calls) == 1


def test_a_self_training_study_has_a_row_for_each_cell_and_a_best_ratio():
    request = {"sizes": [100, 60], "pseudo_labelled": [0, 80], "replicates": 2, "validation": {"folds": 2}}
    study = run_study(plan_for(G, COLUMNS, kind="self_training", **request)).model_dump()
    cells = [(row["size"], row["pseudo_labelled"], row["gain"] == 0) for row in study["results"]]
    assert cells == [(100, 0, True), (100, 80, False), (60, 0, True), (60, 80, False)]
    assert study["best"][0]["correlation"] == max(row["correlation"] for row in study["results"][:2])
