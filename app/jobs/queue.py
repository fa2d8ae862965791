"""The queue, which is DBOS's. No other module knows that."""

import contextlib
import secrets
from collections.abc import Callable, Iterator

from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions
from sqlalchemy import event, select
from sqlalchemy.orm import Session

from app.jobs.tables import UNFINISHED, Job
from app.store.store import Store
from app.store.tables import Process

APPLICATION = "herdcast"
QUEUE = "jobs"
WORKFLOW = "run_job"
# DBOS runs only workflows of its own version. Ours is one call with a job's ID, so the version need never change.
WORKFLOW_VERSION = "1"
POLL_SECONDS = 0.25  # For jobs that other processes submit. Our own wake the queue.


class Queue:
    def __init__(self, store: Store) -> None:
        self.store = store
        self.n_ended = 0  # Jobs seen to end in this process. Waiting requests watch it between looks at the database.
        self._url = store.engine.url.render_as_string(hide_password=False)
        self._consuming = False
        self._client = DBOSClient(
            system_database_engine=store.engine,
            serializer=DBOSPortableJSONSerializer(),
            application_name=APPLICATION,
            retry_connection_errors=False,
            lazy=True,
        )

    def migrate(self) -> None:
        """DBOS keeps its tables in our database, outside Alembic."""
        DBOS.migrate(self._url)

    def enqueue(self, db: Session, job: Job) -> None:
        """The job is queued if, and only if, the caller's transaction commits."""
        job.workflow_id = f"{job.id}-{secrets.token_hex(4)}"
        options = EnqueueOptions(
            workflow_name=WORKFLOW, queue_name=QUEUE, workflow_id=job.workflow_id, app_version=WORKFLOW_VERSION
        )
        self._client.enqueue_in_transaction(db, options, job.id)
        event.listen(db, "after_commit", lambda _: self._wake())

    @contextlib.contextmanager
    def consuming(self, run: Callable[[str], None]) -> Iterator[None]:
        """Call `run(job_id)` for one job after another. DBOS allows one consumer in a process."""

        # Jobs count their own interruptions before they start work. DBOS's count would include orderly restarts.
        @DBOS.workflow(name=WORKFLOW, max_recovery_attempts=None)
        def run_job(job_id: str) -> None:
            run(job_id)

        DBOS(
            config={
                "name": APPLICATION,
                "system_database_url": self._url,
                "executor_id": self.store.process_id,
                "application_version": WORKFLOW_VERSION,
                "serializer": DBOSPortableJSONSerializer(),
                "sys_db_pool_size": 5,
                "log_level": "WARNING",
            }
        )
        try:
            self._client.register_queue(QUEUE, worker_concurrency=1, polling_interval_sec=POLL_SECONDS)
            DBOS.launch()
            self._consuming = True
            yield
        finally:
            self._consuming = False
            DBOS.destroy(destroy_registry=True)

    def recover(self) -> None:
        """Take back the workflows of dead workers, and queue again any unfinished job that has no workflow left.

        That happens after an orderly stop, a restore, or an outage of the database. The order of the reads matters:
        a worker registers before it takes a workflow, and a job ends before its workflow does.
        """
        unfinished = select(Job).where(Job.status.in_(UNFINISHED)).order_by(Job.id)
        with self.store.read() as db:
            expected = {job.workflow_id for job in db.scalars(unfinished)}
        active = DBOS.list_workflows(status=["ENQUEUED", "PENDING"], load_input=False, load_output=False)
        with self.store.read() as db:
            alive = set(db.scalars(select(Process.id)))
        if dead := {flow.executor_id for flow in active if flow.status == "PENDING" and flow.executor_id} - alive:
            DBOS.recover_workflows(sorted(dead))
        if lost := expected - {flow.workflow_id for flow in active}:
            with self.store.write() as db:
                for job in db.scalars(unfinished.where(Job.workflow_id.in_(lost))).all():
                    self.enqueue(db, job)

    def prune(self) -> None:
        """Our own table is the record of jobs, so DBOS need not keep the finished ones."""
        ended = DBOS.list_workflows(status=["SUCCESS", "ERROR"], limit=500, load_input=False, load_output=False)
        if ended:
            DBOS.delete_workflows([flow.workflow_id for flow in ended])

    def _wake(self) -> None:
        if self._consuming:
            DBOS.wake_queue(QUEUE)
