import re
from dataclasses import replace

import numpy as np
import pytest

from app.cli.training import describe_model
from app.contracts.summaries import AnimalCounts, ModelSummary, StudyRow, StudySummary, Validation
from app.core.genotypes import packed
from app.core.genotypes.sets import Genotypes, Markers
from app.core.simulation import simulate_herd
from app.web.reports import model_plots, study_plots
from app.web.reports.figures import data_url
from app.web.reports.model_verdict import model_verdict
from app.web.reports.study_verdict import study_verdict
from tests.harness import calls_of, ok, refusal, train, upload, upload_herd

QUICK = {"validation": {"folds": 2}}
REQUEST = {"validation": {"scheme": "kfold"}, "weight": None, "random": []}


def compared(r, gain, slope=0.7):
    own = {"correlation": r, "interval": [r - 0.1, r + 0.1], "mse": 1, "mse_interval": [0.9, 1.1]}
    own |= {"slope": slope, "slope_interval": [slope - 0.1, slope + 0.1]}
    return own | {"gblup": own | {"gain": gain, "gain_interval": [gain - 0.02, gain + 0.02]}}


def model_summary(validation):
    return ModelSummary.model_construct(
        trait="gain",
        method="rkhs",
        predicts="additive",
        better=None,
        animals=AnimalCounts(phenotyped=500, unphenotyped=0, excluded=0),
        records=500,
        markers=1000,
        heritability=0.49,
        validation=Validation(scheme="kfold", folds=[], **validation),
        notices=[],
    )


def study_row(r, **fields):
    zeros = {name: 0 for name, field in StudyRow.model_fields.items() if field.is_required()}
    return StudyRow(**zeros | {"correlation": r, "correlation_low": r - 0.1, "correlation_high": r + 0.1} | fields)


def study_summary(rows, **fields):
    animals = {"phenotyped": 500, "tested": 500}
    return StudySummary(trait="gain", animals=animals, markers=100, results=rows, notices=[], **fields)


def report(client, id, path="/v1/models"):
    response = client.get(f"{path}/{id}/report")
    assert response.status_code == 200, response.text
    return response.text, re.findall(r'alt="Plot: (.*?)"', response.text)


def test_each_method_gets_its_own_plots_and_meaning(client, herd):
    data = upload_herd(client, herd, slice(110))
    id = train(client, data, method="stacking", options={"learners": ["gblup", "rkhs"]}, **QUICK)
    html, plots = report(client, id)
    assert "Stack weights" in plots and "Marker effects along the genome" not in plots
    assert "offspring do not inherit" in html and "Random folds overstate r for young animals" in html
    assert f"r = {ok(client.get(f'/v1/models/{id}'))['validation']['correlation']:.2f}" in html

    unchecked = {"validation": {"scheme": "none"}, "options": {"base": "gblup"}}
    html, plots = report(client, train(client, data, method="self_training", **unchecked))
    assert "Self-training curve" in plots and "Predicted against observed" not in plots
    assert "accuracy for gain was not measured" in html and "additive breeding values" in html


def test_a_model_of_noise_is_called_unfit_in_its_report_and_its_rankings(client, herd):
    data = upload_herd(client, replace(herd, phenotypes=np.random.default_rng(0).normal(size=160)))
    id = train(client, data, better="higher")
    html = report(client, id)[0]
    assert "<h1>Nothing shows that this model can rank animals" in html
    assert "The tenth" not in html and "A peak" not in html and "not fit to rank" in client.get("/").text
    ranking = ok(client.post("/v1/rankings", json={"genotypes": data["genotypes"][0], "release": id}))
    assert "rank animals" in ranking["warnings"][0]


def test_the_tenths_in_the_verdict_ignore_differences_between_folds(client, herd):
    """Each pen is a fold, and its records are 1,000 above the last pen's."""
    rows = enumerate(zip(herd.genotypes.animals, herd.breeding_values, strict=True))
    records = "animal_id,gain,pen\n" + "".join(f"{a},{y + 1000 * (k % 4):.4f},p{k % 4}\n" for k, (a, y) in rows)
    data = upload_herd(client, herd) | {"phenotypes": upload(client, "phenotypes", records.encode())}
    html, _ = report(client, train(client, data, fixed=["pen"], validation={"scheme": "column", "column": "pen"}))
    highest, lowest = map(float, re.search(r"turned out (\S+) from .* lowest (\S+)\.<", html).groups())
    assert -np.ptp(herd.breeding_values) / 2 < lowest < 0 < highest < np.ptp(herd.breeding_values) / 2


