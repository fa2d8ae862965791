import re
from dataclasses import replace

import numpy as np
import pytest

from app.core.genotypes.sets import Markers
from app.web.reports import model_plots, study_plots
from app.web.reports.figures import data_url
from app.web.reports.model_verdict import model_verdict
from app.web.reports.study_verdict import study_verdict
from tests.harness import ok, refusal, train, upload, upload_herd

QUICK = {"validation": {"folds": 2}}
REQUEST = {"validation": {"scheme": "kfold"}, "weight": None, "random": []}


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
    validation = {"correlation": 0.5, "interval": [0.4, 0.6], "slope": 0.7, "slope_interval": [0.6, 0.8]}
    summary = {"trait": "gain", "better": None, "predicts": "additive", "method": "rkhs", "warnings": []}
    summary |= {"heritability": 0.49, "records": 500, "animals": {"phenotyped": 500}}
    summary["validation"] = validation | {"gblup": {"gain": gain, "gain_interval": [low, high]}}
    verdict = model_verdict(summary, REQUEST)
    assert words in verdict.findings[1] and verdict.tone == tone and verdict.headline.endswith(ending)
    assert "only about 0.70" in verdict.findings[0] and "GEBVs are larger" in verdict.cautions[-1]
    assert "only about" not in model_verdict(summary, REQUEST | {"weight": "weeks"}).findings[0]

    row = {"method": "rkhs", "predicts": "additive", "gain": gain, "gain_low": low, "gain_high": high}
    row |= {"correlation": 0.5, "correlation_low": 0.4, "gblup_correlation": 0.5 - gain}
    verdict = study_verdict(summary | {"results": [row]}, REQUEST | {"kind": "comparison"})
    assert verdict.headline.startswith(headline) and words in verdict.findings[1]


@pytest.mark.parametrize(("last", "words"), [(0.5, "still rising at 400"), (0.42, "no clear gain from measuring more")])
def test_a_learning_curve_says_whether_to_measure_more(last, words):
    rows = [
        {"size": size, "correlation": r, "correlation_low": r - 0.05, "correlation_high": r + 0.05, "gain": 0}
        for size, r in [(400, last), (50, 0.1), (200, 0.4)]
    ]
    assert words in study_verdict({"results": rows, "warnings": []}, REQUEST | {"kind": "learning_curve"}).headline


def test_plots_put_values_in_order_and_take_labels_as_text():
    rows = [{"size": n, "gain": 0} | {f"mse{end}": 1 / n for end in ("", "_low", "_high")} for n in (50, 10, 20)]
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
