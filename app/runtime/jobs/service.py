"""Submitting, reading and cancelling jobs."""

from itertools import chain

from pydantic import BaseModel
from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.contracts.errors import BusyError, ConflictError
from app.contracts.jobs import Accepted, JobRead, ProductRead, Status
from app.contracts.roles import Role
from app.runtime.jobs.kinds import JobKind
from app.runtime.jobs.queue import Queue
from app.runtime.jobs.tables import UNFINISHED, Job, Product
from app.runtime.store import rows
from app.runtime.store.replies import Idempotency, write_once
from app.runtime.store.store import Store
from app.runtime.store.tables import now

HIDDEN_ERROR = "The job failed. Its message may quote records, so it takes a train key to read."


def submit(
    queue: Queue, kind: JobKind, request: BaseModel, *, name: str | None, idempotency: Idempotency | None = None
) -> Accepted:
    """Queue a job, with the row of what it will make. The feature has checked the request."""
    stored = request.model_dump(mode="json")

    def add(db: Session) -> Accepted:
        limit = queue.store.settings.max_queued_jobs
        if db.scalars(select(func.count()).where(Job.status == "queued")).one() >= limit:
            raise BusyError(
                f"The limit of {limit} queued jobs (HERDCAST_MAX_QUEUED_JOBS) is reached. Wait, or cancel some."
            )
        inputs = chain.from_iterable(kind.find_inputs(db, stored).values())
        product = kind.product.new(name=name, status="queued", request=stored)
        job = Job.new(kind=product.noun, product_id=product.id, status="queued")
        product.job_id = job.id
        queue.enqueue(db, job)
        db.add_all([product, job])
        rows.set_dependencies(db, product, [row.id for row in inputs])
        rows.set_dependencies(db, job, [product.id])
        return {"id": product.id, "job_id": job.id}

    return write_once(queue.store, idempotency, request, add)


def cancel_job(queue: Queue, id: str) -> Job:
    """The worker sees the status, and stops the process."""
    with queue.store.write() as db:
        job = rows.get(db, Job, id)
        if job.status in UNFINISHED:
            set_status(queue, db, job, "cancelled")
    return job


def delete_job(store: Store, id: str) -> None:
    if (status := store.get(Job, id).status) in UNFINISHED:
        raise ConflictError(f"The job {id} is {status}. Cancel it first.")
    store.delete(Job, id)


def describe_job(job: Job, role: Role) -> JobRead:
    return job.as_answer(JobRead) | {"error": _error_for(role, job.error)}


def describe_product(product: Product, role: Role) -> ProductRead:
    return product.as_answer(ProductRead) | {"error": _error_for(role, product.error)}


def product_of(queue: Queue, db: Session, job: Job) -> Product:
    return rows.get(db, queue.kinds[job.kind].product, job.product_id)


def set_status(queue: Queue, db: Session, job: Job, status: Status, *, error: str | None = None) -> None:
    """Every change of status passes through here, and ends the attempt that was running."""
    product = product_of(queue, db, job)
    job.status = job.stage = product.status = status
    job.error = product.error = error and error.replace("\0", "")
    job.attempt = None
    if status in UNFINISHED:
        job.progress = 0.0
        return
    job.ended_at = now()
    rows.set_dependencies(db, job, [])
    if status == "succeeded":
        job.progress = 1.0
    else:
        rows.set_dependencies(db, product, [])


def _error_for(role: Role, error: str | None) -> str | None:
    return HIDDEN_ERROR if error and not role.includes(Role.TRAIN) else error
