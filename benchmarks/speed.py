"""Time herdcast over HTTP beside its peers, with peak memory and accuracy, and print a Markdown table.

    python -m benchmarks.speed [CASE ...] [--mice FOLDER]

Needs JanusX's `jx` on the path. The case `mice` also needs Rscript with BGLR, and the folder of the public mice.
"""

import argparse
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
import timeit
from collections.abc import Callable, Iterator
from functools import cache
from pathlib import Path

from app.client import Client
from app.core.names import index_of
from benchmarks import peers
from benchmarks.measure import Run, measured
from benchmarks.trials import Trial, fit, post_files, score, service, whole_job
from tests.core.herds import codes_of, load, plain_z
from tests.harness import HERDCAST, Server, environment, inline_json, ok, train, upload

Rows = Iterator[tuple[str, Run, str, Run | None]]  # The work, our run, the peer and its run.
FIVE_FOLDS = {"scheme": "kfold", "folds": 5}


class Cases:
    """Each public method is a case."""

    def __init__(self, root: Path, mice: Path | None) -> None:
        self._root, self._mice, self._trial = root, mice, Trial(root, 5024, 42_551)
        self._janusx = cache(lambda *options: peers.janusx(self._trial, *options))

    def gblup(self) -> Rows:
        plain = whole_job(self._trial)
        yield "GBLUP", plain, "JanusX", self._janusx("-BLUP")
        yield (
            "GBLUP, 5 folds",
            whole_job(self._trial, validation=FIVE_FOLDS),
            "JanusX",
            self._janusx("-BLUP", "-cv", "5"),
        )
        effects = whole_job(self._trial, trait="raw", fixed=["pen"], weight="weight")
        yield "GBLUP, 300 fixed levels and weights", effects, "our GBLUP", plain

    def client(self) -> Rows:
        """The page is then given the calves, as when they are dropped on a release."""
        trial = self._trial
        with service(trial) as server, Client(server.url) as client:
            with measured(server.process.pid) as run:
                genotypes = client.upload_genotypes(trial.reference[0])["id"]
                records = client.upload_phenotypes(trial.records)["id"]
                model = client.train(genotypes, records, "gain", method="gblup", validation=FIVE_FOLDS, better="higher")
                client.release("gain", model["id"])
                found = client.predict("gain", trial.calves[0])["predictions"]
            run.accuracy = trial.accuracy({row["animal_id"]: row["gebv"] for row in found})
            with measured(server.process.pid) as on_page:
                post_files(server, "/ranking", trial.calves, release="gain").raise_for_status()
        yield "GBLUP, 5 folds, by the Python client", run, "JanusX", self._janusx("-BLUP", "-cv", "5")
        yield "ranking 1,000 calves on the page", on_page, "JanusX, refitting", self._janusx("-BLUP")

    def command_line(self) -> Rows:
        trial = self._trial
        commands = [
            ["upload", trial.reference[0], "--phenotypes", trial.records],
            ["train", "reference", "--trait", "gain", "--method", "gblup", "--release", "gain"],
            ["predict", "gain", trial.calves[0], "--output", trial.folder / "gebvs.csv"],
        ]
        with service(trial) as server, measured(server.process.pid) as run:
            for command in commands:
                subprocess.run([*HERDCAST, *command], env=environment(url=server.url), check=True, capture_output=True)
        yield "GBLUP, 5 folds, by three commands", run, "JanusX", self._janusx("-BLUP", "-cv", "5")

    def scoring(self) -> Rows:
        trial = self._trial
        sparse = trial.plink("cheap", trial.young, 5)
        files = {
            "1,000 calves": trial.calves,
            "1,000 calves from a fifth of the chip, with phasing": sparse,
            "the same once phased": sparse,
        }
        with service(trial) as server:
            model = fit(server, trial)
            for work, calves in files.items():
                with measured(server.process.pid) as run:
                    run.accuracy = trial.accuracy(score(server, model, calves))
                yield f"scoring {work}", run, "JanusX, refitting", self._janusx("-BLUP")
            body = json.dumps(inline_json(trial.herd.genotypes, trial.young[:1])).encode()
            ours = _median_request(server, f"/v1/models/{model}/predictions", body)
        bare = Server(self._root / "bare")
        bare.command = [sys.executable, "-m", "uvicorn", "benchmarks.parse_only:app", "--app-dir", str(Path.cwd())]
        bare.command += ["--port", str(bare.client.base_url.port), "--no-access-log"]
        with bare:
            yield "one calf by JSON", ours, "parsing alone", _median_request(bare, "/parse", body)

    def bayes_b(self) -> Rows:
        yield "bayes_b", whole_job(self._trial, method="bayes_b"), "JanusX BayesB", self._janusx("-BayesB")

    def default(self) -> Rows:
        ours = whole_job(self._trial, method="auto", validation=FIVE_FOLDS)
        yield "the default request: auto, 5 folds", ours, "JanusX GBLUP, 5 folds", self._janusx("-BLUP", "-cv", "5")

    def stacking(self) -> Rows:
        trial = Trial(self._root, 500, 5000)  # On markers, scikit-learn would take hours at the usual size.
        yield (
            "stacking, 500 × 5,000",
            whole_job(trial, method="stacking"),
            "scikit-learn",
            peers.sklearn_stacking(trial),
        )

    def shapes(self) -> Rows:
        for shape in (333, 7001), (1200, 770_000), (40_000, 3000):
            trial = Trial(self._root, *shape)
            yield "GBLUP, {:,} × {:,}".format(*shape), whole_job(trial), "JanusX", peers.janusx(trial, "-BLUP")

    def growth(self) -> Rows:
        small = Trial(self._root, 25_000, 50_000)
        first = whole_job(small)
        yield "GBLUP, 25,000 × 50,000", first, "", None
        shutil.rmtree(small.folder)
        large = Trial(self._root, 100_000, 50_000)
        yield "GBLUP, 100,000 × 50,000", whole_job(large), "ours at 25,000", first
        few = Trial(self._root, 100_000, 50_000, n_records=500)
        few.herd, few.reference = large.herd, large.reference
        yield "self_training, 500 records among 100,000", whole_job(few, method="self_training"), "", None
        shutil.rmtree(large.folder)

    def national(self) -> Rows:
        trial = Trial(self._root, 50_000, 50_000)
        gblup = whole_job(trial, validation=FIVE_FOLDS)
        default = whole_job(trial, method="auto", validation=FIVE_FOLDS)
        yield "the default request, 50,000 × 50,000", default, "our GBLUP, 5 folds", gblup
        shutil.rmtree(trial.folder)

    def national_kernels(self) -> Rows:
        """Self-training has 2,000 animals to label."""
        trial = Trial(self._root, 52_000, 50_000, n_records=50_000)
        for method in "stacking", "self_training":
            yield f"{method}, 50,000 × 50,000", whole_job(trial, method=method), "", None
        shutil.rmtree(trial.folder)

    def mice(self) -> Rows:
        if self._mice is None:
            return
        files, records = list(self._mice.glob("mice.*")), self._mice / "phenotypes.csv"
        genotypes, table = load(self._mice)
        Z = plain_z(codes_of(genotypes))[0][index_of(table.animals, genotypes.animals)]
        theirs = peers.bglr_bayes_b(Z, table.numbers("body_weight_adj"))
        with service(self._trial) as server:
            data = {"genotypes": [ok(post_files(server, "/v1/genotypes", files))["id"]], "trait": "body_weight_adj"}
            data["phenotypes"] = upload(server.client, "phenotypes", records.read_bytes())
            for method in "bayes_b", "auto":
                with measured(server.process.pid) as run:
                    train(server.client, data, method=method, validation={"scheme": "none"})
                yield f"{method} on the mice, training alone", run, "BGLR BayesB", theirs