def test_effects_are_listed_by_level_or_summed_up(client, herd):
    """`barn` is confounded with `sex`."""
    rows = enumerate(zip(herd.genotypes.animals, herd.phenotypes, strict=True))
    lines = [f"{a},{y + 5 * (k % 2):.4f},{'FM'[k % 2]},b{k % 2},p{k // 8},{k % 7}" for k, (a, y) in rows]
    records = upload(client, "phenotypes", "\n".join(["animal_id,gain,sex,barn,pen,age", *lines]).encode())
    effects = {"fixed": ["sex", "barn"], "covariates": ["age"], "random": ["pen"]}
    html, plots = report(client, train(client, upload_herd(client, herd) | {"phenotypes": records}, **effects, **QUICK))
    assert re.findall(r"<td><bdi>(\w+)</bdi></td><td>(?:<bdi>)?(.*?)<", html) == [
        ("barn", "b0"),
        ("barn", "b1"),
        ("sex", "F"),
        ("sex", "M"),
        ("age", "per unit"),
        ("pen", "20 levels, random"),
    ]
    assert "Why records differ" in plots


@pytest.mark.parametrize(
    ("fields", "first"),
    [
        ({"kind": "comparison", "methods": ["gblup", "krr", "krr"]}, "Accuracy by method"),
        ({"kind": "learning_curve", "sizes": [50, 20], "replicates": 2}, "Learning curve"),
        (
            {"kind": "self_training", "sizes": [40], "pseudo_labelled": [0, 20], "replicates": 1},
            "Gain from self-training",
        ),
    ],
)
def test_each_study_has_a_report(client, herd, fields, first):
    data = upload_herd(client, herd, slice(110))
    id = train(client, data, "/v1/studies", **fields, **QUICK)
    html, plots = report(client, id, "/v1/studies")
    assert plots[0] == first and "Random folds overstate" in html
    assert all(f"{row['correlation']:.3f}" in html for row in ok(client.get(f"/v1/studies/{id}"))["results"])
    assert ("krr #3" in html) == ("methods" in fields) and ("Gain over" in html) == (first != "Learning curve")
    queued = ok(client.post("/v1/studies", json=data | fields))["id"]
    assert "status is queued" in refusal(client.get(f"/v1/studies/{queued}/report"), 409)


@pytest.mark.parametrize(
    ("gain", "words", "tone", "ending", "headline"),
    [
        (0.03, "more accurate than GBLUP, beyond noise", "good", "better than GBLUP.", "rkhs beats GBLUP"),
        (0.01, "within noise of GBLUP", "good", "about as well as GBLUP.", "No method beats"),
        (-0.03, "less accurate than GBLUP, beyond noise", "unsure", "GBLUP does better.", "No method beats"),
    ],
)
def test_only_an_interval_that_excludes_zero_is_beyond_noise(gain, words, tone, ending, headline):
    low, high = gain - 0.02, gain + 0.02
    summary = model_summary(compared(0.5, gain))
    verdict = model_verdict(summary, REQUEST)
    assert words in verdict.findings[1] and verdict.tone == tone and verdict.headline.endswith(ending)
    assert "only about 0.70" in verdict.findings[0] and "GEBVs are larger" in verdict.cautions[-1]
    assert "only about" not in model_verdict(summary, REQUEST | {"weight": "weeks"}).findings[0]

    gains = {"gain": gain, "gain_low": low, "gain_high": high, "gblup_correlation": 0.5 - gain}
    row = study_row(0.5, method="rkhs", predicts="additive", **gains)
    verdict = study_verdict(study_summary([row]), REQUEST | {"kind": "comparison"})
    assert verdict.headline.startswith(headline) and words in verdict.findings[1]


def test_a_self_trained_models_gain_is_credited_to_its_teacher():
    validation = compared(0.5, gain=0.03)
    validation |= {"base": compared(0.47, gain=0.03)["gblup"], "teacher": compared(0.502, gain=-0.002)["gblup"]}
    summary = model_summary(validation).model_copy(update={"method": "self_training"})
    findings = " ".join(model_verdict(summary, REQUEST | {"helper_traits": ["fat"]}).findings)
    assert "comes from the teacher, which also had the helper trait fat" in findings
    assert "the teacher has r = 0.502 and the base 0.470" in findings


