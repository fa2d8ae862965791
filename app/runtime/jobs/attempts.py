"""One attempt at a job, as the database sees it. An attempt that was cancelled or taken over can change nothing."""

import logging
import secrets
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Self

from sqlalchemy.orm import Session

from app.runtime.jobs.child import Failure, Interruption
from app.runtime.jobs.queue import Queue
from app.runtime.jobs.service import product_of, set_status
from app.runtime.jobs.tables import UNFINISHED, Job
from app.runtime.jobs.tasks import Result, Task, Work, perform
from app.runtime.store.database import OUTAGES
from app.runtime.store.tables import FileResource, now

log = logging.getLogger(__name__)

MAX_INTERRUPTIONS = 3

Outcome = Result | Failure | Interruption | None  # None: stopped through no fault of the job.


@dataclass(frozen=True)
class Attempt:
    queue: Queue
    job_id: str
    token: str

    @classmethod
    def begin(cls, queue: Queue, job_id: str) -> Self | None:
        """Claim the job; None if it has ended."""
        with queue.store.write() as db:
            job = db.get(Job, job_id)
            if job is not None and job.status == "running":
                _interrupt(queue, db, job, "its worker died or lost the database")
            if job is None or job.status not in UNFINISHED:
                return None
            set_status(queue, db, job, "running")
            job.attempt = token = secrets.token_hex(8)
            job.started_at = now()
        log.info("Job started", extra={"fields": {"job_id": job_id}})
        return cls(queue, job_id, token)

    def work(self, scratch: Path) -> Work:
        """What the job's process is to call."""
        store = self.queue.store
        with store.read() as db:
            job = db.get_one(Job, self.job_id)
            kind = self.queue.kinds[job.kind]
            request = product_of(self.queue, db, job).request
            inputs = kind.find_inputs(db, request)
        task = Task(
            request=request,
            inputs={group: [store.files.checked(row) for row in rows] for group, rows in inputs.items()},
            hashes={row.id: row.sha256 for rows in inputs.values() for row in rows},
            output=scratch / "result",
            derived=store.derived,
        )
        return partial(perform, kind.run, task)

    def report(self, progress: float, stage: str) -> bool:
        """Record progress, and return whether the attempt should go on. It does through an outage of the database."""
        progress = min(max(0.0, progress), 1.0)
        try:
            with self.queue.store.read() as db:
                job = self._own(db)
            if job and (job.progress, job.stage) != (progress, stage):
                with self.queue.store.write() as db:
                    if job := self._own(db):
                        job.progress = progress
                        job.stage = stage
        except OUTAGES:
            return True
        return job is not None

    def end(self, outcome: Outcome) -> bool:
        """Record the outcome, and return whether the job is queued again."""
        with self.queue.store.write() as db:
            job = self._own(db)
            if job is None:
                return False
            match outcome:
                case Result():
                    product = product_of(self.queue, db, job)
                    product.summary = outcome.summary
                    product.provenance = outcome.provenance
                    if outcome.draft and isinstance(product, FileResource):
                        self.queue.store.files.publish(db, outcome.draft, product)
                    set_status(self.queue, db, job, "succeeded")
                case Failure():
                    set_status(self.queue, db, job, "failed", error=outcome.message)
                case Interruption():
                    _interrupt(self.queue, db, job, outcome.reason)
                case None:
                    set_status(self.queue, db, job, "queued")
        fields = {"job_id": job.id, "status": job.status, "exception": getattr(outcome, "trace", None)}
        log.log(logging.ERROR if job.status == "failed" else logging.INFO, "Attempt ended", extra={"fields": fields})
        return job.status == "queued"

    def _own(self, db: Session) -> Job | None:
        job = db.get(Job, self.job_id)
        return job if job is not None and job.attempt == self.token else None


def _interrupt(queue: Queue, db: Session, job: Job, reason: str) -> None:
    job.interruptions += 1
    log.warning("Job interrupted", extra={"fields": {"job_id": job.id, "reason": reason}})
    if job.interruptions < MAX_INTERRUPTIONS:
        set_status(queue, db, job, "queued")
    else:
        error = f"The job was interrupted {job.interruptions} times, the last time because {reason}. Submit it again"
        set_status(queue, db, job, "failed", error=f"{error} once that is put right.")
