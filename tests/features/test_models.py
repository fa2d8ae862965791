import csv
import io

import joblib
import numpy as np
import pytest

from tests.harness import calls_of, finish, gebvs, genotypes_csv, inline_json, ok, refusal, train, upload, upload_herd

CSV = {"Accept": "text/csv"}


@pytest.fixture
def data(client, herd):
    return upload_herd(client, herd, slice(0, 130))


def test_a_model_reports_its_accuracy_and_where_it_came_from(client, data):
    model = ok(client.get(f"/v1/models/{train(client, data, name='Spring')}"))
    assert (model["status"], model["method"], model["predicts"], model["name"]) == (
        "succeeded",
        "gblup",
        "additive",
        "Spring",
    )
    assert model["animals"] == {"phenotyped": 130, "unphenotyped": 30, "excluded": 0}
    assert model["validation"]["correlation"] > 0.2
    stored = ok(client.get(f"/v1/phenotypes/{data['phenotypes']}"))
    assert model["provenance"]["inputs"][stored["id"]] == stored["sha256"]
    assert ok(client.get("/v1/models"))["items"] == [model]


def test_a_gebv_is_the_same_however_the_animal_is_sent(client, data, herd):
    path = f"/v1/models/{train(client, data)}/predictions"
    stored = gebvs(client.post(path, json={"genotypes": data["genotypes"][0]}))
    assert list(stored) == herd.genotypes.animals.tolist()
    shuffled = genotypes_csv(herd.genotypes, slice(None, None, -1), np.random.default_rng(0).permutation(400))
    tolerance = 1e-4 * np.std(list(stored.values()))
    assert gebvs(client.post(path, files={"file": ("calves.csv", shuffled)})) == pytest.approx(stored, abs=tolerance)
    body = inline_json(herd.genotypes, [150])
    [(animal, alone)] = gebvs(client.post(path, json=body)).items()
    assert alone == pytest.approx(stored[animal], abs=tolerance)
    body["animals"][0]["calls"] = [None if call is None else float(call) for call in body["animals"][0]["calls"]]
    assert gebvs(client.post(path, json=body)) == {animal: alone}


def test_a_large_stored_set_is_scored_like_a_small_one(client, data, monkeypatch):
    predict = {"url": f"/v1/models/{train(client, data)}/predictions", "json": {"genotypes": data["genotypes"][0]}}
    small = gebvs(client.post(**predict))
    monkeypatch.setattr("app.runtime.http.lanes.SMALL_BYTES", 1000)
    assert gebvs(client.post(**predict)) == small


def test_a_rejected_animal_keeps_its_row(client, data, herd):
    model = train(client, data)
    body = inline_json(herd.genotypes, [150, 151, 152])
    body["animals"][1] = {"id": "=1+1", "calls": [None] * 400}
    answer = ok(client.post(f"/v1/models/{model}/predictions", json=body))
    assert (answer["model"], len(answer["predictions"]), answer["rejected"][0]["animal_id"]) == (model, 2, "=1+1")
    rows = list(
        csv.DictReader(io.StringIO(client.post(f"/v1/models/{model}/predictions", json=body, headers=CSV).text))
    )
    assert (rows[1]["animal_id"], rows[1]["gebv"], rows[1]["reason"]) == ("'=1+1", "", answer["rejected"][0]["reason"])
    assert float(rows[2]["gebv"]) == answer["predictions"][1]["gebv"]


def test_bad_predictions_name_the_place(client, data):
    path = f"/v1/models/{train(client, data)}/predictions"
    for body, words in [
        ({"genotypes": "gen_0"}, "no genotype set 'gen_0'"),
        ({"genotypes": data["phenotypes"]}, "would start with gen_"),
        ({"markers": ["a"], "animals": [{"id": "x", "calls": [1.5]}]}, "animals[0].calls[0]: This is not a call"),
        ({"markers": ["a"], "animals": [{"id": "x", "calls": [True]}]}, "animals[0].calls[0]: This is not a call"),
        ({"markers": ["a"], "animals": [[2]]}, "animals[0]: Give a JSON object"),
        ({"markers": ["a"]}, "animals: required"),
        ({"genotypes": data["genotypes"][0], "markers": []}, "markers: unknown field"),
    ]:
        assert words in refusal(client.post(path, json=body), 422)
    assert "application/json" in refusal(client.post(path, content=b"x"), 422)
    assert "no model" in refusal(client.post("/v1/models/mod_0/predictions", json={}), 404)


def test_what_cannot_be_trained_is_refused_before_a_job(client, data):
    for change, words in [
        ({"trait": "hight"}, "gain"),
        ({"phenotypes": "phe_0"}, "no phenotype set"),
        ({"metod": "gblup"}, "metod: unknown field"),
        ({"validation": {"scheme": "kfold", "folds": 131}}, "folds"),
    ]:
        assert words in refusal(client.post("/v1/models", json=data | change), 422)
    assert "Content-Type: application/json" in refusal(client.post("/v1/models", data={"trait": "gain"}), 422)
    assert ok(client.get("/v1/jobs"))["items"] == ok(client.get("/v1/models"))["items"] == []