def _median_request(server: Server, path: str, body: bytes) -> Run:
    def post() -> None:
        ok(server.client.post(path, content=body, headers={"Content-Type": "application/json"}))

    return Run(statistics.median(timeit.repeat(post, number=1, repeat=100)))


def _cells(run: Run | None) -> list[str]:
    if run is None:
        return [""] * 3
    return [
        f"{run.seconds:.3g}",
        f"{run.peak / 1e9:.2f}" * (run.peak > 0),
        f"{run.accuracy:.3f}" if run.accuracy else "",
    ]


def main() -> None:
    names = [name for name in vars(Cases) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=names, metavar="CASE", help=", ".join(names))
    parser.add_argument("--mice", type=Path)
    arguments = parser.parse_args()
    print("| work | s | GB | r | peer | s | GB | r | times faster |\n" + "| --- " * 9 + "|")
    with tempfile.TemporaryDirectory() as root:
        cases = Cases(Path(root), arguments.mice)
        for name in arguments.cases:
            case: Callable[[], Rows] = getattr(cases, name)
            for work, ours, peer, theirs in case():
                ratio = f"{theirs.seconds / ours.seconds:.3g}" if theirs else ""
                print("| " + " | ".join([work, *_cells(ours), peer, *_cells(theirs), ratio]) + " |", flush=True)


if __name__ == "__main__":
    main()
