"""One attempt at a job, as the database sees it. An attempt that was cancelled or taken over can change nothing."""

import logging
import secrets
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from sqlalchemy.orm import Session

from app.runtime.jobs.child import Failure, Interruption
from app.runtime.jobs.schemas import JobInputs
from app.runtime.jobs.service import find_inputs, product_of, set_status
from app.runtime.jobs.tables import UNFINISHED, Job
from app.runtime.jobs.tasks import Result, Task
from app.runtime.store.database import OUTAGES
from app.runtime.store.store import Store
from app.runtime.store.tables import Filed, now

log = logging.getLogger(__name__)

MAX_INTERRUPTIONS = 3

Outcome = Result | Failure | Interruption | None  # None: stopped through no fault of the job.


@dataclass(frozen=True)
class Attempt:
    store: Store
    job_id: str
    token: str

    @classmethod
    def begin(cls, store: Store, job_id: str) -> Self | None:
        """Claim the job; None if it has ended."""
        with store.write() as db:
            job = db.get(Job, job_id)
            if job is not None and job.status == "running":
                _interrupt(db, job, "its worker died or lost the database")
            if job is None or job.status not in UNFINISHED:
                return None
            set_status(db, job, "running")
            job.attempt = token = secrets.token_hex(8)
            job.started_at = now()
        log.info("Job started", extra={"fields": {"job_id": job_id}})
        return cls(store, job_id, token)

    def task(self, scratch: Path) -> Task:
        files = self.store.files
        with self.store.read() as db:
            job = db.get_one(Job, self.job_id)
            request = product_of(db, job).request
            genotypes, phenotypes = find_inputs(db, JobInputs.model_validate(request))
        return Task(
            kind=job.kind,
            spec={name: value for name, value in request.items() if name not in JobInputs.model_fields},
            genotypes=[files.checked(row) for row in genotypes],
            phenotypes=files.checked(phenotypes),
            hashes={row.id: row.sha256 for row in (*genotypes, phenotypes)},
            output=scratch / "result",
        )

    def report(self, progress: float, stage: str) -> bool:
        """Record progress, and return whether the attempt should go on. It does through an outage of the database."""
        progress = min(max(0.0, progress), 1.0)
        try:
            with self.store.read() as db:
                job = self._own(db)
            if job and (job.progress, job.stage) != (progress, stage):
                with self.store.write() as db:
                    if job := self._own(db):
                        job.progress, job.stage = progress, stage
        except OUTAGES:
            return True
        return job is not None

    def end(self, outcome: Outcome) -> bool:
        """Record the outcome, and return whether the job is queued again."""
        with self.store.write() as db:
            job = self._own(db)
            if job is None:
                return False
            match outcome:
                case Result():
                    product = product_of(db, job)
                    product.summary, product.provenance = outcome.summary, outcome.provenance
                    if outcome.draft and isinstance(product, Filed):
                        self.store.files.publish(db, outcome.draft, product)
                    set_status(db, job, "succeeded")
                case Failure():
                    set_status(db, job, "failed", error=outcome.message)
                case Interruption():
                    _interrupt(db, job, outcome.reason)
                case None:
                    set_status(db, job, "queued")
        fields = {"job_id": job.id, "status": job.status, "exception": getattr(outcome, "trace", None)}
        log.log(logging.ERROR if job.status == "failed" else logging.INFO, "Attempt ended", extra={"fields": fields})
        return job.status == "queued"

    def _own(self, db: Session) -> Job | None:
        job = db.get(Job, self.job_id)
        return job if job is not None and job.attempt == self.token else None


def _interrupt(db: Session, job: Job, reason: str) -> None:
    job.interruptions += 1
    log.warning("Job interrupted", extra={"fields": {"job_id": job.id, "reason": reason}})
    if job.interruptions < MAX_INTERRUPTIONS:
        set_status(db, job, "queued")
    else:
        error = f"The job was interrupted {job.interruptions} times, the last time because {reason}. Submit it again"
        set_status(db, job, "failed", error=f"{error} once that is put right.")
