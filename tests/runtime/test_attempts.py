"""The rules of jobs, on both databases, with each step taken by hand."""

import errno
import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.features.models.tables import ModelRow
from app.runtime.jobs.attempts import Attempt
from app.runtime.jobs.child import Interruption, explain
from app.runtime.store.scratch import new_token
from app.runtime.store.states import write_state
from app.runtime.store.tables import Process
from app.runtime.store.upkeep import Upkeep, sweep
from tests.harness import finish, ok, refusal, train, upload_herd


@pytest.fixture
def client(make_client, database_url):
    return make_client(database_url=database_url)


@pytest.fixture
def store(client):
    return client.app.state.store


@pytest.fixture
def job_id(client, herd):
    return ok(client.post("/v1/models", json=upload_herd(client, herd) | {"method": "gblup"}))["job_id"]


@pytest.mark.parametrize("event", ["cancelled", "taken over"])
def test_a_superseded_attempt_publishes_nothing(client, store, job_id, event):
    attempt = Attempt.begin(client.app.state.queue, job_id)
    with store.files.scratch() as scratch:
        result = attempt.work(scratch)(attempt.report)
        client.post(f"/v1/jobs/{job_id}/cancel") if event == "cancelled" else Attempt.begin(
            client.app.state.queue, job_id
        )
        assert not attempt.report(0.5, "late")
        attempt.end(result)
    assert ok(client.get(f"/v1/jobs/{job_id}"))["status"] == ("cancelled" if event == "cancelled" else "running")
    assert not list(store.files.root.glob("models/*"))


def test_the_third_interruption_fails_the_job_with_the_reason(client, store, job_id):
    Attempt.begin(client.app.state.queue, job_id)  # Its worker dies.
    assert Attempt.begin(client.app.state.queue, job_id).end(Interruption("its process was killed"))
    assert not Attempt.begin(client.app.state.queue, job_id).end(
        explain(OSError(errno.ENOSPC, "No space left on device"))
    )
    job = ok(client.get(f"/v1/jobs/{job_id}"))
    assert job["status"] == "failed" and "3 times, the last time because the disk was full" in job["error"]
    assert ok(client.get(f"/v1/models/{job['product_id']}"))["error"] == job["error"]
    assert Attempt.begin(client.app.state.queue, job_id) is None


def test_an_orderly_stop_is_no_interruption(client, store, job_id):
    for _ in range(4):
        assert Attempt.begin(client.app.state.queue, job_id).end(None)
    job = finish(client, job_id)
    assert (job["status"], job["progress"], job["interruptions"]) == ("succeeded", 1, 0)


def test_simultaneous_retries_make_one_job(client, herd):
    data = upload_herd(client, herd)
    with ThreadPoolExecutor(6) as pool:
        answers = pool.map(lambda _: client.post("/v1/models", json=data, headers={"Idempotency-Key": "k"}), range(6))
    assert len({ok(answer)["id"] for answer in answers}) == len(ok(client.get("/v1/jobs"))["items"]) == 1


def test_the_sweep_takes_only_what_nobody_owns(client, store, herd):
    model = train(client, upload_herd(client, herd))
    files, kept = store.files, store.files.stored()
    (files.scratch_root / new_token() / new_token()).mkdir(parents=True)
    with files.scratch() as in_use:
        with pytest.raises(ZeroDivisionError), store.write() as db:  # As if killed before the commit.
            files.publish(db, write_state({}, in_use / "state"), ModelRow.new())
            raise ZeroDivisionError
        with pytest.raises(ZeroDivisionError), store.write() as db:
            files.withdraw(db, ModelRow(id=model))
            raise ZeroDivisionError
        assert len(files.stored()) == len(kept) + 1
        sweep(store)
        assert in_use.exists()
    assert sorted(files.stored()) == sorted(kept) and not files.stored(".pending")
    assert list(files.scratch_root.iterdir()) == [files.own_scratch]


def test_a_process_on_another_machine_is_dead_once_silent_for_the_timeout(client, store, monkeypatch):
    clock = [1000.0]
    monkeypatch.setattr("app.runtime.store.upkeep.time", type("Clock", (), {"monotonic": lambda: clock[0]}))
    upkeep = Upkeep(store)

    def workers_after(*steps):
        for seconds in steps:
            clock[0] += seconds
            upkeep.tick()
        return ok(client.get("/ready"))["workers"]

    with store.write() as db:
        db.add(Process(id="far", machine="elsewhere", pid=os.getpid(), is_worker=True, beats=1))
    assert workers_after(0, 10, 10) == 1
    assert workers_after(3600) == 1  # We were cut off ourselves, so the count starts again.
    assert workers_after(10, 10, 11) == 0


def test_a_nul_is_no_server_error(client):
    assert client.get("/v1/models/a%00b").status_code in (404, 422)
    assert refusal(client.post("/v1/models", json={"genotypes": ["\0"], "phenotypes": "x", "trait": "y"}), 422)
