"""Submitting and cancelling jobs."""

import contextlib
from collections.abc import Callable

from sqlalchemy import func, select
from sqlalchemy.orm import Session

from app.contracts.errors import BusyError, ConflictError
from app.core.errors import InputError
from app.core.training.plan import make_plan
from app.core.training.spec import ModelSpec, StudySpec
from app.features.datasets.service import calls_bytes, load_genotypes, load_phenotypes, named_in_request
from app.features.datasets.tables import GenotypeSet, PhenotypeSet
from app.features.models.tables import ModelRow
from app.features.studies.tables import Study
from app.runtime.jobs.queue import Queue
from app.runtime.jobs.schemas import JobInputs
from app.runtime.jobs.tables import UNFINISHED, Job, Product, Status
from app.runtime.store import rows
from app.runtime.store.store import Store
from app.runtime.store.tables import now

MAX_QUICK_CHECK_BYTES = 64 * 2**20
PRODUCTS: dict[str, type[Product]] = {table.noun: table for table in (ModelRow, Study)}


def prepare(queue: Queue, table: type[Product], request: JobInputs) -> Callable[[Session], Product]:
    """Refuse what cannot be done, which takes a moment, and return the short step that queues the job."""
    store = queue.store
    _check_plan(store, request)

    def submit(db: Session) -> Product:
        limit = store.settings.max_queued_jobs
        if db.scalars(select(func.count()).where(Job.status == "queued")).one() >= limit:
            raise BusyError(
                f"The limit of {limit} queued jobs (HERDCAST_MAX_QUEUED_JOBS) is reached. Wait, or cancel some."
            )
        genotypes, phenotypes = find_inputs(db, request)
        product = table.new(name=request.name, status="queued", request=request.model_dump(mode="json"))
        job = Job.new(kind=table.noun, product_id=product.id, status="queued")
        product.job_id = job.id
        queue.enqueue(db, job)
        db.add_all([product, job])
        rows.need(db, product, [row.id for row in (*genotypes, phenotypes)])
        rows.need(db, job, [product.id])
        return product

    return submit


def find_inputs(db: Session, request: JobInputs) -> tuple[list[GenotypeSet], PhenotypeSet]:
    genotypes = [named_in_request(db, GenotypeSet, id) for id in dict.fromkeys(request.genotypes)]
    return genotypes, named_in_request(db, PhenotypeSet, request.phenotypes)


def cancel_job(db: Session, id: str) -> Job:
    """The worker sees the status, and stops the process."""
    job = rows.get(db, Job, id)
    if job.status in UNFINISHED:
        set_status(db, job, "cancelled")
    return job


def delete_job(store: Store, id: str) -> None:
    if (status := store.get(Job, id).status) in UNFINISHED:
        raise ConflictError(f"The job {id} is {status}. Cancel it first.")
    store.delete(Job, id)


def product_of(db: Session, job: Job) -> Product:
    return rows.get(db, PRODUCTS[job.kind], job.product_id)


def set_status(db: Session, job: Job, status: Status, *, error: str | None = None) -> None:
    """Every change of status passes through here, and ends the attempt that was running."""
    product = product_of(db, job)
    job.status = job.stage = product.status = status
    job.error = product.error = error and error.replace("\0", "")
    job.attempt = None
    if status in UNFINISHED:
        job.progress = 0.0
        return
    job.ended_at = now()
    rows.need(db, job, [])
    if status == "succeeded":
        job.progress = 1.0
    else:
        rows.need(db, product, [])


def _check_plan(store: Store, request: JobInputs) -> None:
    assert isinstance(request, ModelSpec | StudySpec)
    with store.read() as db:
        genotypes, phenotypes = find_inputs(db, request)
    is_large = sum(calls_bytes(row) for row in genotypes) > MAX_QUICK_CHECK_BYTES
    with store.large_read if is_large else contextlib.nullcontext():
        memory_bytes = _plan_memory(store, request, genotypes, phenotypes)
    if memory_bytes > (limit := store.settings.max_job_memory_bytes):
        raise InputError(
            f"This job would need about {memory_bytes / 1e6:,.0f} MB of memory, and the limit is "
            f"{limit / 1e6:,.0f} MB (HERDCAST_MAX_JOB_MEMORY_BYTES). Use fewer animals or a lighter method such as "
            "gblup, or raise the limit if the worker has the memory."
        )


def _plan_memory(
    store: Store, spec: ModelSpec | StudySpec, genotypes: list[GenotypeSet], phenotypes: PhenotypeSet
) -> int:
    sets = [load_genotypes(store, row) for row in genotypes]
    for row in genotypes:
        store.files.unload(store.files.path(row))  # The job maps the file, and may need the memory that our copy takes.
    return make_plan(spec, sets, load_phenotypes(store, phenotypes), check_only=True).memory_bytes
