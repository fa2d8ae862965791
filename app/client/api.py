"""A method for each step of the job. Keyword fields go to the service as they are, and it checks them."""

import contextlib
import json
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, Literal
from urllib.parse import quote

from app.client.phasing import watching_phasing
from app.client.transport import JobError, Progress, Transport, UnreachableError
from app.contracts.datasets import GenotypeSetRead, PedigreeRead, PhenotypeSetRead
from app.contracts.errors import ServiceError
from app.contracts.herdbooks import AnimalRead, BatchKind, BatchRead, BatchSummary, HerdBookRead, Retraining
from app.contracts.jobs import Accepted, JobRead
from app.contracts.models import EvaluatedAnimal, ModelRead, StudyRead, Trend
from app.contracts.predictions import PredictionsRead
from app.contracts.rankings import Ranking
from app.contracts.releases import Comparison, ReleaseRead
from app.contracts.samples import Finding

Files = str | Path | Sequence[str | Path]
Kind = Literal["genotypes", "phenotypes", "pedigrees", "herdbooks", "models", "studies", "jobs", "releases"]

COMPANIONS = {".bed": (".bim", ".fam"), ".ped": (".map",)}
PAGE_ROWS = 1000
RESTART_SECONDS = 60  # How long a wait for a job outlasts a server that does not answer.


