"""Kill servers, workers and job processes at random moments, and check that nothing acknowledged is lost.

    python -m benchmarks.faults                           # One server on SQLite.
    python -m benchmarks.faults --postgres postgresql://USER@HOST/postgres   # An API and two workers.

The seed settles the victims and the delays; where in the work a delay ends depends on the machine.
"""

import argparse
import contextlib
import random
import tempfile
import threading
import time
from collections import Counter
from datetime import datetime
from pathlib import Path

import httpx
import psutil

from app.core.simulation import simulate_herd
from app.runtime.jobs.tables import UNFINISHED
from app.runtime.store.tables import now
from tests.harness import Running, Server, gebvs, genotypes_csv, new_database, ok, phenotypes_csv, wait_until


class FaultRun:
    """A client that retries as herd software should, with an Idempotency-Key, while its service is being killed."""

    def __init__(self, server, workers, herd, seed):
        self.server, self.workers = server, workers
        self.random = random.Random(seed)
        self.files = {"genotypes": genotypes_csv(herd.genotypes), "phenotypes": phenotypes_csv(herd, slice(0, -20))}
        self.calves = genotypes_csv(herd.genotypes, slice(-20, None))
        self.acknowledged = {"genotypes": [], "phenotypes": [], "models": []}
        self.tally = Counter()
        self.n_posts = 0
        self.seconds = {}
        self.killed_at = None
        for kind in self.files:
            self.timed(kind, self.upload, kind)
        for _ in range(2):  # The first job may have waited for its process.
            accepted = self.timed("job", self.train)
        self.expected = gebvs(self.predict(accepted["id"]))

    def timed(self, step, action, *arguments):
        start = time.perf_counter()
        result = action(*arguments)
        self.seconds[step] = time.perf_counter() - start
        return result

    def revive(self):
        for running in (self.server, *self.workers):
            if running.process.poll() is not None:
                running.start()

    def request(self, method, path, **options):
        while True:
            try:
                return self.server.client.request(method, path, **options)
            except httpx.TransportError:
                self.tally["requests cut off"] += 1
                time.sleep(0.05)
                self.revive()

    def post(self, kind, **options):
        self.n_posts += 1
        response = self.request("POST", f"/v1/{kind}", headers={"Idempotency-Key": str(self.n_posts)}, **options)
        self.tally["answers replayed"] += "idempotent-replayed" in response.headers
        self.acknowledged[kind].append(ok(response))
        return ok(response)

    def upload(self, kind):
        return self.post(kind, files={"file": (f"{kind}.csv", self.files[kind])})

    def submit(self):
        data = {kind: self.acknowledged[kind][-1]["id"] for kind in self.files}
        return self.post("models", json=data | {"trait": "gain", "method": "gblup"})

    def job(self, accepted, wait=0):
        return ok(self.request("GET", f"/v1/jobs/{accepted['job_id']}", params={"wait": wait}))

    def train(self, accepted=None):
        accepted = accepted or self.submit()
        wait_until(lambda: self.revive() or self.job(accepted, wait=1)["status"] not in UNFINISHED, 600)
        return accepted

    def predict(self, model_id):
        return self.request("POST", f"/v1/models/{model_id}/predictions", files={"file": ("calves.csv", self.calves)})

    def kill(self, victim):
        owner = max(self.workers, key=_latest_start) if self.workers else self.server
        children = owner.children()
        self.killed_at = now()
        if victim == "job process" and children:
            with contextlib.suppress(psutil.NoSuchProcess):
                children[0].kill()
        else:
            victim = "worker" if victim != "server" and self.workers else "server"
            (owner if victim == "worker" else self.server).kill()
        self.tally[f"kills of a {victim}"] += 1

    @contextlib.contextmanager
    def kill_during(self, step, victim):
        timer = threading.Timer(self.random.uniform(0, self.seconds[step]), self.kill, [victim])
        timer.start()
        yield
        timer.join()
        self.revive()

    def aim(self, step, ended_at):
        """Keep the delays to about the step's length, which varies with the load, so that few kills come too late."""
        in_time = ended_at is None or self.killed_at < ended_at
        self.seconds[step] *= 1.1 if in_time else 0.6
        self.tally["hits on an upload or a job in progress"] += in_time

    def disturb(self, n_kills):
        while n_kills > 0:
            print(f"{n_kills} kills to go", flush=True)
            step = self.random.choice(["genotypes", "genotypes", "phenotypes", "job", "job", "job", "job"])
            if step == "job":
                n_kills -= self.disturb_job(min(n_kills, self.random.choice([1, 1, 1, 2, 2, 3])))
                continue
            with self.kill_during(step, "server"):
                self.upload(step)
                ended_at = now()
            self.aim(step, ended_at)
            n_kills -= 1

    def disturb_job(self, most_kills):
        """Return the number of kills, which is fewer if the job ends first."""
        accepted, n_kills = None, 0
        while n_kills < most_kills and (accepted is None or self.next_attempt(accepted)):
            with self.kill_during("job", self.random.choice(["server", "worker", "job process"])):
                accepted = accepted or self.submit()
            n_kills += 1
            ended_at = self.job(accepted)["ended_at"]
            self.aim("job", ended_at and datetime.fromisoformat(ended_at))
            early = self.predict(accepted["id"])
            assert early.status_code == 409 or gebvs(early) == self.expected, "A half-made model was served"
        self.train(accepted)
        return n_kills

    def next_attempt(self, accepted):
        """Wait until the job is at work again, and return False if it has ended instead."""
        before = self.job(accepted)["progress"]

        def moved():
            job = self.job(accepted)
            return job["status"] not in UNFINISHED or job["progress"] not in (0, before)

        wait_until(moved, 600)
        return self.job(accepted)["status"] in UNFINISHED

    def check(self):
        for kind, acknowledged in self.acknowledged.items():
            stored = ok(self.request("GET", f"/v1/{kind}", params={"limit": 1000}))["items"]
            assert {item["id"] for item in stored} == {item["id"] for item in acknowledged}, f"{kind} lost or doubled"
            self.tally[f"{kind} acknowledged and present"] = len(stored)
        for item in self.acknowledged["genotypes"]:
            ok(self.request("GET", f"/v1/genotypes/{item['id']}/quality"))  # Loads the file, which checks its hash.
        for item in self.acknowledged["phenotypes"]:
            ok(self.request("GET", f"/v1/phenotypes/{item['id']}/records"))
        wanted = {item["id"] for kind in self.files for item in self.acknowledged[kind]}
        for accepted in self.acknowledged["models"]:
            job = self.job(accepted)
            self.tally["interruptions"] += job["interruptions"]
            if job["status"] == "succeeded":
                assert gebvs(self.predict(accepted["id"])) == self.expected, "The GEBVs differ"
                wanted.add(accepted["id"])
                self.tally["models with identical GEBVs"] += 1
            else:
                assert (job["status"], job["interruptions"]) == ("failed", 3), job
                self.tally["jobs failed after three interruptions"] += 1
        wait_until(lambda: {path.stem for path in self.server.data_dir.glob("*/**/*") if path.is_file()} == wanted)


