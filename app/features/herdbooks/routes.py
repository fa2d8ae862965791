from collections.abc import AsyncIterator
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Depends, Request, Response
from pydantic import BaseModel

from app.contracts.answers import Page, TablePage
from app.contracts.herdbooks import BatchKind, BatchRead, BatchSummary, HerdBookRead
from app.contracts.samples import Finding
from app.features.datasets.schemas import GenotypesForm, PedigreeForm, PhenotypesForm
from app.features.herdbooks import animals, service
from app.features.herdbooks.schemas import HerdBookSet, StoredSet
from app.features.herdbooks.tables import Batch, HerdBook
from app.runtime.http.bodies import media_type, parse_json
from app.runtime.http.deps import StoreDep
from app.runtime.http.idempotency import IdempotencyDep
from app.runtime.http.lanes import IN_LARGE_LANE, in_lane
from app.runtime.http.long_tables import LongTableDep
from app.runtime.http.paging import PagerDep
from app.runtime.http.responses import ALSO_CSV
from app.runtime.http.uploads import ReceivedForm, multipart_body, receive_form, validated
from app.runtime.store.replies import Idempotency
from app.runtime.store.store import Store

router = APIRouter(prefix="/v1/herdbooks", tags=["herd books"])


async def _sent(request: Request) -> AsyncIterator[ReceivedForm | StoredSet]:
    if not media_type(request).endswith("json"):
        async with receive_form(request) as form:
            yield form
        return
    stored = validated(StoredSet, parse_json(await request.body()))
    async with in_lane(request, request.app.state.lanes.large):
        yield stored


SentDep = Annotated[ReceivedForm | StoredSet, Depends(_sent, scope="function")]


def _body(form: type[BaseModel], *, several: bool) -> dict[str, Any]:
    as_json = {"application/json": {"schema": StoredSet.model_json_schema()}}
    return {"requestBody": {"required": True, "content": multipart_body(form, several=several) | as_json}}


def _add(
    store: Store,
    name: str,
    kind: BatchKind,
    sent: ReceivedForm | StoredSet,
    form: type[BaseModel],
    idempotency: Idempotency | None,
) -> BatchRead:
    if isinstance(sent, StoredSet):
        return service.add_stored(store, name, kind, sent.id, idempotency=idempotency)
    return service.add_files(store, name, kind, sent.files, sent.checked(form), idempotency=idempotency)


@router.put("/{name}")
def put_herdbook(name: str, store: StoreDep, body: HerdBookSet | None = None) -> HerdBookRead:
    """Make a herd book. For one that exists, this changes at most its `record_key`."""
    return service.put_herdbook(store, name, body.record_key if body else None)


@router.get("")
def list_herdbooks(pager: PagerDep) -> Page[HerdBookRead]:
    """The herd books, in reverse order of their names."""
    return pager.page(HerdBook, service.describe_herdbook)


@router.get("/{name}")
def read_herdbook(name: str, store: StoreDep) -> HerdBookRead:
    return service.read_herdbook(store, name)


@router.post("/{name}/genotypes", status_code=201, openapi_extra=_body(GenotypesForm, several=True))
def append_genotypes(name: str, store: StoreDep, idempotency: IdempotencyDep, sent: SentDep) -> BatchRead:
    """Add the lab's file, or a stored set. Each sample is checked against all that the herd book knows."""
    return _add(store, name, "genotypes", sent, GenotypesForm, idempotency)


@router.post("/{name}/phenotypes", status_code=201, openapi_extra=_body(PhenotypesForm, several=False))
def append_phenotypes(name: str, store: StoreDep, idempotency: IdempotencyDep, sent: SentDep) -> BatchRead:
    """Add records. One with the animal and `record_key` of an earlier one corrects it."""
    return _add(store, name, "phenotypes", sent, PhenotypesForm, idempotency)


@router.post("/{name}/pedigrees", status_code=201, openapi_extra=_body(PedigreeForm, several=False))
def append_pedigree(name: str, store: StoreDep, idempotency: IdempotencyDep, sent: SentDep) -> BatchRead:
    """Add pedigree rows. An animal's later row corrects its earlier one."""
    return _add(store, name, "pedigrees", sent, PedigreeForm, idempotency)


@router.get("/{name}/batches")
def list_batches(name: str, store: StoreDep, pager: PagerDep) -> Page[BatchSummary]:
    """Withdrawn batches are listed too."""
    service.read_herdbook(store, name)
    return pager.page(Batch, service.summarise_batch, where=Batch.herdbook == name)


@router.get("/{name}/batches/{id}")
def read_batch(name: str, id: str, store: StoreDep) -> BatchRead:
    """What was new, changed and doubtful when it came."""
    return service.read_batch(store, name, id)


@router.post("/{name}/batches/{id}/withdraw", dependencies=[IN_LARGE_LANE])
def withdraw_batch(name: str, id: str, store: StoreDep) -> BatchRead:
    """Take a batch out, as if it had never come. Its data set stays, and so do the models that saw it."""
    return service.withdraw_batch(store, name, id)


@router.get("/{name}/doubts", response_model=TablePage[Finding], responses=ALSO_CSV, dependencies=[IN_LARGE_LANE])
def list_doubts(name: str, store: StoreDep, table: LongTableDep) -> Response:
    """The swaps, conflicts with parents and sex, and animals set aside, in the herd book as it is now."""
    doubts = animals.all_doubts(store, name)

    def columns(rows: np.ndarray) -> dict[str, list[Any]]:
        shown: list[Any] = [doubts[row] for row in rows]
        return {field: [item[field] for item in shown] for field in Finding.__annotations__}

    return table.response(np.arange(len(doubts)), columns)


@router.delete("/{name}", status_code=204)
def delete_herdbook(name: str, store: StoreDep) -> None:
    """Forget the herd book and its batches. Their data sets stay. It is a 409 while a model needs one of them."""
    service.delete_herdbook(store, name)
