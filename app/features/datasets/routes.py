from typing import Annotated, Any

from fastapi import APIRouter, Body, Request, Response

from app.contracts.answers import Page
from app.contracts.datasets import GenotypeSetRead, PhenotypeSetRead
from app.core.feed.intake import Roles
from app.features.datasets import service
from app.features.datasets.quality import quality_response
from app.features.datasets.schemas import GenotypesForm, PhenotypesForm, Quality, Records
from app.features.datasets.tables import GenotypeSet, PhenotypeSet
from app.runtime.http.deps import RoleDep, StoreDep
from app.runtime.http.idempotency import IdempotencyDep
from app.runtime.http.lanes import IN_LARGE_LANE
from app.runtime.http.paging import PagerDep
from app.runtime.http.responses import ALSO_CSV, table_response
from app.runtime.http.uploads import FormDep, multipart_body

genotypes = APIRouter(prefix="/v1/genotypes", tags=["genotypes"])
phenotypes = APIRouter(prefix="/v1/phenotypes", tags=["phenotypes"])

GENOTYPES_BODY = {"requestBody": {"required": True, "content": multipart_body(GenotypesForm, several=True)}}
PHENOTYPES_BODY = {"requestBody": {"required": True, "content": multipart_body(PhenotypesForm, several=False)}}
ROLES_EXAMPLES: dict[str, Any] = {
    "named": {"summary": "Change each value to your own column", "value": {"intake": "intake", "ration": "ration"}},
}


@genotypes.post("", status_code=201, openapi_extra=GENOTYPES_BODY)
def upload_genotypes(store: StoreDep, idempotency: IdempotencyDep, form: FormDep, role: RoleDep) -> GenotypeSetRead:
    """Store the lab's file as it came, zipped or not. For PLINK, add each of .bed, .bim and .fam as a `file`."""
    return service.add_genotypes(store, form.files, form.checked(GenotypesForm), role=role, idempotency=idempotency)


@genotypes.get("")
def list_genotypes(pager: PagerDep) -> Page[GenotypeSetRead]:
    return pager.page(GenotypeSet, lambda row: row.as_answer(GenotypeSetRead))


@genotypes.get("/{id}")
def read_genotypes(id: str, store: StoreDep) -> GenotypeSetRead:
    return store.get(GenotypeSet, id).as_answer(GenotypeSetRead)


@genotypes.get("/{id}/quality", response_model=Quality, responses=ALSO_CSV)
async def read_quality(id: str, request: Request, store: StoreDep) -> Response:
    """Call rates, heterozygosity, duplicate samples and conflicts with recorded parents. CSV has the animals."""
    return await quality_response(request, store, id)


@genotypes.delete("/{id}", status_code=204)
def delete_genotypes(id: str, store: StoreDep) -> None:
    store.delete(GenotypeSet, id)


@phenotypes.post("", status_code=201, openapi_extra=PHENOTYPES_BODY)
def upload_phenotypes(store: StoreDep, idempotency: IdempotencyDep, form: FormDep) -> PhenotypeSetRead:
    """Store a table with a row for each record, as text or xlsx."""
    return service.add_phenotypes(store, form.files, form.checked(PhenotypesForm), idempotency=idempotency)


@phenotypes.get("")
def list_phenotypes(pager: PagerDep) -> Page[PhenotypeSetRead]:
    return pager.page(PhenotypeSet, lambda row: row.as_answer(PhenotypeSetRead))


@phenotypes.get("/{id}")
def read_phenotypes(id: str, store: StoreDep) -> PhenotypeSetRead:
    return store.get(PhenotypeSet, id).as_answer(PhenotypeSetRead)


@phenotypes.get("/{id}/records", response_model=Records, responses=ALSO_CSV, dependencies=[IN_LARGE_LANE])
def read_records(id: str, request: Request, store: StoreDep) -> Response:
    """The table as it was understood."""
    records = service.load_phenotypes(store, store.get(PhenotypeSet, id)).rows()
    return table_response(request, {"records": records}, records)


@phenotypes.post("/{id}/residual-feed-intake", status_code=201, dependencies=[IN_LARGE_LANE])
def derive_residual_feed_intake(
    id: str,
    store: StoreDep,
    idempotency: IdempotencyDep,
    roles: Annotated[Roles | None, Body(openapi_examples=ROLES_EXAMPLES)] = None,
) -> PhenotypeSetRead:
    """Turn weekly records into a new set with a row for each cow and the column `rfi`.

    The body maps roles to columns. A role that is left out means the column of that name.
    """
    return service.derive_feed_intake(store, id, roles or Roles(), idempotency=idempotency)


@phenotypes.delete("/{id}", status_code=204)
def delete_phenotypes(id: str, store: StoreDep) -> None:
    store.delete(PhenotypeSet, id)
