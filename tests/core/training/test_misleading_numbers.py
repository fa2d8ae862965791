"""Ways in which a model could give a plausible wrong number, or keep quiet about one."""

import numpy as np
import pytest
from pydantic import ValidationError

from app.core.errors import InputError
from app.core.mixed import average_information, mean_records
from app.core.mixed.animal_model import animal_model
from app.core.mixed.multi_trait import multi_trait
from app.core.phenotypes.table import Table
from app.core.scoring.model import Model
from app.core.simulation import simulate_herd
from app.core.training import confounding
from app.core.training.plan import make_plan
from app.core.training.spec import ModelSpec
from app.core.training.study import run_study
from app.core.training.train import train
from tests.core.herds import codes_of, load, plan_for, r, records_of, reference_of, subset, trained, two_breeds

HERD = simulate_herd(400, 800, h2=0.5, missing=0.01)
G, Y, N = HERD.genotypes, HERD.phenotypes, np.arange(400)


def codes(summary):
    return [notice["code"] for notice in summary["notices"]]


@pytest.mark.parametrize("seed", range(3))
def test_how_animals_are_divided_among_sets_does_not_change_the_model(seed):
    rng = np.random.default_rng(seed)
    batches = np.split(rng.permutation(400), np.cumsum(rng.integers(1, 9, 12)))
    shuffled = rng.permutation(400)
    spec = ModelSpec(trait="y", validation={"folds": 2})
    whole = train(make_plan(spec, [G], Table.from_columns(G.animals, {"y": Y})))
    table = Table.from_columns(G.animals[shuffled], {"y": Y[shuffled]})
    divided = train(make_plan(spec, [subset(G, rows) for rows in batches], table))
    assert divided.summary.markers == whole.summary.markers
    assert divided.summary.validation == whole.summary.validation
    assert (Model(divided.state).predict(G).gebv == Model(whole.state).predict(G).gebv).all()


@pytest.mark.parametrize("cutoff", [2023, "2023", "2023-01-01"])
@pytest.mark.parametrize("dates", [("2021-05-01", "2023-05-01"), ("2021", "2023")], ids=["dates", "years"])
def test_forward_validation_sees_no_record_from_after_the_cutoff(cutoff, dates):
    rows = np.r_[N[:300], N]  # The older cows have a second record, from when the young ones have their first.
    later = np.arange(700) >= 300
    y = Y[rows] + np.random.default_rng(0).normal(size=700) / 2
    request = {"validation": {"scheme": "forward", "column": "date", "cutoff": cutoff}, "helper_traits": ["h"]}

    def validation(values):
        columns = {"y": values, "h": values + np.sin(np.arange(700)), "date": np.where(later, dates[1], dates[0])}
        plan = plan_for(G, columns, G.animals[rows], **request)
        return plan.folds[0].split(plan.records)

    (train_a, test), (train_b, _) = validation(y), validation(np.where(later & (rows < 300), -10 * y, y))
    assert train_a.rows.tolist() == list(range(300))
    assert test.rows.tolist() == list(range(300, 400))
    assert (train_a.y == train_b.y).all()
    assert (train_a.helpers["h"].y == train_b.helpers["h"].y).all()


def test_a_number_that_is_no_year_is_not_read_as_a_date():
    with pytest.raises(ValidationError, match="give a year"):
        ModelSpec(trait="y", validation={"scheme": "forward", "column": "date", "cutoff": 86400})


@pytest.mark.parametrize("kind", ["fixed", "random"])
def test_a_helper_of_pure_noise_adds_no_reliability(kind):
    rng = np.random.default_rng(0)
    pens = rng.permutation(400) // 3
    columns = {"y": Y + 2 * rng.normal(size=134)[pens], "pen": pens, "noise": rng.normal(size=400)}
    alone, helped = (
        trained(G, columns, helper_traits=helpers, **{kind: ["pen"]})[1].predict(G) for helpers in ([], ["noise"])
    )
    assert helped.reliability.mean() == pytest.approx(alone.reliability.mean(), abs=0.02)
    assert helped.gebv.std() == pytest.approx(alone.gebv.std(), rel=0.05)


@pytest.mark.parametrize("kind", ["fixed", "random"])
def test_reliabilities_allow_for_an_effect_with_too_many_classes_to_list(monkeypatch, kind):
    rng = np.random.default_rng(0)
    pens = rng.permutation(400) // 5
    columns = {"y": Y + rng.normal(size=80)[pens], "pen": pens}
    exact = trained(G, columns, **{kind: ["pen"]})[1].predict(G).reliability
    monkeypatch.setattr(mean_records, "MAX_LEVELS", 10)
    summary, model = trained(G, columns, **{kind: ["pen"]})
    assert model.predict(G).reliability.mean() == pytest.approx(exact.mean(), abs=0.03)
    assert summary["reliability_method"] == "approximate"


def test_with_two_breeds_the_verdict_rests_on_r_within_them():
    genotypes, _ = two_breeds(200, 800)
    y = np.random.default_rng(0).normal(size=400) + 3 * (N >= 200)  # The breeds differ, and nothing else is inherited.
    summary = trained(genotypes, {"y": y}, validation={})[0]
    within = summary["validation"]["within_populations"]
    assert summary["validation"]["correlation"] > 0.7
    assert within["populations"] == [200, 200]
    assert abs(within["correlation"]) < 0.12
    assert {"cannot_rank", "distinct_populations"} <= set(codes(summary))
    study = run_study(plan_for(genotypes, {"y": y}, kind="comparison", methods=["gblup"]))
    assert study.results[0].correlation == pytest.approx(within["correlation"])


