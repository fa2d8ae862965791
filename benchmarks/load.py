"""Many clients predict while models train, one after another. Reports errors, memory and how quick /health stays.

python -m benchmarks.load [--clients 32] [--minutes 10]
"""

import argparse
import asyncio
import contextlib
import json
import tempfile
import time
from collections import Counter, defaultdict
from pathlib import Path

import httpx
import numpy as np
import psutil

from app.core.simulation import simulate_herd
from tests.harness import Server, gebvs, genotypes_csv, inline_json, run_command, train, upload, upload_herd

N_PERIODS = 10


class Load:
    def __init__(self, server, herd):
        self.server = server
        self.data = upload_herd(server.client, herd, slice(0, -100))
        self.path = f"/v1/models/{train(server.client, self.data)}/predictions"
        calves = genotypes_csv(herd.genotypes, slice(-20, None))
        calf = json.dumps(inline_json(herd.genotypes, [-1])).encode()
        self.bodies = {
            "one calf by JSON": {"content": calf, "headers": {"Content-Type": "application/json"}},
            "20 calves by file": {"files": {"file": ("calves.csv", calves)}},
            "20 stored calves": {"json": {"genotypes": upload(server.client, "genotypes", calves)}},
        }
        self.expected = {name: gebvs(server.client.post(self.path, **body)) for name, body in self.bodies.items()}
        self.seconds = defaultdict(list)
        self.errors = Counter()
        self.memory = []
        self.n_models = 0

    async def timed(self, name, request):
        start = time.perf_counter()
        try:
            response = (await request).raise_for_status()
        except httpx.HTTPError as error:
            self.errors[f"{name}: {error!r:.80}"] += 1
            return None
        self.seconds[name].append(time.perf_counter() - start)
        return response

    async def predict(self, client, number):
        name = list(self.bodies)[number % len(self.bodies)]
        response = await self.timed(name, client.post(self.path, **self.bodies[name]))
        if response and gebvs(response) != self.expected[name]:
            self.errors[f"{name}: different GEBVs"] += 1

    async def train(self, client, _):
        if accepted := await self.timed(
            "POST /v1/models", client.post("/v1/models", json=self.data | {"method": "gblup"})
        ):
            job = (await client.get(f"/v1/jobs/{accepted.json()['job_id']}", params={"wait": 300})).json()
            self.n_models += 1
            if job.get("status") != "succeeded":
                self.errors[f"job: {job}"] += 1
            await self.timed("DELETE /v1/models/{id}", client.delete(f"/v1/models/{accepted.json()['id']}"))

    async def watch(self, client, _):
        await self.timed("GET /health", client.get("/health"))
        processes = [psutil.Process(self.server.process.pid), *self.server.children()]
        with contextlib.suppress(psutil.Error):
            sizes = [process.memory_info().rss / 1e6 for process in processes]
            self.memory.append((sizes[0], sum(sizes)))
        await asyncio.sleep(0.2)

    async def run(self, n_clients, seconds):
        deadline = time.monotonic() + seconds

        async def keep_on(action, number=0):
            options = {"base_url": self.server.url, "headers": self.server.client.headers, "trust_env": False}
            async with httpx.AsyncClient(timeout=600, **options) as client:
                while time.monotonic() < deadline:
                    await action(client, number)

        clients = [keep_on(self.predict, number) for number in range(n_clients)]
        await asyncio.gather(*clients, keep_on(self.train), keep_on(self.watch))

    def report(self):
        print(f"{'request':<24}{'count':>8}{'median ms':>11}{'99% ms':>9}{'worst ms':>10}")
        for name, seconds in sorted(self.seconds.items()):
            median, tail, worst = 1000 * np.percentile(seconds, [50, 99, 100])
            print(f"{name:<24}{len(seconds):>8}{median:>11.0f}{tail:>9.0f}{worst:>10.0f}")
        peaks = np.array([period.max(axis=0) for period in np.array_split(np.array(self.memory), N_PERIODS)])
        print("Peak MB in each tenth of the run, server:", *peaks[:, 0].round().astype(int))
        print("                   with the job's process:", *peaks[:, 1].round().astype(int))
        locked = self.server.log.read_text().count("database is locked")
        print(f"Models trained: {self.n_models}. Errors: {dict(self.errors) or 0}. 'database is locked': {locked}.")
        return not self.errors and not locked


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--clients", type=int, default=32)
    parser.add_argument("--minutes", type=float, default=10)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory:
        data_dir = Path(directory) / "data"
        with Server(data_dir, warm_up=True) as server:
            key = run_command("keys", "create", "load", "--role", "admin", data_dir=data_dir).stdout.strip()
            server.client.headers["Authorization"] = f"Bearer {key}"
            load = Load(server, simulate_herd(2000, 10_000, missing=0.01))
            asyncio.run(load.run(options.clients, 60 * options.minutes))
            raise SystemExit(0 if load.report() else 1)


if __name__ == "__main__":
    main()
