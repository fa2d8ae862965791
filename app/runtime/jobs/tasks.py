"""The work of a job: files in, a summary and perhaps a file out. It touches no database."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from app.core.genotypes.sets import Genotypes
from app.core.phenotypes.table import Table
from app.core.training.plan import make_plan
from app.core.training.spec import ModelSpec, StudySpec
from app.core.training.study import run_study
from app.core.training.train import train
from app.runtime.store.states import CheckedFile, Draft, map_state, read_state, unchanged, write_state

Progress = Callable[[float, str], None]

VERSIONS = {name: version(name) for name in ("herdcast", "numpy", "scipy", "scikit-learn", "numba")}


@dataclass(frozen=True)
class Task:
    """The input files have been checked against `hashes`, which is by the sets' IDs."""

    kind: str
    spec: dict[str, Any]
    genotypes: list[CheckedFile]
    phenotypes: CheckedFile
    hashes: dict[str, str | None]
    output: Path


@dataclass(frozen=True)
class Result:
    summary: dict[str, Any]
    provenance: dict[str, Any]
    draft: Draft | None = None


def perform(task: Task, progress: Progress) -> Result:
    with unchanged(*task.genotypes, task.phenotypes):
        return _perform(task, progress)


def _perform(task: Task, progress: Progress) -> Result:
    sets = [Genotypes.from_state(map_state(file.path)) for file in task.genotypes]
    table = Table.from_state(read_state(task.phenotypes.path))
    provenance = {"inputs": task.hashes, "versions": VERSIONS}
    if task.kind == "study":
        study = run_study(make_plan(StudySpec.model_validate(task.spec), sets, table), progress)
        return Result(study.model_dump(mode="json"), provenance)
    trained = train(make_plan(ModelSpec.model_validate(task.spec), sets, table), progress)
    state = trained.state.to_plain() | {"provenance": provenance | {"settings": task.spec}}
    return Result(trained.summary.model_dump(mode="json"), provenance, write_state(state, task.output))