def test_reml_says_when_it_stops_short(monkeypatch):
    columns = {"y": Y + 3 * (N % 20), "pen": N % 20}
    assert codes(trained(G, columns, random=["pen"])[0]) == ["not_validated"]
    monkeypatch.setattr(average_information, "MAX_ROUNDS", 1)
    for method in "gblup", "krr":
        assert "not_converged" in codes(trained(G, columns, random=["pen"], method=method)[0])


@pytest.mark.parametrize(("method", "kind"), [("gblup", "exact"), ("auto", "approximate"), ("krr", "approximate")])
def test_reliabilities_are_called_exact_only_for_gblup(method, kind):
    assert trained(G, {"y": Y}, method=method)[0]["reliability_method"] == kind


def test_a_learning_curve_is_judged_by_paired_differences(shared_data):
    genotypes, table = load(shared_data / "cattle")
    request = {"kind": "learning_curve", "sizes": [100, 200, 300, 400]}
    study = run_study(plan_for(genotypes, {"y": table.numbers("Phenotype1")}, table.animals, **request))
    at_200, at_400 = study.results[1], study.results[3]
    assert (study.growth.smaller, study.growth.larger) == (200, 400)
    assert study.growth.change == pytest.approx(at_400.correlation - at_200.correlation)
    assert np.ptp(study.growth.interval) < (at_400.correlation_high - at_400.correlation_low) / 2


def test_a_self_training_study_names_its_base_and_its_range_holds_its_best_ratio():
    request = {"sizes": [60], "pseudo_labelled": [15, 30, 90], "replicates": 2, "validation": {"folds": 2}}
    study = run_study(plan_for(G, {"y": Y}, kind="self_training", options={"base": "krr"}, **request))
    assert study.base == "krr"
    assert study.best[0].ratio_low <= study.best[0].ratio <= study.best[0].ratio_high


def test_a_fit_is_not_reused_with_other_genotypes():
    shuffled = codes_of(G)[np.random.default_rng(0).permutation(400)]
    records = records_of(Y, helpers={"h": records_of(Y + np.sin(N))})
    own, other = reference_of(codes_of(G)), reference_of(shuffled)
    assert animal_model(own, records).heritability > 0.3
    assert animal_model(other, records).heritability < 0.1
    assert multi_trait(own, records).solution.variances[0][0, 0] > 0.3
    assert multi_trait(other, records).solution.variances[0][0, 0] < 0.1


def test_checking_a_request_factorises_nothing_large(monkeypatch):
    rows = np.arange(30_000) % 400
    columns = {"y": np.sin(np.arange(30_000)), "a": np.arange(30_000) // 6, "b": np.arange(30_000) % 4900}
    table = Table.from_columns(G.animals[rows], columns)
    one = make_plan(ModelSpec(trait="y", fixed=["a"]), [G], table, check_only=True)
    assert len(confounding.fixed_part(one.records).fixed._factor) == 1
    monkeypatch.setattr(confounding, "System", None)
    two = make_plan(ModelSpec(trait="y", fixed=["a", "b"]), [G], table, check_only=True)
    assert two.memory_bytes > 4 * 8 * 4900**2


def test_the_memory_estimate_counts_records_and_helpers():
    rows = np.arange(150_000) % 400
    columns = {"y": rows % 7 + np.arange(150_000) % 11, "h": np.arange(150_000) % 13}
    alone, helped = (plan_for(G, columns, G.animals[rows], helper_traits=h).memory_bytes for h in ([], ["h"]))
    assert 400e6 + 150_000 * 32 * 8 * 12 < alone < helped


@pytest.mark.parametrize(("yes", "no"), [("yes", "no"), ("Y", "N"), ("TRUE", "false"), ("1", "No")])
def test_a_yes_or_no_trait_trains_as_1_and_0(yes, no):
    summary, model = trained(G, {"y": np.where(Y > 0.5, yes, no)})
    assert (model.predict(G).gebv == trained(G, {"y": 1 * (Y > 0.5)})[1].predict(G).gebv).all()
    assert "yes_or_no" in codes(summary)
    assert r(model.predict(G).gebv, HERD.breeding_values) > 0.6


@pytest.mark.parametrize(
    ("cells", "message"),
    [
        (np.where(N == 5, "maybe", np.where(Y > 0, "yes", "no")), "line 7.*'maybe' is not a number.*`missing`"),
        (np.where(Y > 0, "sick", "well"), "holds words; write them as numbers"),
        (np.where(N == 5, "no", Y.astype(str)), "'no' is not a number"),
    ],
)
def test_other_words_in_a_trait_are_named(cells, message):
    with pytest.raises(InputError, match=message):
        plan_for(G, {"y": cells})


def test_option_errors_name_the_option_and_no_type_of_pydantics():
    with pytest.raises(
        ValidationError, match=r"options\.pseudo_labelled: Input should be greater.*, or .*'auto'"
    ) as error:
        ModelSpec(trait="y", method="self_training", options={"pseudo_labelled": 0})
    assert "constrained" not in str(error.value)