def test_with_several_populations_the_verdict_rests_on_r_within_them():
    within = compared(0.15, gain=-0.03, slope=1) | {"populations": [250, 250]}
    verdict = model_verdict(model_summary(compared(0.76, gain=0.03) | {"within_populations": within}), REQUEST)
    assert verdict.headline == (
        "This model only weakly ranks animals for gain (r = 0.15 within populations), and GBLUP does better."
    )
    assert "r = 0.15" in verdict.findings[0] and "r = 0.76" in verdict.findings[0]
    assert "less accurate" in verdict.findings[1] and "slope" not in " ".join(verdict.cautions)


def test_two_breeds_show_r_within_them_wherever_r_is_shown(client, capsys):
    breeds = [simulate_herd(100, 400, seed=seed, h2=0.6, n_genes=40) for seed in (1, 2)]
    calls = packed.pack(np.vstack([calls_of(breed.genotypes) for breed in breeds]))
    genotypes = Genotypes(np.arange(200).astype(str), breeds[0].genotypes.markers, calls)
    records = np.concatenate([breeds[0].phenotypes, breeds[1].phenotypes + 5])
    data = upload_herd(client, replace(breeds[0], genotypes=genotypes, phenotypes=records))
    id = train(client, data, better="higher")
    model = ok(client.get(f"/v1/models/{id}"))
    r = model["validation"]["within_populations"]["correlation"]
    assert r < model["validation"]["correlation"] - 0.2

    assert f"<dt>r within populations</dt><dd>{r:.2f}" in report(client, id)[0]
    assert f"{r:.2f} within populations" in client.get("/").text
    sides = ok(client.post("/v1/comparisons", json={"genotypes": data["genotypes"][0], "old": id, "new": id}))
    assert sides["new"]["correlation"] == r
    describe_model(model, "")
    assert f"r = {r:.3f} within populations" in capsys.readouterr().err


@pytest.mark.parametrize(
    ("interval", "words"), [((0.01, 0.07), "still rising at 400"), ((-0.01, 0.09), "cannot tell"), (None, "again")]
)
def test_a_learning_curve_is_judged_by_its_paired_difference(interval, words):
    """The sizes' own intervals overlap widely."""
    rows = [study_row(r, size=size) for size, r in [(400, 0.195), (100, 0.111), (200, 0.153)]]
    growth = interval and {"smaller": 200, "larger": 400, "change": 0.042, "interval": interval}
    verdict = study_verdict(study_summary(rows, growth=growth), REQUEST | {"kind": "learning_curve"})
    assert words in verdict.headline and ("by +0.042 (95% interval" in verdict.findings[-1]) == bool(interval)


def test_a_self_training_verdict_names_its_base_and_gives_ratios_in_full():
    row = study_row(0.3, size=200, pseudo_labelled=50, ratio=0.25)
    best = row.model_dump() | {"ratio_low": 0.25, "ratio_high": 0.5}
    summary = study_summary([row], base="svr", best=[best])
    (finding,) = study_verdict(summary, REQUEST | {"kind": "self_training"}).findings
    assert "a ratio of 0.25" in finding and "0.25 to 0.50" in finding and "its base learner, svr" in finding


def test_plots_put_values_in_order_and_take_labels_as_text():
    rows = [study_row(0.3, size=n, mse=1 / n) for n in (50, 10, 20)]
    assert study_plots.learning_curve(rows, "mse").axes[0].lines[0].get_xydata().tolist() == [
        [10, 0.1],
        [20, 0.05],
        [50, 0.02],
    ]

    markers = Markers(np.array([*"abcd"]), {}, np.array(["10", "$\\x$", "2", "2"]), np.array([1, 1, 9, 5]))
    figure = model_plots.marker_effects(markers, np.array([3.0, -4.0, 2.0, 1.0]))
    points = sorted(point for line in figure.axes[0].lines for point in line.get_xydata().tolist())
    assert points == [[0, 1], [1, 2], [2, 3], [3, 4]]
    assert data_url(figure).startswith("data:image/png")
