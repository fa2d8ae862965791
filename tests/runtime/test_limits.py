import errno
import gzip
import json
import shutil
import socket
import tracemalloc

import httpx
import pytest
from sqlalchemy import event

from tests.harness import Server, genotypes_csv, ok, refusal, train, upload_herd, wait_until

JSON = {"Content-Type": "application/json"}
FORM = {"Content-Type": "multipart/form-data; boundary=x"}
PART = b'--x\r\nContent-Disposition: form-data; name="file"; filename="g.csv"\r\n\r\n'


@pytest.mark.parametrize(
    ("setting", "words"),
    [({"max_animals": 100}, "100"), ({"max_markers": 300}, "300"), ({"max_unpacked_bytes": 50_000}, "50,000")],
)
def test_the_readers_obey_the_settings(make_client, herd, setting, words):
    files = {"file": ("g.csv.gz", gzip.compress(genotypes_csv(herd.genotypes)))}
    response = make_client(**setting).post("/v1/genotypes", files=files)
    assert response.status_code in (413, 422) and words in response.json()["detail"]


def test_a_file_name_is_read_as_utf8_and_one_that_is_not_does_no_harm(client, herd):
    for name, shown in [("kø.csv".encode(), "kø.csv"), ("kø.csv".encode("cp1252"), "k\ufffd.csv")]:
        body = PART.replace(b"g.csv", name) + genotypes_csv(herd.genotypes) + b"\r\n--x--\r\n"
        assert ok(client.post("/v1/genotypes", content=body, headers=FORM))["name"] == shown


def test_json_is_limited_in_size_and_depth(make_client, herd):
    client = make_client(max_json_bytes=2_000_000)
    predictions = f"/v1/models/{train(client, upload_herd(client, herd))}/predictions"
    assert "HERDCAST_MAX_JSON_BYTES" in refusal(client.post(predictions, content=b" " * 2_000_001, headers=JSON), 413)
    assert "brackets" in refusal(client.post(predictions, content=b"[" * 1_000_001, headers=JSON), 413)
    for headers in (JSON, FORM):
        assert "1,048,576" in refusal(client.post("/v1/models", content=b" " * 1_100_000, headers=headers), 413)
    for path in ("/v1/models", predictions):
        assert "200 levels" in refusal(client.post(path, content=b"[" * 100_000, headers=JSON), 422)
        for body in (b'{"seed": NaN}', b'{"trait": "\\ud800"}', b"\xff", b'{"a": 1'):
            assert "not valid JSON" in refusal(client.post(path, content=body, headers=JSON), 422)


def test_a_body_full_of_faults_costs_no_more_than_a_sound_one(client, herd):
    path = f"/v1/models/{train(client, upload_herd(client, herd))}/predictions"
    body = json.dumps({"markers": [0] * 200_000, "animals": [{"id": "a", "calls": [0.5] * 200_000}]})
    tracemalloc.start()
    detail = refusal(client.post(path, content=body, headers=JSON), 422)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert len(detail) < 1000 and peak < 15 * len(body)


def test_the_queue_is_limited(make_client, herd):
    client = make_client(max_queued_jobs=1)
    data = upload_herd(client, herd)
    first = ok(client.post("/v1/models", json=data))
    response = client.post("/v1/models", json=data)
    assert "HERDCAST_MAX_QUEUED_JOBS" in refusal(response, 429) and int(response.headers["retry-after"]) > 0
    ok(client.post(f"/v1/jobs/{first['job_id']}/cancel"))
    ok(client.post("/v1/models", json=data))


def test_a_job_that_cannot_fit_is_refused(make_client, herd):
    client = make_client(max_job_memory_bytes=1000)
    assert "HERDCAST_MAX_JOB_MEMORY_BYTES" in refusal(client.post("/v1/models", json=upload_herd(client, herd)), 422)


def test_a_full_disk_refuses_uploads_and_keeps_serving(client, herd, monkeypatch):
    def full(*_):
        raise OSError(errno.ENOSPC, "No space left on device")

    data = upload_herd(client, herd)
    model = train(client, data)
    files, store = {"file": ("g.csv", genotypes_csv(herd.genotypes))}, client.app.state.store
    before = store.files.stored()
    assert (store.files.root / "reserve").exists()
    with monkeypatch.context() as patch:
        patch.setattr("os.fsync", full)
        assert "disk is full" in refusal(client.post("/v1/genotypes", files=files), 507)
    usage = shutil.disk_usage(store.files.root)._replace(free=0)
    with monkeypatch.context() as patch:
        patch.setattr("shutil.disk_usage", lambda _: usage)
        assert "disk is full" in refusal(client.post("/v1/genotypes", files=files), 507)
        assert "disk is full" in refusal(client.get("/ready"), 503)
        store.files.tend_reserve()
        assert not (store.files.root / "reserve").exists()
        ok(client.post(f"/v1/models/{model}/predictions", json={"genotypes": data["genotypes"][0]}))
    assert store.files.stored() == before and not list(store.files.own_scratch.iterdir())


def test_a_full_database_says_so(client, herd, caplog):
    data, engine = upload_herd(client, herd), client.app.state.store.engine
    engine.dispose()
    event.listen(engine, "connect", lambda connection, _: connection.execute("PRAGMA max_page_count = 1"))
    responses = [client.post("/v1/models", json=data | {"name": "x" * 200}) for _ in range(20)]
    assert "disk is full" in refusal(responses[-1], 507)
    assert {record.fields["cause"] for record in caplog.records if record.levelname == "ERROR"} == {
        "database or disk is full"
    }
    assert len(ok(client.get("/v1/jobs"))["items"]) == sum(response.is_success for response in responses)


def test_uploads_are_limited_while_they_arrive(tmp_path):
    limits = {"max_upload_bytes": 5_000_000, "max_concurrent_uploads": 1, "body_timeout_seconds": 2}

    def begin_upload(length):
        connection = socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), timeout=60)
        head = f"POST /v1/genotypes HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n"
        connection.sendall(f"{head}Content-Type: {FORM['Content-Type']}\r\n\r\n".encode() + PART)
        return connection

    with Server(tmp_path / "data", worker=False, **limits) as server:
        with begin_upload(10**12) as connection:  # Refused on its word, with the terabyte unsent.
            assert connection.recv(12) == b"HTTP/1.1 413"
        undeclared = iter([PART, *[b"0" * 100_000] * 60])
        detail = refusal(server.client.post("/v1/genotypes", content=undeclared, headers=FORM), 413)
        assert "5,000,000 bytes (HERDCAST_MAX_UPLOAD_BYTES)" in detail

        with begin_upload(1000) as stalled:
            wait_until(lambda: "herdcast_uploads 1" in server.client.get("/metrics").text)
            response = server.client.post("/v1/genotypes", files={"file": ("g.csv", b"id,a\nx,1\n")})
            assert "HERDCAST_MAX_CONCURRENT_UPLOADS" in refusal(response, 429) and response.headers["retry-after"]
            assert stalled.recv(12) == b"HTTP/1.1 408"
        assert "herdcast_uploads 0" in server.client.get("/metrics").text
        assert not list(server.data_dir.glob("scratch/*/*"))
