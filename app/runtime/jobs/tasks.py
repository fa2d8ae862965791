"""A job's work, as its process sees it: files in, a summary and perhaps a file out. It touches no database."""

from collections.abc import Callable
from dataclasses import dataclass
from importlib.metadata import version
from itertools import chain
from pathlib import Path
from typing import Any

from app.runtime.store.derived import Derived
from app.runtime.store.states import CheckedFile, Draft, unchanged, write_state

Progress = Callable[[float, str], None]  # The share done, and the stage.

VERSIONS = {name: version(name) for name in ("herdcast", "numpy", "scipy", "scikit-learn", "numba")}


@dataclass(frozen=True)
class Task:
    """`inputs` are grouped as the job's kind grouped them, and have been checked against `hashes`, which is by ID."""

    request: dict[str, Any]
    inputs: dict[str, list[CheckedFile]]
    hashes: dict[str, str | None]
    output: Path
    derived: Derived

    @property
    def provenance(self) -> dict[str, Any]:
        return {"inputs": self.hashes, "versions": VERSIONS}


@dataclass(frozen=True)
class Output:
    """`summary` is ready for JSON. `state` is plain values and arrays, for a product that has a file."""

    summary: dict[str, Any]
    state: dict[str, Any] | None = None


@dataclass(frozen=True)
class Result:
    """An output whose state has been written, which is small enough to send to the worker."""

    summary: dict[str, Any]
    provenance: dict[str, Any]
    draft: Draft | None = None


Run = Callable[[Task, Progress], Output]
Work = Callable[[Progress], Result]


def perform(run: Run, task: Task, progress: Progress) -> Result:
    with unchanged(*chain.from_iterable(task.inputs.values())):
        output = run(task, progress)
        draft = None if output.state is None else write_state(output.state, task.output)
    return Result(output.summary, task.provenance, draft)
