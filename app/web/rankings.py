"""Rankings of a dropped file or of a herd book, and the animals of one model's evaluation."""

import base64
from datetime import date
from functools import partial
from typing import Any

from fastapi import APIRouter, Request, Response
from fastapi.exceptions import RequestValidationError

from app.contracts.answers import Rejection, by_reason
from app.contracts.digits import evaluation_decimals
from app.contracts.flags import flag_notes
from app.contracts.rankings import PARTICULARS, Ranking, ranking_csv, ranking_decimals, ranking_xlsx
from app.contracts.spreadsheets import as_rows
from app.core.errors import InputError
from app.features.herdbooks.service import read_herdbook
from app.features.models import evaluation
from app.features.models.notices import gebv_warnings
from app.features.models.routes import ModelDep
from app.features.models.schemas import AnimalQuery
from app.features.scoring.ranking_routes import WRITERS, ranking_file
from app.features.scoring.ranking_schemas import RankingCreate, RankingForm
from app.features.scoring.rankings import rank_files, rank_stored
from app.runtime.http.deps import RoleDep, StoreDep
from app.runtime.http.lanes import IN_LARGE_LANE
from app.runtime.http.long_tables import long_csv
from app.runtime.http.problems import explain
from app.runtime.http.uploads import FormDep, validated
from app.web.listings import releases_with_models
from app.web.pages import page
from app.web.typed import FieldsDep, read_goal

of_files = APIRouter(include_in_schema=False)
of_herds = APIRouter(include_in_schema=False, dependencies=[IN_LARGE_LANE])

MAX_SHOWN = 500  # Rows on a page; the downloads have them all.
MAX_PRINTED = 5000
REFUSALS = (InputError, RequestValidationError)
FILE_TYPES = {suffix: kind for kind, (_, suffix) in WRITERS.items()}


@of_files.get("/ranking")
def show_kept_ranking(request: Request) -> Response:
    """The service stores no ranking of a file. The browser's history has it, and the script shows it here."""
    return page(request, "kept_ranking.html")


@of_files.post("/ranking")
def rank_dropped_files(request: Request, form: FormDep, store: StoreDep, role: RoleDep) -> Response:
    """Nothing is stored, so the downloads travel inside the page."""
    fields = read_goal({name: values[0].strip() for name, values in form.fields.items() if values[0].strip()})
    if "missing" in fields:
        fields["missing"] = [fields["missing"]]
    ranking = rank_files(store, form.files, validated(RankingForm, fields), role=role)
    if ranking["rejected"] and not ranking["ranking"] and not ranking["filters"]:
        raise InputError(_none_scored(ranking["rejected"]))
    return page(
        request,
        "file_ranking.html",
        files=[name for name, _ in form.files],
        csv=base64.b64encode(ranking_csv(ranking)).decode(),
        xlsx=base64.b64encode(ranking_xlsx(ranking)).decode(),
        **_shown(ranking, MAX_SHOWN),
    )


@of_herds.get("/herdbooks/{name}/ranking")
def rank_herdbook(name: str, request: Request, fields: FieldsDep, store: StoreDep, role: RoleDep) -> Response:
    """The address holds the whole request, so it can be bookmarked. `view` is `print`, `csv` or `xlsx`."""
    view = fields.pop("view", "")
    releases = releases_with_models(store, role)
    form = {"book": read_herdbook(store, name), "releases": releases, "asked": fields}
    if not fields:
        return page(request, "book_ranking.html", **form)
    try:
        ranking = rank_stored(store, validated(RankingCreate, read_goal(fields) | {"herdbook": name}), role=role)
    except REFUSALS as error:
        return _refused(request, "book_ranking.html", error, form)
    if view in FILE_TYPES:
        return ranking_file(ranking, FILE_TYPES[view])
    if view == "print":
        return page(request, "farm_list.html", **form, **_shown(ranking, MAX_PRINTED))
    return page(request, "book_ranking.html", **form, **_shown(ranking, MAX_SHOWN))


@of_herds.get("/models/{id}/animals")
def show_evaluation(request: Request, loaded: ModelDep, fields: FieldsDep) -> Response:
    view = fields.pop("view", "")
    animals = evaluation.evaluation_of(loaded)
    form = {"model": loaded, "asked": fields}
    order = "lowest" if loaded.summary.better == "lower" else "highest"
    try:
        rows = evaluation.select_animals(animals, validated(AnimalQuery, fields | {"order": order}))
    except REFUSALS as error:
        return _refused(request, "evaluation.html", error, form)
    if view == "csv":
        return long_csv(rows, partial(evaluation.csv_columns, loaded))
    columns = evaluation.animal_columns(animals, rows[:MAX_SHOWN])
    shown = as_rows(columns)
    return page(
        request,
        "evaluation.html",
        shown=shown,
        total=len(rows),
        order=order,
        decimals=evaluation_decimals(loaded.summary.genetic_sd),
        particulars=_known_particulars(shown),
        cautions=gebv_warnings(loaded.summary),
        **form,
    )


def _refused(request: Request, template: str, error: Exception, form: dict[str, Any]) -> Response:
    """The form again, as it was filled in."""
    status, refusal = explain(error)
    response = page(request, template, refusal=refusal, **form)
    response.status_code = status
    return response


def _shown(ranking: Ranking, max_rows: int) -> dict[str, Any]:
    shown = ranking["ranking"][:max_rows]
    return {
        "ranking": ranking,
        "shown": shown,
        "decimals": ranking_decimals(ranking),
        "particulars": _known_particulars(shown),
        "cautions": ranking["warnings"] + flag_notes(ranking["ranking"]),
        "not_scored": by_reason(ranking["rejected"]),
        "today": date.today().isoformat(),
    }


def _known_particulars(rows: list[Any]) -> list[str]:
    return [name for name in PARTICULARS if any(row[name] for row in rows)]


def _none_scored(rejected: list[Rejection]) -> str:
    reason, animals = by_reason(rejected)[0]
    whose = "" if len(animals) == len(rejected) else f"For {len(animals):,} of the {len(rejected):,}: "
    return f"No animal in this file could be scored. {whose}{reason}"
