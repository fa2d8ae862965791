"""A study, in the job's process."""

from app.core.training.spec import StudySpec
from app.core.training.study import run_study
from app.features.models.task import plan_of
from app.runtime.jobs.tasks import Output, Progress, Task


def run_study_task(task: Task, progress: Progress) -> Output:
    summary = run_study(*plan_of(task, StudySpec, progress))
    return Output(summary.model_dump(mode="json"))
