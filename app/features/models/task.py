"""Training, in the job's process."""

from typing import Any

from app.core.genotypes.sets import Genotypes
from app.core.phenotypes.table import Table
from app.core.population.pedigree import Pedigree
from app.core.training.plan import Plan, make_plan
from app.core.training.spec import ModelSpec, StudySpec
from app.core.training.train import train
from app.runtime.jobs.tasks import Output, Progress, Task
from app.runtime.store.states import map_state, read_state


def run_training(task: Task, progress: Progress) -> Output:
    trained = train(plan_of(task, ModelSpec), progress)
    provenance = task.provenance | {"settings": _settings(task, ModelSpec)}
    return Output(trained.summary.model_dump(mode="json"), trained.state.to_plain() | {"provenance": provenance})


def plan_of(task: Task, spec: type[ModelSpec | StudySpec]) -> Plan:
    sets = [Genotypes.from_state(map_state(file.path)) for file in task.inputs["genotypes"]]
    table = Table.from_state(read_state(task.inputs["phenotypes"][0].path))
    pedigrees = task.inputs["pedigrees"]
    pedigree = Pedigree.from_state(read_state(pedigrees[0].path)) if pedigrees else None
    return make_plan(spec.model_validate(_settings(task, spec)), sets, table, pedigree)


def _settings(task: Task, spec: type[ModelSpec | StudySpec]) -> dict[str, Any]:
    return {name: value for name, value in task.request.items() if name in spec.model_fields}
