import csv
import io
from types import SimpleNamespace

import numpy as np
import pytest

from app.core.simulation import simulate_programme
from tests.harness import gebvs, in_process, inline_json, ok, refusal, train, upload, upload_programme

CSV = {"Accept": "text/csv"}
N_CALVES = 5  # Genotyped, but not for training.


@pytest.fixture(scope="module")
def farm(tmp_path_factory):
    programme = simulate_programme(1200, 300, 400, h2=0.5, seed=1)
    with in_process(data_dir=tmp_path_factory.mktemp("evaluation")) as client:
        data = upload_programme(client, programme, slice(-N_CALVES))
        model = train(client, data, base={"sex": "F", "born": 2015}, better="higher")
        blup = train(client, data | {"genotypes": []}, method="auto")
        yield SimpleNamespace(client=client, programme=programme, data=data, model=model, blup=blup)


def evaluation(farm, model=None, **query):
    """The CSV's rows, with the figures that it rounds as the JSON has them."""
    path = f"/v1/models/{model or farm.model}/evaluation"
    response = farm.client.get(path, params=query, headers=CSV)
    assert response.is_success, response.text
    rows = {row["animal_id"]: row for row in csv.DictReader(io.StringIO(response.text))}
    for cursor in range(0, len(rows), 1000):
        for item in ok(farm.client.get(path, params=query | {"cursor": cursor, "limit": 1000}))["items"]:
            row = rows[item["animal_id"]]
            for name in ("gebv", "parent_average", "reliability", "inbreeding"):
                assert (float(row[name]) if row[name] else None) == pytest.approx(item[name], abs=5e-5)
                row[name] = row[name] and repr(item[name])
    return rows


def numbers(rows, column):
    return np.array([float(row[column]) for row in rows.values()])


def test_every_animal_is_evaluated(farm):
    rows = evaluation(farm)
    known = farm.programme.pedigree
    assert rows.keys() == set(known.animals)
    in_order = {animal: rows[animal] for animal in known.animals}
    assert np.corrcoef(numbers(in_order, "gebv"), farm.programme.breeding_values)[0, 1] > 0.7
    assert sum(row["genotyped"] == "True" for row in rows.values()) == 300 - N_CALVES
    assert numbers(rows, "records").sum() == len(farm.programme.records.animals)
    calf = rows[known.animals[-1]]
    assert float(calf["parent_average"]) == pytest.approx(
        (float(rows[calf["sire"]]["gebv"]) + float(rows[calf["dam"]]["gebv"])) / 2
    )
    assert int(rows[calf["sire"]]["progeny"]) == sum(row["sire"] == calf["sire"] for row in rows.values())
    [first] = ok(farm.client.get(f"/v1/models/{farm.model}/evaluation", params={"animal_id": known.animals[0]}))[
        "items"
    ]
    assert (first["parent_average"], first["sire"]) == (None, None)
    assert first["gebv"] == float(rows[known.animals[0]]["gebv"])


def test_filters_and_the_base(farm):
    known = farm.programme.pedigree
    base = evaluation(farm, sex="F", born_from=2015, born_to=2015)
    assert base.keys() == set(known.animals[(known.sex == "F") & (known.born == "2015")])
    assert numbers(base, "gebv").mean() == pytest.approx(0, abs=1e-6)
    late = evaluation(farm, herd="H2", born_from="2020-01-01", order="lowest")
    assert late.keys() == set(known.animals[(known.herd == "H2") & (known.born >= "2020")])
    assert (np.diff(numbers(late, "gebv")) >= 0).all()
    assert evaluation(farm, herd="none") == {}
    assert "a year" in refusal(farm.client.get(f"/v1/models/{farm.model}/evaluation?born_to=2020-13-01"), 422)


def test_the_trend_is_the_means_by_year(farm):
    years = ok(farm.client.get(f"/v1/models/{farm.model}/trend"))["items"]
    last = evaluation(farm, born_from=2021)
    means = {name: pytest.approx(numbers(last, name).mean()) for name in ("gebv", "inbreeding")}
    assert years[-1] == {"born": 2021, "animals": 100} | means
    assert years[-1]["gebv"] > years[0]["gebv"] + 0.5


