"""The worker's care of its child process."""

import threading

import psutil

from app.runtime.jobs.worker import Worker
from tests.harness import ok, upload_herd, wait_until
from tests.runtime.test_processes import LONG, wait_for_work


def test_a_killed_job_runs_again_and_one_that_outgrows_the_limit_fails_alone(client, herd):
    data = upload_herd(client, herd)
    worker = Worker(client.app.state.queue, threading.Event())
    with worker.running():
        path = f"/v1/jobs/{ok(client.post('/v1/studies', json=data | LONG))['job_id']}"
        wait_for_work(client, path)
        psutil.Process(worker._child._process.pid).kill()
        wait_for_work(client, path, interruptions=1)

        worker._child.memory_bytes = lambda: 2**60
        job = ok(client.get(path, params={"wait": 60}))
        assert job["status"] == "failed" and "HERDCAST_MAX_JOB_MEMORY_BYTES" in job["error"]

        path = f"/v1/jobs/{ok(client.post('/v1/models', json=data | {'method': 'gblup'}))['job_id']}"
        assert ok(client.get(path, params={"wait": 120}))["status"] == "succeeded"
        wait_until(lambda: not list(client.app.state.store.files.own_scratch.iterdir()))
