"""Real herdcast processes, small herds as files, and the steps of the main job. Shared by tests and benchmarks."""

import contextlib
import os
import secrets
import socket
import subprocess
import sys
import time
from pathlib import Path

import httpx
import numpy as np
import psutil
import sqlalchemy as sa

from app.contracts.spreadsheets import to_csv
from app.core.genotypes.packed import unpack
from app.main import create_app
from app.runtime.jobs.attempts import Attempt
from app.runtime.settings import Settings

HERDCAST = [sys.executable, "-m", "app"]


def environment(**settings):
    """The developer's own HERDCAST_* variables must not point a test at real data."""
    kept = {name: value for name, value in os.environ.items() if not name.startswith("HERDCAST_")}
    return kept | {f"HERDCAST_{name.upper()}": str(value) for name, value in settings.items() if value is not None}


def in_process(**settings):
    """A client for an application with no worker, which starts when the client is entered."""
    from fastapi.testclient import TestClient  # It warns when imported, which the benchmarks can do without.

    app = create_app(Settings(**{"worker": False, "warm_up": False} | settings))
    return TestClient(app, base_url="http://localhost", client=("127.0.0.1", 50000))


def run_command(*arguments, **settings):
    command = [*HERDCAST, *map(str, arguments)]
    return subprocess.run(command, env=environment(**settings), capture_output=True, text=True, timeout=300)


def wait_until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, f"Waited {seconds} s in vain"
        time.sleep(0.05)
    return found


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


class Running:
    """A `herdcast` process that can be stopped, killed and started again. Its output goes to `log`."""

    def __init__(self, arguments, data_dir, *, command=HERDCAST, **settings):
        self.command = [*command, *arguments]
        self.data_dir = Path(data_dir)
        self.settings = {"data_dir": data_dir, "warm_up": False} | settings
        self.log = self.data_dir.with_name(f"{self.data_dir.name}-{secrets.token_hex(3)}.log")
        self.process = None

    def start(self):
        with self.log.open("a") as log:
            env = environment(**self.settings)
            self.process = subprocess.Popen(self.command, env=env, stdout=log, stderr=log, cwd=self.log.parent)
        return self

    def children(self):
        """The job's process, without multiprocessing's resource tracker."""
        with contextlib.suppress(psutil.Error):
            return [
                child for child in psutil.Process(self.process.pid).children() if "spawn_main" in str(child.cmdline())
            ]
        return []

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(60)
        finally:
            self.kill()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()


class Server(Running):
    """`herdcast serve` on a free port, with an httpx `client` for it."""

    def __init__(self, data_dir, **settings):
        port = free_port()
        super().__init__(["serve"], data_dir, port=port, **settings)
        self.url = f"http://127.0.0.1:{port}"
        headers = {"Authorization": f"Bearer {settings['api_key']}"} if settings.get("api_key") else {}
        self.client = httpx.Client(base_url=self.url, headers=headers, timeout=600, trust_env=False)

    def start(self):
        super().start()
        try:
            wait_until(self._answers)
        except BaseException:
            self.kill()
            raise
        return self

    def _answers(self):
        assert self.process.poll() is None, self.log.read_text()
        with contextlib.suppress(httpx.TransportError):
            return self.client.get("/health").is_success


@contextlib.contextmanager
def new_database(postgres_url, options=""):
    """The URL of an empty database on that PostgreSQL server, dropped afterwards."""
    url, name = sa.make_url(postgres_url), f"herdcast_test_{secrets.token_hex(4)}"
    engine = sa.create_engine(
        url.set(drivername="postgresql+psycopg"), isolation_level="AUTOCOMMIT", poolclass=sa.NullPool
    )
    with engine.connect() as connection:
        connection.execute(sa.text(f"CREATE DATABASE {name} {options}"))
    try:
        yield url.set(database=name).render_as_string(hide_password=False)
    finally:
        with engine.connect() as connection:
            connection.execute(sa.text(f"DROP DATABASE {name} WITH (FORCE)"))


def calls_of(genotypes):
    """Allele counts as an (animals, markers) array, with 3 for no call."""
    return unpack(genotypes.calls, len(genotypes.markers))


