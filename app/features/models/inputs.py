"""The data sets that a model or a study is made from."""

from typing import Any

from sqlalchemy.orm import Session

from app.core.errors import InputError
from app.core.genotypes.sets import Genotypes
from app.core.phenotypes.table import Table
from app.core.population.pedigree import Pedigree
from app.core.training.plan import make_plan
from app.core.training.spec import DataSpec, ModelSpec, StudySpec
from app.features.datasets.tables import GenotypeSet, PedigreeSet, PhenotypeSet
from app.runtime.jobs.kinds import Inputs
from app.runtime.store.rows import named_in_request
from app.runtime.store.store import Store


def find_inputs(db: Session, request: dict[str, Any]) -> Inputs:
    pedigree = request.get("pedigree")  # A job that 0.1.0 queued has no such field.
    return {
        "genotypes": [named_in_request(db, GenotypeSet, id) for id in dict.fromkeys(request["genotypes"])],
        "phenotypes": [named_in_request(db, PhenotypeSet, request["phenotypes"])],
        "pedigrees": [] if pedigree is None else [named_in_request(db, PedigreeSet, pedigree)],
    }


def check_request(store: Store, request: ModelSpec | StudySpec) -> DataSpec:
    """Refuse now whatever the job would refuse later. `request` has the fields of `TrainingData` too.

    Return it with the defaults that depend on the data filled in, as it is to be stored.
    """
    with store.read() as db:
        inputs = find_inputs(db, request.model_dump())
    sets = [store.load(row, Genotypes.from_state) for row in inputs["genotypes"]]
    table = store.load(inputs["phenotypes"][0], Table.from_state)
    pedigree = store.load(inputs["pedigrees"][0], Pedigree.from_state) if inputs["pedigrees"] else None
    plan = make_plan(request, sets, table, pedigree, check_only=True)
    for row in inputs["genotypes"]:
        store.files.unload(store.files.path(row))  # The job maps the file, and may need the memory that our copy takes.
    if plan.memory_bytes > (limit := store.settings.max_job_memory_bytes):
        raise InputError(
            f"This job would need about {plan.memory_bytes / 1e6:,.0f} MB of memory, and the limit is "
            f"{limit / 1e6:,.0f} MB (HERDCAST_MAX_JOB_MEMORY_BYTES). Use fewer animals or a lighter method such as "
            "gblup, or raise the limit if the worker has the memory."
        )
    return plan.spec