def _latest_start(worker):
    """Log lines begin with the time, so the greatest belongs to the worker that has the job."""
    return max((line for line in worker.log.read_text().splitlines() if "Job started" in line), default="")


def run(directory, *, kills, seed, herd, database_url=None):
    """Raise AssertionError at any loss, and otherwise return the counts of what happened."""
    settings = {"database_url": database_url, "worker_timeout_seconds": 10}
    with contextlib.ExitStack() as stack:
        server = stack.enter_context(Server(directory / "data", worker=not database_url, **settings))
        n_workers = 2 if database_url else 0
        workers = [stack.enter_context(Running(["worker"], directory / "data", **settings)) for _ in range(n_workers)]
        faults = FaultRun(server, workers, herd, seed)
        faults.disturb(kills)
        faults.check()
        return faults.tally


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--postgres", help="A server on which a scratch database may be created.")
    options = parser.parse_args()
    herd = simulate_herd(1500, 3000, seed=options.seed, missing=0.01)
    database = new_database(options.postgres) if options.postgres else contextlib.nullcontext()
    with tempfile.TemporaryDirectory() as directory, database as url:
        tally = run(Path(directory), kills=options.kills, seed=options.seed, herd=herd, database_url=url)
    for what, count in sorted(tally.items()):
        print(f"{count:5} {what}")
    print("Nothing acknowledged was lost, no job was left unfinished, and no stray file remains.")


if __name__ == "__main__":
    main()
