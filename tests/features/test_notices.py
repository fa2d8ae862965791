"""What a model says against itself reaches whoever uses its GEBVs, and what names animals reaches only trainers."""

import csv
import io
from dataclasses import replace

import numpy as np
import pytest

from app.contracts.roles import Role
from app.features.keys.service import create_key
from app.runtime.jobs.service import set_status
from app.runtime.jobs.tables import Job
from tests.harness import ok, refusal, train, upload, upload_herd


@pytest.fixture
def noise(client, herd):
    data = upload_herd(client, replace(herd, phenotypes=np.random.default_rng(0).normal(size=160)))
    return train(client, data, better="higher")


def key_of(client, role):
    return {"Authorization": f"Bearer {create_key(client.app.state.store, name=role, role=Role(role))[1]}"}


@pytest.mark.parametrize("fault", ["noise", "unvalidated"])
def test_a_models_warning_goes_wherever_its_gebvs_do(client, released, calves, fault, request):
    if fault == "noise":
        model = request.getfixturevalue("noise")
    else:
        model = train(client, released.data, better="higher", validation={"scheme": "none"})
    (warning,) = [
        item["text"] for item in ok(client.get(f"/v1/models/{model}"))["notices"] if item["role"] == "predict"
    ]
    assert warning in ok(client.put("/v1/releases/gain", json={"model": model, "force": fault == "noise"}))["warnings"]
    client.headers.update(key_of(client, "predict"))
    stored, file = {"genotypes": released.calves}, {"file": ("calves.csv", calves)}

    for path in (f"/v1/models/{model}/predictions", "/v1/releases/gain/predictions"):
        assert ok(client.post(path, json=stored))["warnings"] == [warning]
        sheet = client.post(path, files=file, headers={"Accept": "text/csv"}).text
        assert [row["warnings"] for row in csv.DictReader(io.StringIO(sheet))] == [warning] * 30
    for goal in ({"release": "gain"}, {"weights": {"gain": 1, "cost": -1}}):
        assert f"gain: {warning}" in ok(client.post("/v1/rankings", json=stored | goal))["warnings"]
    compared = ok(client.post("/v1/comparisons", json=stored | {"old": released.gain, "new": "gain"}))
    assert f"gain: {warning}" in compared["warnings"]
    assert warning in ok(client.get("/v1/releases/gain"))["warnings"]
    for page in (client.get("/"), client.post("/ranking", files=file, data={"release": "gain"})):
        assert warning in page.text.replace("&#39;", "'")


def test_a_model_that_cannot_rank_is_released_or_returned_to_only_by_force(client, released, noise):
    path = "/v1/releases/gain"
    detail = refusal(client.put(path, json={"model": noise}), 409)
    assert "rank animals" in detail and "`force`" in detail
    assert ok(client.get(path))["model"] == released.gain
    assert ok(client.put(path, json={"model": noise, "force": True}))["model"] == noise
    assert len(ok(client.put(path, json={"model": noise}))["history"]) == 2  # No switch, so nothing to force.

    ok(client.put(path, json={"model": released.gain}))
    assert "`force`" in refusal(client.post(f"{path}/rollback"), 409)
    assert ok(client.post(f"{path}/rollback", json={"force": True}))["model"] == noise


def test_a_predict_key_reads_no_animal_and_no_record_of_the_reference(client, herd, odd_herd):
    """One cow fails quality control, one has a wild record, and one has a pen to herself."""
    animals, records = herd.genotypes.animals, herd.phenotypes.copy()
    records[20] = 7654.0
    pens = ["lonely-pen" if row == 30 else f"p{row % 2}" for row in range(160)]
    lines = ["animal_id,gain,pen", *(f"{a},{y:.3f},{pen}" for a, y, pen in zip(animals, records, pens, strict=True))]
    data = {
        "genotypes": [upload(client, "genotypes", odd_herd)],
        "phenotypes": upload(client, "phenotypes", "\n".join(lines).encode()),
        "trait": "gain",
    }
    model = train(client, data, fixed=["pen"], better="higher", validation={"scheme": "none"})
    ok(client.put("/v1/releases/gain", json={"model": model, "force": True}))
    failed = ok(client.post("/v1/models", json=data))["job_id"]
    with client.app.state.store.write() as db:
        set_status(client.app.state.queue, db, db.get(Job, failed), "failed", error="The record 7654 is too large.")

    paths = ["/", "/v1/models", f"/v1/models/{model}", f"/v1/models/{model}/report", "/v1/releases"]
    paths += ["/v1/releases/gain", "/v1/jobs", f"/v1/jobs/{failed}"]
    trainer, predictor = key_of(client, "train"), key_of(client, "predict")
    private = ["The record 7654", "(7654", "HYPERLINK", "lonely-pen", str(animals[20]), "Marker effects along"]
    for path in paths:
        shown, hidden = (client.get(path, headers=key) for key in (trainer, predictor))
        assert hidden.is_success and any(word in shown.text for word in private), path
        assert not [word for word in private if word in hidden.text] and "train key" in hidden.text, path
