"""The queue runs any kind of job that it is given, here one that has nothing to do with training."""

import threading

from pydantic import BaseModel

from app.features.all_tables import TABLES
from app.features.datasets.tables import GenotypeSet
from app.features.studies.tables import Study
from app.runtime.jobs.background import running
from app.runtime.jobs.kinds import JobKind
from app.runtime.jobs.queue import Queue
from app.runtime.jobs.service import submit
from app.runtime.jobs.tasks import Output
from app.runtime.store.store import Store
from tests.harness import genotypes_csv, refusal, upload, wait_until


class Weighing(BaseModel):
    calls: str


def find_calls(db, request):
    return {"calls": [db.get(GenotypeSet, request["calls"])]}


def weigh(task, progress):
    return Output({"bytes": task.inputs["calls"][0].path.stat().st_size})


def test_a_new_kind_of_job_gets_its_inputs_and_keeps_them(client, herd):
    calls = upload(client, "genotypes", genotypes_csv(herd.genotypes))
    kind = JobKind(Study, find_calls, weigh)  # It borrows a table, which saves a migration.
    store = Store(client.app.state.store.settings.model_copy(update={"worker": True}), TABLES)
    queue = Queue(store, [kind])
    with running(queue, threading.Event()):
        id = submit(queue, kind, Weighing(calls=calls), name=None)["id"]
        wait_until(lambda: store.get(Study, id).status not in ("queued", "running"))
        made = store.get(Study, id)
        stored = store.get(GenotypeSet, calls)
    assert made.summary == {"bytes": store.files.path(stored).stat().st_size}, made.error
    assert made.provenance["inputs"] == {calls: stored.sha256}
    assert id in refusal(client.delete(f"/v1/genotypes/{calls}"), 409)
