"""The data sets that a model or a study is made from."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from sqlalchemy.orm import Session

from app.contracts.notices import Notice
from app.core.errors import InputError
from app.core.genotypes.sets import Genotypes
from app.core.phenotypes.batches import merge_records
from app.core.phenotypes.table import Table
from app.core.population.pedigree import Pedigree
from app.core.training.plan import make_plan
from app.core.training.spec import DataSpec, ModelSpec, StudySpec
from app.features.datasets.tables import GenotypeSet, PedigreeSet, PhenotypeSet
from app.features.herdbooks.training import batch_inputs, merged_pedigree, sharing_markers, snapshot
from app.runtime.jobs.kinds import Inputs
from app.runtime.store.rows import named_in_request
from app.runtime.store.store import Store


@dataclass(frozen=True, eq=False)
class TrainingSets:
    genotypes: list[Genotypes]
    table: Table
    pedigree: Pedigree | None
    notices: list[Notice]  # From putting a herd book's pedigree together.


def find_inputs(db: Session, request: dict[str, Any]) -> Inputs:
    if request.get("herdbook"):  # A job that 0.1.0 queued has no such field, and no pedigree.
        return batch_inputs(db, request["batches"])
    pedigree = request.get("pedigree")
    return {
        "genotypes": [named_in_request(db, GenotypeSet, id) for id in dict.fromkeys(request["genotypes"])],
        "phenotypes": [named_in_request(db, PhenotypeSet, request["phenotypes"])],
        "pedigrees": [] if pedigree is None else [named_in_request(db, PedigreeSet, pedigree)],
    }


def read_inputs(
    request: dict[str, Any], inputs: Mapping[str, Sequence[Any]], read: Callable[[str, Any], dict[str, Any]]
) -> TrainingSets:
    """`read(group, item)` gives the state of one of the `inputs`, which are rows in a request and files in a job."""
    sets = sharing_markers(Genotypes.from_state(read("genotypes", item)) for item in inputs["genotypes"])
    tables = [Table.from_state(read("phenotypes", item)) for item in inputs["phenotypes"]]
    pedigrees = [read("pedigrees", item) for item in inputs["pedigrees"]]
    if not request.get("herdbook"):
        return TrainingSets(sets, tables[0], Pedigree.from_state(pedigrees[0]) if pedigrees else None, [])
    table = merge_records(tables, request["record_key"]).table
    if not pedigrees:
        return TrainingSets(sets, table, None, [])
    checked = merged_pedigree(pedigrees)
    return TrainingSets(sets, table, checked.pedigree, checked.notices)


def check_request(store: Store, request: ModelSpec | StudySpec) -> DataSpec:
    """Refuse now whatever the job would refuse later. `request` has the fields of `TrainingData` too.

    Return it as it is to be stored: with a herd book's batches, and the defaults that depend on the data.
    """
    fields = request.model_dump()
    with store.read() as db:
        if fields["herdbook"] is not None:
            request = request.model_copy(update=snapshot(db, fields["herdbook"], fields["batches"]))
            fields = request.model_dump()
        inputs = find_inputs(db, fields)
    # Not through the store's cache: the job maps the files, and may need the memory that our copies take.
    data = read_inputs(fields, inputs, lambda _, row: store.read_file(row))
    plan = make_plan(request, data.genotypes, data.table, data.pedigree, check_only=True)
    if plan.memory_bytes > (limit := store.settings.max_job_memory_bytes):
        raise InputError(
            f"This job would need about {plan.memory_bytes / 1e6:,.0f} MB of memory, and the limit is "
            f"{limit / 1e6:,.0f} MB (HERDCAST_MAX_JOB_MEMORY_BYTES). Use fewer animals or a lighter method such as "
            "gblup, or raise the limit if the worker has the memory."
        )
    return plan.spec
