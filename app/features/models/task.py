"""Training, in the job's process."""

from typing import Any

from app.core.genotypes.sets import Genotypes
from app.core.phenotypes.table import Table
from app.core.population.pedigree import Pedigree
from app.core.training.plan import Plan, make_plan
from app.core.training.spec import ModelSpec, StudySpec
from app.core.training.train import train
from app.features.models.phasing import JobPhaser
from app.runtime.jobs.tasks import Output, Progress, Task
from app.runtime.store.states import map_state, read_state

IMPUTING = 0.5  # Of a job's progress, if it imputes.


def run_training(task: Task, progress: Progress) -> Output:
    trained = train(*plan_of(task, ModelSpec, progress))
    provenance = task.provenance | {"settings": _settings(task, ModelSpec)}
    return Output(trained.summary.model_dump(mode="json"), trained.state.to_plain() | {"provenance": provenance})


def plan_of(task: Task, spec: type[ModelSpec | StudySpec], progress: Progress) -> tuple[Plan, Progress]:
    """Return the plan, and what the rest of the job reports its own progress to."""
    sets = [Genotypes.from_state(map_state(file.path)) for file in task.inputs["genotypes"]]
    table = Table.from_state(read_state(task.inputs["phenotypes"][0].path))
    pedigrees = task.inputs["pedigrees"]
    pedigree = Pedigree.from_state(read_state(pedigrees[0].path)) if pedigrees else None
    used = 0.0

    def while_imputing(share: float, stage: str) -> None:
        nonlocal used
        used = max(used, IMPUTING * share)  # A second target may be tried, and progress must not fall.
        progress(used, stage)

    settings = spec.model_validate(_settings(task, spec))
    plan = make_plan(settings, sets, table, pedigree, phaser=JobPhaser(task), progress=while_imputing)
    return plan, lambda share, stage: progress(used + (1 - used) * share, stage)


def _settings(task: Task, spec: type[ModelSpec | StudySpec]) -> dict[str, Any]:
    return {name: value for name, value in task.request.items() if name in spec.model_fields}
