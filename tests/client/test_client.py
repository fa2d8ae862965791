import typing

import httpx
import pytest
from pydantic import TypeAdapter

from app.client import ApiError, Client, JobError, UnreachableError
from app.contracts.errors import ServiceError
from tests.harness import phenotypes_csv


def test_every_answer_has_the_type_that_the_client_declares(farm, herd, tmp_path):
    def checked(name, *arguments, **fields):
        method = getattr(farm.api, name)
        answer = method(*arguments, **fields)
        TypeAdapter(typing.get_type_hints(method)["return"]).validate_python(answer, strict=True)
        return answer

    (tmp_path / "records.csv").write_bytes(phenotypes_csv(herd, slice(130)))
    shares = []
    cows = checked("upload_genotypes", farm.directory / "herd.bed", progress=lambda share, _: shares.append(share))[
        "id"
    ]
    assert shares == sorted(shares) and shares[0] < shares[-1] == 1
    records = checked("upload_phenotypes", tmp_path / "records.csv")["id"]
    model = checked("train", cows, records, "gain", method="gblup", better="lower")["id"]
    checked("study", cows, records, "gain", kind="comparison", methods=["gblup"])
    for id in (model, farm.gain):
        checked("release", "typed.å", id)
    assert checked("roll_back", "typed.å")["model"] == checked("predict", "typed.å", genotypes=cows)["model"] == model
    assert checked("rank", {"gain": 1, "cost": -1}, genotypes=cows, top=2)["animals"] == 130
    checked("compare", "gain", model, cows)
    with pytest.raises(ApiError, match=r"needed by release typed\.å") as refused:
        farm.api.delete("models", model)
    assert refused.value.status == 409
    farm.api.delete("releases", "typed.å")


def test_a_herd_book_is_trained_on_studied_and_retrained(farm):
    api = farm.api
    api.put_herdbook("typed")
    api.append("typed", "genotypes", id=farm.data["genotypes"][0])
    batch = api.append("typed", "phenotypes", id=farm.data["phenotypes"])
    assert api.batch("typed", batch["id"]) == batch
    model = api.train_on("typed", "gain", method="gblup")
    assert model["status"] == "succeeded" and batch["id"] in model["request"]["batches"]
    study = api.study_on("typed", "gain", kind="comparison", methods=["gblup"])
    assert study["results"][0]["correlation"] == pytest.approx(model["validation"]["correlation"])
    api.release("of_book", model["id"], force=True)
    [retraining] = api.retrain_all("typed")
    assert retraining["release"] == "of_book" and api.wait(retraining["job_id"])["status"] == "succeeded"
    api.delete("releases", "of_book")


def scripted(monkeypatch, *answers):
    """A client whose service gives these answers in turn, and the requests and pauses that follow."""
    left, requests, pauses = iter(answers), [], []

    def answer(request):
        requests.append((request.headers["idempotency-key"], request.read()))
        if isinstance(found := next(left), Exception):
            raise found
        return found

    client = Client("http://localhost")
    client._http = httpx.Client(base_url=client.url, transport=httpx.MockTransport(answer))
    monkeypatch.setattr("app.client.transport.time.sleep", pauses.append)
    return client, requests, pauses


def test_a_retry_sends_the_same_file_under_the_same_key(monkeypatch, tmp_path):
    (tmp_path / "calves.csv").write_text("the calls")
    busy = httpx.Response(
        429, headers={"Retry-After": "7", "Content-Type": "application/problem+json"}, json={"detail": "Busy."}
    )
    client, requests, pauses = scripted(
        monkeypatch, busy, httpx.ReadError("cut"), httpx.Response(201, json={"id": "g"})
    )
    assert client.upload_genotypes(tmp_path / "calves.csv") == {"id": "g"}
    assert requests == [requests[0]] * 3 and b"the calls" in requests[0][1] and pauses == [7, 2]
    with pytest.raises(UnreachableError, match="Busy"):
        scripted(monkeypatch, *[busy] * 4)[0].roll_back("gain")
    with pytest.raises(ApiError, match="is not herdcast's"):
        scripted(monkeypatch, httpx.Response(200, text="<html>"))[0].model("x")


@pytest.mark.parametrize("name", ["", "gain/rollback"])
def test_a_name_cannot_lead_to_another_route(monkeypatch, name):
    with pytest.raises(ServiceError, match="is not a name"):
        scripted(monkeypatch)[0].release(name)


def test_a_wait_outlasts_a_restart_and_reports_a_failed_job(monkeypatch):
    failed = httpx.Response(200, json={"status": "failed", "error": "Out of memory."})
    with pytest.raises(JobError, match="Out of memory"):
        scripted(monkeypatch, httpx.ConnectError("refused"), httpx.ConnectError("refused"), failed)[0].wait("job")
