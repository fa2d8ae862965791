"""No request keeps memory, descriptors or a turn that others need."""

import asyncio
import gc
import gzip
import io
import json
import socket
import sys
import tracemalloc
import zipfile

import httpx
import numpy as np
import psutil
import pytest
from sqlalchemy import event

from app.runtime.http.lanes import SMALL_BYTES
from tests.harness import Server, genotypes_csv, ok, refusal, train, upload, upload_herd, wait_until

posix = pytest.mark.skipif(sys.platform == "win32", reason="Uses POSIX signals and descriptors")
N_MANY = 10_001


@pytest.fixture(scope="module")
def many_animals():
    calls = np.random.default_rng(0).integers(0, 3, (N_MANY, 60)).astype(str).tolist()
    lines = [["id", *(f"m{k}" for k in range(60))], *([f"a{row}", *cells] for row, cells in enumerate(calls))]
    return "\n".join(map(",".join, lines)).encode()


def zipped(**members):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w", zipfile.ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def send(server, path):
    connection = socket.create_connection(("127.0.0.1", httpx.URL(server.url).port), timeout=60)
    connection.sendall(f"GET {path} HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
    return connection


@posix
def test_a_large_quality_report_blocks_nothing_and_ends_with_its_caller(tmp_path, herd, many_animals, make_client):
    client = make_client()
    data = upload_herd(client, herd)
    model = train(client, data, better="higher")
    ok(client.put("/v1/releases/gain", json={"model": model}))
    path = f"/v1/genotypes/{upload(client, 'genotypes', many_animals)}/quality"
    with Server(tmp_path / "data", worker=False) as server:
        with send(server, path), send(server, path):
            [child] = wait_until(server.children, 30)
            child.suspend()  # As if the report took for ever.
            ok(server.client.post("/v1/rankings", json={"release": "gain", "genotypes": data["genotypes"][0]}))
            ok(server.client.get(f"/v1/genotypes/{data['genotypes'][0]}/quality"))
            assert server.client.get(f"/v1/phenotypes/{data['phenotypes']}/records").is_success
        wait_until(lambda: not child.is_running() and not server.children())

        assert len(ok(server.client.get(path))["animals"]) == N_MANY
        with send(server, path) as connection:
            [child] = wait_until(server.children)
            child.suspend()
            assert server.stop() == 0
            assert connection.recv(12) == b"HTTP/1.1 503" and not child.is_running()


def test_a_quality_report_is_limited_in_time(make_client, many_animals):
    client = make_client(max_quality_seconds=0.01)
    response = client.get(f"/v1/genotypes/{upload(client, 'genotypes', many_animals)}/quality")
    assert "HERDCAST_MAX_QUALITY_SECONDS" in refusal(response, 422)


STUCK = """
import threading
from app.cli import listener as server
from app.cli import main
from app.runtime.store.store import Store

server.GRACE_SECONDS = server.EXIT_SECONDS = 0.2
Store.get = lambda *_: print("stuck", flush=True) or threading.Event().wait()
main()
"""


@posix
def test_sigterm_ends_a_server_whose_request_never_does(tmp_path):
    command = [sys.executable, "-c", STUCK]
    with Server(tmp_path / "data", command=command, worker=False) as server, send(server, "/v1/models/any"):
        wait_until(lambda: "stuck" in server.log.read_text())
        assert server.stop() == 0


@posix
def test_a_wide_table_holds_no_descriptors(client):
    lines = [["id", *(f"t{k}" for k in range(300))], *([animal, *["1.5"] * 300] for animal in "ab")]
    id = upload(client, "phenotypes", "\n".join(map(",".join, lines)).encode())
    before = psutil.Process().num_fds()
    ok(client.get(f"/v1/phenotypes/{id}/records"))
    assert psutil.Process().num_fds() < before + 10


@pytest.mark.parametrize(
    "pack",
    [
        gzip.compress,
        lambda content: zipped(calls=content),
        lambda content: zipped(inner=zipped(calls=gzip.compress(content))),
        lambda content: zipped(**{"[Content_Types].xml": b"x", "sheet": content}),
    ],
    ids=["gzip", "zip", "nested", "workbook"],
)
def test_an_upload_takes_its_turn_by_its_unpacked_size(client, monkeypatch, pack):
    lanes, chosen = client.app.state.lanes, []
    for_size = lanes.for_size
    monkeypatch.setattr(lanes, "for_size", lambda n_bytes: chosen.append(for_size(n_bytes)) or chosen[-1])
    for n_bytes in (1000, SMALL_BYTES + 1):
        client.post("/v1/genotypes", files={"file": ("calls", pack(b"\0" * n_bytes))})
    assert [lane is lanes.large for lane in chosen] == [False, True]


def test_waiting_requests_share_their_looks_at_the_database(client, herd):
    path = f"/v1/jobs/{ok(client.post('/v1/models', json=upload_herd(client, herd)))['job_id']}"
    queries = []
    event.listen(client.app.state.store.engine, "before_cursor_execute", lambda *call: queries.append(call[2]))

    async def wait_together():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(client.app), base_url="http://localhost") as many:
            waits = asyncio.gather(*(many.get(path, params={"wait": 300}) for _ in range(50)))
            await asyncio.sleep(1.5)
            await many.post(f"{path}/cancel")
            return await waits

    assert {ok(answer)["status"] for answer in client.portal.call(wait_together)} == {"cancelled"}
    assert sum("WHERE jobs.id =" in query for query in queries) < 3 * 50  # One before a wait, one after.


def test_a_refused_prediction_keeps_no_marker_names(client, herd):
    path = f"/v1/models/{train(client, upload_herd(client, herd))}/predictions"
    ok(client.post(path, files={"file": ("calf.csv", genotypes_csv(herd.genotypes, slice(1)))}))
    markers = ["x" * 100, *(f"other{k}" for k in range(150_000))]
    body = json.dumps({"markers": markers, "animals": [{"id": "calf", "calls": [1] * len(markers)}]})
    tracemalloc.start()
    response = client.post(path, content=body, headers={"Content-Type": "application/json"})
    gc.collect()
    kept = tracemalloc.get_traced_memory()[0]
    tracemalloc.stop()
    assert not ok(response)["predictions"] and kept < 5 * len(body)
