"""The queue, which is DBOS's. No other module knows that."""

import contextlib
import secrets
import sqlite3
from collections.abc import Callable, Iterator, Sequence

from dbos import DBOS, DBOSClient, DBOSPortableJSONSerializer, EnqueueOptions
from sqlalchemy import event, select, text
from sqlalchemy.orm import Session

from app.runtime.jobs.kinds import JobKind
from app.runtime.jobs.tables import UNFINISHED, Job
from app.runtime.store.store import Store
from app.runtime.store.tables import Process

APPLICATION = "herdcast"
QUEUE = "jobs"
WORKFLOW = "run_job"
# DBOS runs only workflows of its own version. Ours is one call with a job's ID, so the version need never change.
WORKFLOW_VERSION = "1"
POLL_SECONDS = 0.25  # For jobs that other processes submit. Our own wake the queue.
SUBSEC_SINCE = (3, 42)


class Queue:
    def __init__(self, store: Store, kinds: Sequence[JobKind]) -> None:
        self.store = store
        self.kinds = {kind.product.noun: kind for kind in kinds}
        self.n_ended = 0  # Jobs seen to end in this process. `Waits` watches it between looks at the database.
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
        if self.store.engine.dialect.name == "sqlite" and sqlite3.sqlite_version_info < SUBSEC_SINCE:
            with self.store.write() as db:
                _replace_subsec(db)
        DBOS.migrate(self.store.url_for_others())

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
                "system_database_url": self.store.url_for_others(),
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


def _replace_subsec(db: Session) -> None:
    """Under a newer SQLite, DBOS gives its columns a default that is null under an older one. Use its other default.

    These are the steps for changing a default in SQLite's manual, under ALTER TABLE.
    """
    defaults = {"new": "unixepoch('subsec')", "old": "strftime('%s','now')"}
    if not db.scalar(text("SELECT count(*) FROM sqlite_master WHERE instr(sql, :new)"), defaults):
        return
    version = db.scalar(text("PRAGMA schema_version"))
    db.execute(text("PRAGMA writable_schema = ON"))
    db.execute(text("UPDATE sqlite_master SET sql = replace(sql, :new, :old) WHERE instr(sql, :new)"), defaults)
    db.execute(text(f"PRAGMA schema_version = {version + 1}"))
    db.execute(text("PRAGMA writable_schema = RESET"))
