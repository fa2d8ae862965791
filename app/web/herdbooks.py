"""Herd books: making one, dropping files on it, and looking up an animal."""

from typing import Any

import numpy as np
from fastapi import APIRouter, Request, Response

from app.contracts.digits import gebv_decimals
from app.contracts.herdbooks import BatchKind, BatchRead
from app.contracts.spreadsheets import as_rows
from app.core.errors import InputError
from app.core.phenotypes.batches import take_rows
from app.features.datasets.pedigrees import animal_columns, load_pedigree
from app.features.datasets.schemas import GenotypesForm, PedigreeForm, PhenotypesForm
from app.features.datasets.service import load_phenotypes
from app.features.datasets.tables import GenotypeSet, PedigreeSet, PhenotypeSet
from app.features.herdbooks import service
from app.features.herdbooks.schemas import HerdBookSet
from app.features.models.tables import ModelRow
from app.features.releases.retraining import retrain_all
from app.features.scoring.lookup import look_up
from app.runtime.http.deps import RoleDep, StoreDep
from app.runtime.http.lanes import IN_LARGE_LANE
from app.runtime.http.uploads import FormDep, validated
from app.runtime.jobs.routes import QueueDep
from app.runtime.store.store import Store
from app.web.listings import activity, releases_with_models
from app.web.pages import go_to, page
from app.web.typed import FieldsDep

router = APIRouter(prefix="/herdbooks", include_in_schema=False)

FORMS: dict[str, Any] = {"genotypes": GenotypesForm, "phenotypes": PhenotypesForm, "pedigrees": PedigreeForm}
N_PREVIEWED = 8
MAX_BATCHES = 20  # Unless all are asked for.


@router.get("")
def list_books(request: Request, store: StoreDep) -> Response:
    return page(request, "herdbooks.html", books=service.list_herdbooks(store))


@router.post("")
def make_book(fields: FieldsDep, store: StoreDep) -> Response:
    name = fields.get("name", "")
    if any(book["name"] == name for book in service.list_herdbooks(store)):
        raise InputError(f"There is a herd book named {name!r} already. Open it, or choose another name.")
    service.put_herdbook(store, name, _record_key(fields))
    return go_to("herdbooks", name)


@router.post("/{name}/record-key", dependencies=[IN_LARGE_LANE])
def change_record_key(name: str, fields: FieldsDep, store: StoreDep) -> Response:
    service.read_herdbook(store, name)  # Or a page left open would make a deleted one anew.
    service.put_herdbook(store, name, _record_key(fields))
    return go_to("herdbooks", name)


@router.get("/{name}")
def show_book(name: str, request: Request, queue: QueueDep, role: RoleDep, all_batches: bool = False) -> Response:
    book = service.read_herdbook(queue.store, name)
    batches = service.list_batches(queue.store, name)
    releases = releases_with_models(queue.store, role)
    return page(
        request,
        "herdbook.html",
        book=book,
        batches=batches if all_batches else batches[:MAX_BATCHES],
        n_batches=len(batches),
        releases=[(release, model) for release, model in releases if model["request"].get("herdbook") == name],
        **activity(queue, role, name),
    )


@router.post("/{name}/retrain")
def retrain_releases(name: str, queue: QueueDep) -> Response:
    outcomes = retrain_all(queue, name)
    refused = [f"{outcome['release']}: {outcome['error']}" for outcome in outcomes if outcome["error"]]
    if refused:
        raise InputError(f"{len(outcomes) - len(refused)} of {len(outcomes)} were started. {' '.join(refused)}")
    return go_to("herdbooks", name)


@router.post("/{name}/add/{kind}")
def add_batch(name: str, kind: BatchKind, form: FormDep, store: StoreDep) -> Response:
    batch = service.add_files(store, name, kind, form.files, form.checked(FORMS[kind]))
    return go_to("herdbooks", name, "batches", batch["id"], repeat=batch["repeat"])


@router.get("/{name}/batches/{id}", dependencies=[IN_LARGE_LANE])
def show_batch(name: str, id: str, request: Request, store: StoreDep, repeat: bool = False) -> Response:
    batch = service.read_batch(store, name, id)
    understood = {} if batch["withdrawn_at"] else _understood(store, batch)
    return page(request, "batch.html", batch=batch, repeat=repeat, **understood)


@router.post("/{name}/batches/{id}/withdraw", dependencies=[IN_LARGE_LANE])
def withdraw(name: str, id: str, store: StoreDep) -> Response:
    service.withdraw_batch(store, name, id)
    return go_to("herdbooks", name, "batches", id)


@router.get("/{name}/animal")
def show_animal(name: str, request: Request, store: StoreDep, id: str = "") -> Response:
    """The ID is in the query, since a browser would take one such as `..` for a step of the path."""
    animal = look_up(store, name, id.strip())
    summaries = {
        release: store.get(ModelRow, gebv["model"]).read_summary() for release, gebv in animal["gebvs"].items()
    }
    decimals = {release: gebv_decimals(summary.genetic_sd) for release, summary in summaries.items()}
    return page(request, "animal.html", animal=animal, decimals=decimals)


def _record_key(fields: dict[str, str]) -> list[str] | None:
    if "records" not in fields:
        return None
    if fields["records"] == "one":
        return []
    columns = [column.strip() for column in fields.get("record_key", "").split(",") if column.strip()]
    if not columns:
        raise InputError("Name the columns of the `record_key`, such as date.")
    return validated(HerdBookSet, {"record_key": columns}).record_key


def _understood(store: Store, batch: BatchRead) -> dict[str, Any]:
    """The batch's data set, and the first rows of a table."""
    if batch["kind"] == "genotypes":
        return {"stored": store.get(GenotypeSet, batch["set_id"])}
    if batch["kind"] == "phenotypes":
        records = store.get(PhenotypeSet, batch["set_id"])
        table = load_phenotypes(store, records)
        first = take_rows(table, np.arange(len(table.animals))[:N_PREVIEWED])
        return {"stored": records, "rows": first.rows()}
    stored = store.get(PedigreeSet, batch["set_id"])
    pedigree = load_pedigree(store, stored)
    youngest = np.arange(len(pedigree))[-N_PREVIEWED:]  # The first are founders, which show no parents.
    columns = animal_columns(pedigree, youngest)
    del columns["inbreeding"]  # Within one batch it means little.
    return {"stored": stored, "rows": as_rows(columns)}