def genotypes_csv(genotypes, rows=slice(None), columns=slice(None)):
    cells = np.array(["0", "1", "2", "NA"])[calls_of(genotypes)[rows][:, columns]].tolist()
    lines = [["animal_id", *genotypes.markers.names[columns].tolist()]]
    lines += [[animal, *calls] for animal, calls in zip(genotypes.animals[rows].tolist(), cells, strict=True)]
    return "".join(",".join(line) + "\n" for line in lines).encode()


def phenotypes_csv(herd, rows=slice(None)):
    """The trait is `gain`."""
    records = zip(herd.genotypes.animals[rows], herd.phenotypes[rows], strict=True)
    return ("animal_id,gain\n" + "".join(f"{animal},{value:.5f}\n" for animal, value in records)).encode()


def weekly_csv():
    """Feed records of 40 cows, with the intake as `dmi`."""
    lines = ["id,dmi,days_in_milk,body_weight,calving_date,parity,age_at_calving,ration,milk_energy"]
    for cow in range(40):
        for day in range(40, 100, 10):
            weight, energy = 600 + 7 * (cow % 9) + day % 7, 25 + cow % 5 + day % 3
            intake = 10 + 0.3 * energy + (cow % 4) / 2 + (cow * day % 11) / 10
            lines.append(f"c{cow},{intake},{day},{weight},2024-01-15,1,24,r{(cow + day // 10) % 3},{energy}")
    return "\n".join(lines).encode()


def inline_json(genotypes, rows):
    calls = calls_of(genotypes)
    animals = [
        {"id": str(genotypes.animals[row]), "calls": [None if call == 3 else call for call in calls[row].tolist()]}
        for row in rows
    ]
    return {"markers": genotypes.markers.names.tolist(), "animals": animals}


def ok(response):
    assert response.is_success, response.text
    return response.json()


def refusal(response, status):
    """The `detail` of a problem with this status."""
    assert (response.status_code, response.headers["content-type"]) == (status, "application/problem+json"), (
        response.text
    )
    return response.json()["detail"]


def upload(client, kind, content, **fields):
    return ok(client.post(f"/v1/{kind}", files={"file": (f"{kind}.csv", content)}, data=fields))["id"]


def upload_herd(client, herd, measured=slice(None)):
    """The three fields that a model or a study requires."""
    return {
        "genotypes": [upload(client, "genotypes", genotypes_csv(herd.genotypes))],
        "phenotypes": upload(client, "phenotypes", phenotypes_csv(herd, measured)),
        "trait": "gain",
    }


def finish(client, job_id):
    """Wait for a job. An application under a TestClient has no worker, so its job is run here and now."""
    if app := getattr(client, "app", None):
        store = app.state.store
        if attempt := Attempt.begin(app.state.queue, job_id):
            with store.files.scratch() as scratch:
                attempt.end(attempt.work(scratch)(attempt.report))
    return ok(client.get(f"/v1/jobs/{job_id}", params={"wait": 300}))


def train(client, data, path="/v1/models", **fields):
    """Train a model, by default a GBLUP, or run a study; return its ID."""
    default = {"method": "gblup"} if path == "/v1/models" else {}
    accepted = ok(client.post(path, json=data | default | fields))
    job = finish(client, accepted["job_id"])
    assert job["status"] == "succeeded", job
    return accepted["id"]


def gebvs(response):
    return {row["animal_id"]: row["gebv"] for row in ok(response)["predictions"]}


def upload_programme(client, programme, genotyped=slice(None)):
    """The fields of a single-step evaluation of a simulated programme."""
    known = programme.pedigree
    rows = np.column_stack([known.animals, known.parent_ids(np.arange(len(known))), known.sex, known.born, known.herd])
    pedigree = "".join(",".join(row) + "\n" for row in [["id", "sire", "dam", "sex", "born", "herd"], *rows.tolist()])
    return {
        "genotypes": [upload(client, "genotypes", genotypes_csv(programme.genotypes, genotyped))],
        "phenotypes": upload(client, "phenotypes", to_csv(programme.records.rows()).encode()),
        "pedigree": upload(client, "pedigrees", pedigree.encode()),
        "trait": "y",
        "fixed": ["herd_year"],
    }