class Client(Transport):
    def upload_genotypes(self, files: Files, *, progress: Progress | None = None, **fields: Any) -> GenotypeSetRead:
        """A .bed brings the .bim and .fam that lie beside it, and a .ped its .map."""
        return self.call("POST", "/v1/genotypes", files=_paths(files), data=_given(fields), progress=progress)

    def upload_phenotypes(
        self, file: str | Path, *, progress: Progress | None = None, **fields: Any
    ) -> PhenotypeSetRead:
        return self.call("POST", "/v1/phenotypes", files=[Path(file)], data=_given(fields), progress=progress)

    def upload_pedigree(self, file: str | Path, *, progress: Progress | None = None, **fields: Any) -> PedigreeRead:
        return self.call("POST", "/v1/pedigrees", files=[Path(file)], data=_given(fields), progress=progress)

    def put_herdbook(self, name: str, *, record_key: Sequence[str] | None = None) -> HerdBookRead:
        """Make a herd book, unless it exists. `record_key` is the columns that with the animal identify a record."""
        return self.call("PUT", _path("herdbooks", name), json=_given({"record_key": record_key}))

    def herdbook(self, name: str) -> HerdBookRead:
        return self.call("GET", _path("herdbooks", name))

    def append(
        self, herdbook: str, kind: BatchKind, files: Files = (), *, progress: Progress | None = None, **fields: Any
    ) -> BatchRead:
        """Add files to a herd book, with the fields of their plain upload; or a stored set, as `id=`."""
        return self._post(_path("herdbooks", herdbook, kind), files, fields, progress)

    def batches(self, herdbook: str) -> Iterator[BatchSummary]:
        """Newest first, with the withdrawn ones."""
        return self._pages(_path("herdbooks", herdbook, "batches"))

    def batch(self, herdbook: str, id: str) -> BatchRead:
        return self.call("GET", _path("herdbooks", herdbook, "batches", id))

    def withdraw(self, herdbook: str, batch: str) -> BatchRead:
        return self.call("POST", _path("herdbooks", herdbook, "batches", batch, "withdraw"))

    def doubts(self, herdbook: str) -> Iterator[Finding]:
        """The swaps and conflicts in the herd book as it is now."""
        return self._pages(_path("herdbooks", herdbook, "doubts"), limit=PAGE_ROWS)

    def animal(self, herdbook: str, id: str) -> AnimalRead:
        """An animal's pedigree, records, samples, and GEBVs by release."""
        return self.call("GET", f"{_path('herdbooks', herdbook, 'animals')}/{_escaped(id)}")

    def train_on(self, herdbook: str, trait: str, progress: Progress | None = None, **fields: Any) -> ModelRead:
        """Train a model on a herd book as it is now, and wait for it."""
        return self._run("models", progress, herdbook=herdbook, trait=trait, **fields)

    def study_on(self, herdbook: str, trait: str, progress: Progress | None = None, **fields: Any) -> StudyRead:
        """Run a study of the `kind` given on a herd book, and wait for it."""
        return self._run("studies", progress, herdbook=herdbook, trait=trait, **fields)

    def retrain(self, release: str) -> Accepted:
        """Queue the released model's request on its herd book as it is now. Then `wait`, `compare` and `release`."""
        return self.call("POST", _path("releases", release, "retrain"))

    def retrain_all(self, herdbook: str) -> list[Retraining]:
        return self.call("POST", _path("herdbooks", herdbook, "retrain"))["items"]

    def residual_feed_intake(self, phenotypes: str, **roles: str) -> PhenotypeSetRead:
        return self.call("POST", _path("phenotypes", phenotypes, "residual-feed-intake"), json=roles)

    def start(self, kind: Literal["models", "studies"], /, **fields: Any) -> Accepted:
        """Queue a model or a study, without waiting."""
        return self.call("POST", f"/v1/{kind}", json=_given(fields))

    def wait(self, job_id: str, progress: Progress | None = None) -> JobRead:
        """Return the job once it has succeeded, or raise JobError."""
        answered = time.monotonic()
        while True:
            try:
                job: JobRead = self.call("GET", _path("jobs", job_id), params={"wait": 0.5 if progress else 30})
            except UnreachableError as error:
                if time.monotonic() - answered > RESTART_SECONDS:
                    raise UnreachableError(f"{error} The job {job_id} goes on when the service is back.") from None
                time.sleep(1)
                continue
            answered = time.monotonic()
            if progress:
                progress(job["progress"], job["stage"])
            if job["status"] == "succeeded":
                return job
            if job["status"] in ("failed", "cancelled"):
                raise JobError(job["error"] or f"The job {job_id} was cancelled.")

    def cancel(self, job_id: str) -> JobRead:
        return self.call("POST", _path("jobs", job_id, "cancel"))

    def train(
        self,
        genotypes: str | Sequence[str],
        phenotypes: str,
        trait: str,
        progress: Progress | None = None,
        **fields: Any,
    ) -> ModelRead:
        """Train a model and wait for it. With `pedigree=ID`, `genotypes` may be empty."""
        return self._run("models", progress, genotypes=genotypes, phenotypes=phenotypes, trait=trait, **fields)

    def study(
        self,
        genotypes: str | Sequence[str],
        phenotypes: str,
        trait: str,
        progress: Progress | None = None,
        **fields: Any,
    ) -> StudyRead:
        """Run a study of the `kind` given and wait for it."""
        return self._run("studies", progress, genotypes=genotypes, phenotypes=phenotypes, trait=trait, **fields)

    def model(self, id: str) -> ModelRead:
        return self.call("GET", _path("models", id))

    def evaluation(self, id: str, **query: Any) -> Iterator[EvaluatedAnimal]:
        """Every animal that a model knows. Takes filters such as `sex`, `herd` and `born_from`, and `order`."""
        return self._pages(_path("models", id, "evaluation"), limit=PAGE_ROWS, **query)

    def evaluation_csv(self, id: str, **query: Any) -> str:
        """The same in one answer, which for a large herd is much the quicker."""
        path = _path("models", id, "evaluation")
        return self.send("GET", path, params=_given(query), headers={"Accept": "text/csv"}).text

    def trend(self, id: str) -> Trend:
        return self.call("GET", _path("models", id, "trend"))

    def report(self, id: str, kind: Literal["models", "studies"] = "models") -> str:
        """The report, as HTML."""
        return self.send("GET", _path(kind, id, "report")).text

    def release(self, name: str, model: str | None = None, *, force: bool = False) -> ReleaseRead:
        """Point a release at a model; with no model, only read it. A model that cannot rank animals needs `force`."""
        if model is None:
            return self.call("GET", _path("releases", name))
        return self.call("PUT", _path("releases", name), json={"model": model, "force": force})

    def roll_back(self, name: str, *, force: bool = False) -> ReleaseRead:
        return self.call("POST", _path("releases", name, "rollback"), json={"force": force})

    def compare(self, old: str, new: str, genotypes: str | None = None, **fields: Any) -> Comparison:
        """`old` and `new` are releases or models, and `genotypes` is a stored set; by default, `new`'s herd book."""
        return self.call(
            "POST", "/v1/comparisons", json=_given(fields | {"old": old, "new": new, "genotypes": genotypes})
        )

    def predict(
        self,
        name: str,
        files: Files = (),
        *,
        kind: Literal["releases", "models"] = "releases",
        progress: Progress | None = None,
        **fields: Any,
    ) -> PredictionsRead:
        """Score files, or `genotypes=ID`, or `markers=` and `animals=`. For a model's ID, give `kind="models"`."""
        return self._post(_path(kind, name, "predictions"), files, fields, progress)

    def rank(
        self, by: str | Mapping[str, float], files: Files = (), *, progress: Progress | None = None, **fields: Any
    ) -> Ranking:
        """Rank files, `genotypes=ID` or `herdbook=NAME`, by a release or by weights over releases.

        Also takes `top`, `better`, and the filters `sex`, `herd`, `sire`, `dam`, `born_from` and `born_to`.
        """
        goal = {"release": by} if isinstance(by, str) else {"weights": json.dumps(dict(by)) if files else dict(by)}
        return self._post("/v1/rankings", files, fields | goal, progress)

    def items(self, kind: Kind) -> Iterator[dict[str, Any]]:
        """Everything of a kind, newest first."""
        return self._pages(f"/v1/{kind}")

    def delete(self, kind: Kind, id: str) -> None:
        self.call("DELETE", _path(kind, id))

    def _run(self, kind: Literal["models", "studies"], progress: Progress | None, /, **fields: Any) -> Any:
        """Queue a model or a study, wait for it, and read it."""
        accepted = self.start(kind, **fields)
        self.wait(accepted["job_id"], progress)
        return self.call("GET", _path(kind, accepted["id"]))

    def _pages(self, path: str, **query: Any) -> Iterator[Any]:
        cursor: str | None = ""
        while cursor is not None:
            page = self.call("GET", path, params=_given(query) | {"cursor": cursor})
            yield from page["items"]
            cursor = page["next"]

    def _post(self, path: str, files: Files, fields: dict[str, Any], progress: Progress | None) -> Any:
        with watching_phasing(self, progress) if progress else contextlib.nullcontext():
            if files:
                return self.call("POST", path, files=_paths(files), data=_given(fields), progress=progress)
            return self.call("POST", path, json=_given(fields))


def _path(*steps: str) -> str:
    for step in steps:
        if not step or "/" in step:
            raise ServiceError(f"{step!r} is not a name or an ID: those are never empty, and have no slash.")
    return "/v1/" + "/".join(map(_escaped, steps))


def _escaped(step: str) -> str:
    """Dots are escaped too, or a name of two would climb the path."""
    return quote(step, safe="").replace(".", "%2E")


def _given(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _paths(files: Files) -> list[Path]:
    given = [Path(file) for file in ([files] if isinstance(files, str | Path) else files)]
    suffixes = {path.suffix for path in given}
    beside = [path.with_suffix(end) for path in given for end in COMPANIONS.get(path.suffix, ()) if end not in suffixes]
    return given + [path for path in beside if path.is_file()]