def test_an_unfinished_model_is_neither_served_nor_deleted(client, data):
    accepted = ok(client.post("/v1/models", json=data | {"method": "gblup"}))
    path, job = f"/v1/models/{accepted['id']}", f"/v1/jobs/{accepted['job_id']}"
    assert ok(client.get(path))["status"] == ok(client.get(job, params={"wait": 0.05}))["status"] == "queued"
    assert accepted["job_id"] in refusal(client.post(f"{path}/predictions", json={}), 409)
    assert accepted["job_id"] in refusal(client.delete(path), 409)
    assert "Cancel it" in refusal(client.delete(job), 409)
    assert ok(client.post(f"{job}/cancel"))["status"] == finish(client, accepted["job_id"])["status"] == "cancelled"
    assert client.delete(job).status_code == 204
    assert ok(client.get(path))["status"] == "cancelled"
    assert client.delete(path).status_code == 204


def test_marker_effects_add_up_to_the_gebvs(client, data, herd):
    model = train(client, data, qc={"min_maf": 0.2})
    effects = {row["marker"]: row["effect"] for row in ok(client.get(f"/v1/models/{model}/marker-effects"))["effects"]}
    excluded = list(csv.DictReader(io.StringIO(client.get(f"/v1/models/{model}/excluded", headers=CSV).text)))
    names = herd.genotypes.markers.names.tolist()
    assert (
        {row["name"] for row in excluded if row["kind"] == "marker" and row["reason"]}
        == set(names) - set(effects)
        != set()
    )

    calls = calls_of(herd.genotypes)[:, [names.index(name) for name in effects]]
    complete = (calls < 3).all(axis=1)
    predicted = gebvs(client.post(f"/v1/models/{model}/predictions", json={"genotypes": data["genotypes"][0]}))
    offsets = np.array(list(predicted.values()))[complete] - calls[complete] @ np.array(list(effects.values()))
    assert len(offsets) > 5 and np.ptp(offsets) < 1e-4


def test_a_damaged_file_is_never_loaded(client, data, herd):
    model = train(client, data)
    path, body = f"/v1/models/{model}/predictions", inline_json(herd.genotypes, [0])
    ok(client.post(path, json=body))
    file = client.app.state.store.files.root / "models" / f"{model}.joblib"
    good = file.read_bytes()
    file.unlink()
    file.write_bytes(good[:-9] + bytes([good[-9] ^ 1]) + good[-8:])
    assert f"model {model} is missing or damaged" in refusal(client.post(path, json=body), 500)
    file.write_bytes(good)
    ok(client.post(path, json=body))


def test_stored_files_hold_only_plain_values(client, data):
    def kinds(value):
        if isinstance(value, dict | list | tuple):
            return {kind for item in (value.values() if isinstance(value, dict) else value) for kind in kinds(item)}
        return {object if getattr(value, "dtype", None) is np.dtype(object) else type(value)}

    train(client, data)
    for file in client.app.state.store.files.stored():
        for kind in kinds(joblib.load(file)):
            assert issubclass(kind, np.ndarray | np.generic | int | float | str | None), file


def test_a_study_gives_rows_in_the_order_asked(client, data):
    study = train(client, data, "/v1/studies", kind="comparison", methods=["krr", "gblup"])
    results = ok(client.get(f"/v1/studies/{study}"))["results"]
    assert [row["method"] for row in results] == ["krr", "gblup"]
    rows = list(csv.DictReader(io.StringIO(client.get(f"/v1/studies/{study}", headers=CSV).text)))
    assert [float(row["correlation"]) for row in rows] == [row["correlation"] for row in results]
    too_many = data | {"kind": "learning_curve", "method": "gblup", "sizes": [5000], "replicates": 2}
    assert "000" in refusal(client.post("/v1/studies", json=too_many), 422)
    assert client.delete(f"/v1/studies/{study}").status_code == 204


def test_a_retried_request_makes_one_job(client, data):
    answers = [client.post("/v1/models", json=data, headers={"Idempotency-Key": key}) for key in ("a", "a", "b")]
    assert ok(answers[0]) == ok(answers[1]) != ok(answers[2])
    assert len(ok(client.get("/v1/jobs"))["items"]) == 2


def test_several_sets_train_as_one(client, data, herd):
    halves = [upload(client, "genotypes", genotypes_csv(herd.genotypes, rows)) for rows in (slice(80), slice(80, None))]
    whole, joined = (
        gebvs(client.post(f"/v1/models/{train(client, data | change)}/predictions", json={"genotypes": halves[1]}))
        for change in ({}, {"genotypes": halves})
    )
    assert joined == pytest.approx(whole, abs=1e-4)