def test_the_default_validation_is_forward_and_reported(farm):
    model = ok(farm.client.get(f"/v1/models/{farm.model}"))
    assert model["request"]["validation"]["scheme"] == model["validation"]["scheme"] == "forward"
    assert farm.data["pedigree"] in model["provenance"]["inputs"]
    assert farm.model in refusal(farm.client.delete(f"/v1/pedigrees/{farm.data['pedigree']}"), 409)
    report = farm.client.get(f"/v1/models/{farm.model}/report").text
    dispersion = f"Dispersion: {model['validation']['lr']['dispersion']:.2f}"
    for words in ("Genetic trend", "Inbreeding", "single-step evaluation of 1,200 animals", dispersion, "born in 2015"):
        assert words in report


def test_an_animal_has_one_gebv_and_a_calf_its_parents_part(farm):
    path = f"/v1/models/{farm.model}/predictions"
    rows = evaluation(farm)
    for animal, gebv in gebvs(farm.client.post(path, json={"genotypes": farm.data["genotypes"][0]})).items():
        assert gebv == pytest.approx(float(rows[animal]["gebv"]), abs=1e-4)

    body = inline_json(farm.programme.genotypes, [-1])
    [known] = body["animals"]
    parents = {name: rows[known["id"]][name] for name in ("sire", "dam")}
    body["animals"] += [known | {"id": "new"} | parents, known | {"id": "stray", "sire": "nobody", "dam": "0"}]
    answer = farm.client.post(path, json=body)
    found = gebvs(answer)
    assert found["new"] == pytest.approx(found[known["id"]], abs=1e-4)
    assert found["new"] != pytest.approx(found["stray"], abs=1e-4)
    assert "count as unknown: nobody." in answer.json()["warnings"][-1]


def test_pedigree_blup_scores_no_calls_and_says_so(farm):
    client = farm.client
    path = f"/v1/models/{farm.blup}"
    assert len(evaluation(farm, farm.blup)) == 1200
    assert "pedigree BLUP of 1,200 animals" in client.get(f"{path}/report").text
    assert "without genotypes" in refusal(client.get(f"{path}/marker-effects"), 409)
    stored = {"genotypes": farm.data["genotypes"][0]}
    assert "without genotypes" in refusal(client.post(f"{path}/predictions", json=stored), 422)
    ok(client.put("/v1/releases/old", json={"model": farm.blup}))
    assert "scores no calves" in client.get("/").text
    ok(client.put("/v1/releases/old", json={"model": farm.model}))
    assert "stop scoring calves" in refusal(client.post("/v1/releases/old/rollback"), 409)


def test_a_study_takes_a_pedigree(farm):
    study = train(
        farm.client, farm.data, "/v1/studies", kind="learning_curve", method="gblup", sizes=[200], replicates=2
    )
    assert ok(farm.client.get(f"/v1/studies/{study}"))["request"]["validation"]["scheme"] == "forward"


def test_training_needs_genotypes_or_a_pedigree(farm):
    request = farm.data | {"genotypes": [], "pedigree": None}
    assert "pedigree" in refusal(farm.client.post("/v1/models", json=request), 422)
    assert "no pedigree" in refusal(farm.client.post("/v1/models", json=farm.data | {"pedigree": "ped_x"}), 422)


def test_the_holsteins_give_gremlins_variances(client, shared_data):
    with (shared_data / "holstein/phenotypes.csv").open() as file:
        lines = [
            f"{row['id']},{int(row['milk']) / 1000},{row['lact']},{np.log(int(row['dim']))},{row['herd']}\n"
            for row in csv.DictReader(file)
        ]
    data = {
        "phenotypes": upload(client, "phenotypes", "".join(["id,milk,lact,dim,herd\n", *lines]).encode()),
        "pedigree": upload(client, "pedigrees", (shared_data / "holstein/pedigree.csv").read_bytes()),
    }
    model = train(
        client, data, trait="milk", covariates=["lact", "dim"], random=["herd"], validation={"scheme": "none"}
    )
    found = ok(client.get(f"/v1/models/{model}"))["variances"]
    variances = [found["genetic"], found["permanent_environment"], found["random"]["herd"], found["residual"]]
    assert variances == pytest.approx([1.366, 3.976, 4.081, 9.550], rel=0.02)
    assert "no animal's birth" in refusal(client.get(f"/v1/models/{model}/trend"), 409)
