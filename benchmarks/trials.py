"""A simulated herd as files, and the main job on it over HTTP."""

import contextlib
import tempfile
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.sets import Genotypes
from app.core.simulation import Herd, simulate_herd
from app.formats.genotypes.plink_writer import write_plink
from benchmarks.measure import Run, measured
from tests.harness import Server, finish, gebvs, ok, train, upload, upload_herd

N_CALVES = 1000


@dataclass
class Trial:
    """A reference, its last `n_records` measured (all by default), and 1,000 younger calves; 1% of calls missing."""

    root: Path
    n_animals: int
    n_markers: int
    n_records: int | None = None

    @cached_property
    def herd(self) -> Herd:
        return simulate_herd(self.n_animals + N_CALVES, self.n_markers, missing=0.01, seed=self.n_animals)

    @cached_property
    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.root))

    @property
    def measured(self) -> np.ndarray:
        return np.arange(self.n_animals)[-(self.n_records or 0) :]

    @property
    def young(self) -> np.ndarray:
        return self.n_animals + np.arange(N_CALVES)

    def plink(self, name: str, rows: np.ndarray, step: int = 1) -> list[Path]:
        everyone, markers = self.herd.genotypes, np.arange(0, self.n_markers, step)
        calls = packed.take(everyone.calls, rows, markers)
        return write_plink(Genotypes(everyone.animals[rows], everyone.markers.take(markers), calls), self.folder / name)

    @cached_property
    def reference(self) -> list[Path]:
        return self.plink("reference", np.arange(self.n_animals))

    @cached_property
    def calves(self) -> list[Path]:
        return self.plink("calves", self.young)

    @cached_property
    def records(self) -> Path:
        """`gain` is the trait. `raw` adds the effects of 300 pens, and has residuals scaled by `weight`."""
        rng, rows, path = np.random.default_rng(0), self.measured, self.folder / "records.csv"
        y, pens = self.herd.phenotypes[rows], rng.integers(300, size=len(rows))
        true, weights = self.herd.breeding_values[rows], rng.uniform(0.4, 1.6, len(rows))
        raw = true + (y - true) / np.sqrt(weights) + rng.normal(size=300)[pens]
        columns = self.herd.genotypes.animals[rows], y, raw, pens, weights
        lines = ["{},{:.5f},{:.5f},p{},{:.2f}\n".format(*row) for row in zip(*columns, strict=True)]
        path.write_text("animal_id,gain,raw,pen,weight\n" + "".join(lines))
        return path

    def accuracy(self, found: dict[str, float]) -> float:
        """The correlation of the calves' GEBVs with their true breeding values."""
        ours = [found[calf] for calf in self.herd.genotypes.animals[self.young]]
        return float(np.corrcoef(ours, self.herd.breeding_values[self.young])[0, 1])


@contextlib.contextmanager
def service(trial: Trial) -> Iterator[Server]:
    """A new server with default settings that has done one tiny job, as a running service has."""
    with tempfile.TemporaryDirectory(dir=trial.root) as folder, Server(Path(folder, "data"), warm_up=True) as server:
        tiny = Trial(Path(folder), 100, 1000)
        score(server, train(server.client, upload_herd(server.client, tiny.herd)), tiny.calves)
        yield server


def post_files(server: Server, path: str, files: list[Path], **fields: str) -> Any:
    with contextlib.ExitStack() as stack:
        parts = [("file", stack.enter_context(file.open("rb"))) for file in files]
        return server.client.post(path, files=parts, data=fields)


def score(server: Server, model: str, files: list[Path]) -> dict[str, float]:
    return gebvs(post_files(server, f"/v1/models/{model}/predictions", files))


def fit(server: Server, trial: Trial, **request: Any) -> str:
    """Upload and train; by default GBLUP with no validation."""
    genotypes = ok(post_files(server, "/v1/genotypes", trial.reference))["id"]
    data = {"genotypes": [genotypes], "phenotypes": upload(server.client, "phenotypes", trial.records.read_bytes())}
    request = {"trait": "gain", "method": "gblup", "validation": {"scheme": "none"}} | request
    accepted = ok(server.client.post("/v1/models", json=data | request))
    while (job := finish(server.client, accepted["job_id"]))["ended_at"] is None:
        pass
    assert job["status"] == "succeeded", job
    return accepted["id"]


def whole_job(trial: Trial, **request: Any) -> Run:
    """Upload, train, and score the calves with reliabilities."""
    _ = trial.reference, trial.calves, trial.records  # Written before the clock starts.
    with service(trial) as server, measured(server.process.pid) as run:
        run.accuracy = trial.accuracy(score(server, fit(server, trial, **request), trial.calves))
    return run
