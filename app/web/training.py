"""The form that trains a model on a herd book, offering the records' own columns."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from fastapi import APIRouter, Request, Response
from pydantic_core import from_json

from app.core.errors import InputError
from app.core.genotypes.filters import Thresholds
from app.core.methods.registry import METHODS
from app.core.phenotypes.table import Table, is_number
from app.features.herdbooks.service import read_herdbook, records_of
from app.features.models.schemas import ModelCreate
from app.features.models.service import train_model
from app.runtime.http.deps import StoreDep
from app.runtime.http.lanes import IN_LARGE_LANE
from app.runtime.http.uploads import validated
from app.runtime.jobs.routes import QueueDep
from app.web.pages import go_to, page
from app.web.typed import FieldsDep, prefixed, read_number
from app.web.wording import LABELS

router = APIRouter(prefix="/herdbooks", include_in_schema=False, dependencies=[IN_LARGE_LANE])

LISTS = ("fixed", "covariates", "random", "helper_traits")  # The roles that several columns may have.
N_EXAMPLES = 3


@dataclass(frozen=True)
class Column:
    name: str
    n_records: int
    n_values: int
    examples: list[str]
    numeric: bool  # Mostly: a stray word is for training to name, not a reason to hide the column.


@router.get("/{name}/train")
def show_training_form(name: str, request: Request, store: StoreDep) -> Response:
    book = read_herdbook(store, name)
    table = records_of(store, name) if book["records"] else None
    columns = [_describe(table, column) for column in table.columns] if table else []
    return page(request, "train.html", book=book, columns=columns, methods=list(METHODS), thresholds=Thresholds())


@router.post("/{name}/train")
def start_training(name: str, fields: FieldsDep, queue: QueueDep) -> Response:
    accepted = train_model(queue, validated(ModelCreate, read_request(fields) | {"herdbook": name}))
    return go_to("models", accepted["id"])


def read_request(fields: dict[str, str]) -> dict[str, Any]:
    """Return the form as the API's request. What was left blank is left out, and so gets the API's default."""
    request: dict[str, Any] = {name: fields[name] for name in ("trait", "better", "method", "name") if name in fields}
    for column, role in prefixed(fields, "role:").items():
        if role in LISTS:
            request.setdefault(role, []).append(column)
        elif "weight" in request:
            raise InputError(f"Only one column can be the `weight`: {request['weight']!r} or {column!r}.")
        else:
            request["weight"] = column
    if scheme := fields.get("scheme"):
        request["validation"] = {"scheme": scheme} | prefixed(fields, f"{scheme}.")
    if base := prefixed(fields, "base."):
        request["base"] = base
    if limits := prefixed(fields, "qc."):
        request["qc"] = {name: read_number(LABELS.get(f"qc.{name}", name), text) for name, text in limits.items()}
    return request | _further_settings(fields.get("further", "{}"))


def _further_settings(text: str) -> dict[str, Any]:
    try:
        settings = from_json(text, allow_inf_nan=False)
    except ValueError:
        settings = None
    if not isinstance(settings, dict):
        raise InputError('Write the further settings as JSON, such as {"seed": 1}.')
    return settings


def _describe(table: Table, column: str) -> Column:
    cells = table.labels(column)
    values, counts = np.unique(cells[cells != ""], return_counts=True)
    is_numeric = np.array([bool(is_number(value)) for value in values.tolist()], bool)
    numeric = 2 * counts[is_numeric].sum() > counts.sum() or table.is_yes_or_no(column)
    examples = list(dict.fromkeys(cells[cells != ""][:1000].tolist()))[:N_EXAMPLES]
    return Column(column, int(counts.sum()), len(values), examples, bool(numeric))
