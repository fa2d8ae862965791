"""Training, in the job's process."""

from dataclasses import replace
from typing import Any

from app.core.training.plan import Plan, make_plan
from app.core.training.spec import ModelSpec, StudySpec
from app.core.training.train import train
from app.features.models.inputs import read_inputs
from app.features.models.phasing import JobPhaser
from app.runtime.jobs.tasks import Output, Progress, Task
from app.runtime.store.states import CheckedFile, map_state, read_state

IMPUTING = 0.5  # Of a job's progress, if it imputes.


def run_training(task: Task, progress: Progress) -> Output:
    trained = train(*plan_of(task, ModelSpec, progress))
    provenance = task.provenance | {"settings": _settings(task, ModelSpec)}
    return Output(trained.summary.model_dump(mode="json"), trained.state.to_plain() | {"provenance": provenance})


def plan_of(task: Task, spec: type[ModelSpec | StudySpec], progress: Progress) -> tuple[Plan, Progress]:
    """Return the plan, and what the rest of the job reports its own progress to."""
    data = read_inputs(task.request, task.inputs, _read)
    used = 0.0

    def while_imputing(share: float, stage: str) -> None:
        nonlocal used
        used = max(used, IMPUTING * share)  # A second target may be tried, and progress must not fall.
        progress(used, stage)

    settings = spec.model_validate(_settings(task, spec))
    plan = make_plan(
        settings, data.genotypes, data.table, data.pedigree, phaser=JobPhaser(task), progress=while_imputing
    )
    plan = replace(plan, notices=data.notices + plan.notices)
    return plan, lambda share, stage: progress(used + (1 - used) * share, stage)


def _read(group: str, file: CheckedFile) -> dict[str, Any]:
    return map_state(file.path) if group == "genotypes" else read_state(file.path)


def _settings(task: Task, spec: type[ModelSpec | StudySpec]) -> dict[str, Any]:
    return {name: value for name, value in task.request.items() if name in spec.model_fields}
