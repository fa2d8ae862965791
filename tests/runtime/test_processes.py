"""Real servers, workers and job processes, and what happens when they die."""

import json
import re
import sys

import psutil
import pytest

from app.core.simulation import simulate_herd
from benchmarks import faults
from tests.harness import Running, Server, gebvs, ok, run_command, train, upload_herd, wait_until

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="Uses POSIX signals")

LONG = {"kind": "learning_curve", "method": "gblup", "sizes": list(range(60, 100, 5)), "replicates": 1000}


def start_long_job(client, data):
    path = f"/v1/jobs/{ok(client.post('/v1/studies', json=data | LONG))['job_id']}"
    wait_for_work(client, path)
    return path


def wait_for_work(client, path, interruptions=0):
    def working():
        job = ok(client.get(path))
        assert job["status"] in ("queued", "running"), job
        return job["progress"] > 0 and job["interruptions"] == interruptions

    wait_until(working)


def is_gone(process):
    try:
        return process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


def test_a_server_lives_through_stops_kills_and_a_cancel(tmp_path, herd):
    with Server(tmp_path / "data", api_key="a-secret") as server:
        client = server.client
        data = upload_herd(client, herd)
        predict = {"url": f"/v1/models/{train(client, data)}/predictions", "json": {"genotypes": data["genotypes"][0]}}
        before = gebvs(client.post(**predict))
        job = start_long_job(client, data)

        assert server.stop() == 0
        server.start()
        wait_for_work(client, job, interruptions=0)
        assert gebvs(client.post(**predict)) == before

        [child] = server.children()
        server.kill()
        wait_until(lambda: is_gone(child))
        server.start()
        wait_for_work(client, job, interruptions=1)

        [child] = server.children()
        assert ok(client.post(f"{job}/cancel", headers={"X-Request-ID": "trace-7"}))["status"] == "cancelled"
        wait_until(lambda: is_gone(child))
        assert 'herdcast_jobs{status="cancelled"} 1' in client.get("/metrics").text
        assert server.stop() == 0

    log = server.log.read_text()
    entries = [json.loads(line) for line in log.splitlines() if not line.startswith("herdcast is serving")]
    assert [entry["path"] for entry in entries if entry.get("request_id") == "trace-7"] == [f"{job}/cancel"]
    assert not [entry for entry in entries if entry["level"] == "error"]
    assert "a-secret" not in log and herd.genotypes.animals[0] not in log


def test_a_frozen_workers_job_is_taken_over(tmp_path, herd, make_client, postgres_url):
    settings = {"database_url": postgres_url, "worker_timeout_seconds": 4}
    client = make_client(**settings)
    with Running(["worker"], tmp_path / "data", **settings) as first:
        job = start_long_job(client, upload_herd(client, herd))
        [child] = first.children()
        with Running(["worker"], tmp_path / "data", **settings):
            # To the others this is a machine that has lost its network: the process exists, but is silent.
            child.suspend()
            psutil.Process(first.process.pid).suspend()
            try:
                wait_for_work(client, job, interruptions=1)
            finally:
                child.resume()
            psutil.Process(first.process.pid).resume()
            wait_until(lambda: is_gone(child))
            assert ok(client.get(job))["status"] == "running"


def test_random_kills_lose_nothing(tmp_path, database_url):
    tally = faults.run(tmp_path, kills=3, seed=0, herd=simulate_herd(400, 1000), database_url=database_url)
    assert sum(count for what, count in tally.items() if what.startswith("kills")) == 3
    assert tally["models with identical GEBVs"] >= 2


def test_listening_beyond_loopback_makes_a_key_once(tmp_path, make_client, monkeypatch, capsys):
    from app.cli import listener as server
    from app.runtime.settings import Settings

    monkeypatch.setattr(server, "_check_address", lambda _: None)
    monkeypatch.setattr(server.Server, "run", lambda _: None)
    for _ in range(2):
        server.run_server(Settings(host="0.0.0.0", data_dir=tmp_path / "data"))
    [secret] = re.findall(r"hc_\S+", capsys.readouterr().out)
    client = make_client()
    assert client.get("/v1/models").status_code == 401
    assert client.delete("/v1/models/x", headers={"Authorization": f"Bearer {secret}"}).status_code == 404


def test_a_wrong_setting_is_one_sentence(tmp_path):
    result = run_command("serve", data_dir=tmp_path, max_upload_bytes="lots")
    assert result.returncode == 1
    assert result.stderr.startswith("Error: HERDCAST_MAX_UPLOAD_BYTES") and "Traceback" not in result.stderr
