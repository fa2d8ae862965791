from functools import partial

import numpy as np
from fastapi import APIRouter, Response

from app.contracts.answers import Page, TablePage
from app.contracts.datasets import KnownAnimal, PedigreeFault, PedigreeRead
from app.features.datasets import pedigrees
from app.features.datasets.schemas import PedigreeForm
from app.features.datasets.tables import PedigreeSet
from app.runtime.http.deps import StoreDep
from app.runtime.http.idempotency import IdempotencyDep
from app.runtime.http.long_tables import LongTableDep
from app.runtime.http.paging import PagerDep
from app.runtime.http.responses import ALSO_CSV
from app.runtime.http.uploads import FormDep, multipart_body

router = APIRouter(prefix="/v1/pedigrees", tags=["pedigrees"])

BODY = {"requestBody": {"required": True, "content": multipart_body(PedigreeForm, several=False)}}


@router.post("", status_code=201, openapi_extra=BODY)
def upload_pedigree(store: StoreDep, idempotency: IdempotencyDep, form: FormDep) -> PedigreeRead:
    """Store a table of animal, sire and dam, and perhaps sex, birth, breed and herd, as text or xlsx.

    A few links that cannot be true are cut, and named in `warnings`. A pedigree with many is refused.
    """
    return pedigrees.add_pedigree(store, form.files, form.checked(PedigreeForm), idempotency=idempotency)


@router.get("")
def list_pedigrees(pager: PagerDep) -> Page[PedigreeRead]:
    return pager.page(PedigreeSet, lambda row: row.as_answer(PedigreeRead))


@router.get("/{id}")
def read_pedigree(id: str, store: StoreDep) -> PedigreeRead:
    return store.get(PedigreeSet, id).as_answer(PedigreeRead)


@router.get("/{id}/animals", response_model=TablePage[KnownAnimal], responses=ALSO_CSV)
def read_pedigree_animals(id: str, store: StoreDep, table: LongTableDep) -> Response:
    """The pedigree as it was understood, with inbreeding. Parents that had no row come last."""
    pedigree = pedigrees.load_pedigree(store, store.get(PedigreeSet, id))
    return table.response(np.arange(len(pedigree)), partial(pedigrees.animal_columns, pedigree))


@router.get("/{id}/faults", response_model=TablePage[PedigreeFault], responses=ALSO_CSV)
def read_pedigree_faults(id: str, store: StoreDep, table: LongTableDep) -> Response:
    """What cannot be true in the file, with animal and line. `warnings` has only the first 50 of each kind."""
    faults = pedigrees.load_faults(store, store.get(PedigreeSet, id))
    return table.response(np.arange(len(faults)), partial(pedigrees.fault_columns, faults))


@router.delete("/{id}", status_code=204)
def delete_pedigree(id: str, store: StoreDep) -> None:
    store.delete(PedigreeSet, id)
