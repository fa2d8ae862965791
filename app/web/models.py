"""A model from its job to its release: progress, report, comparison, the switch and the way back."""

import re

from fastapi import APIRouter, Request, Response
from sqlalchemy import select

from app.contracts.digits import gebv_decimals
from app.contracts.errors import ConflictError
from app.features.datasets.tables import GenotypeSet
from app.features.models.service import describe_model, load_model
from app.features.models.tables import ModelRow
from app.features.releases import service as releases
from app.features.releases.retraining import retrain
from app.features.releases.tables import Release
from app.features.scoring.comparison_schemas import ComparisonCreate
from app.features.scoring.comparisons import compare
from app.runtime.http.deps import CallerDep, RoleDep, StoreDep
from app.runtime.http.lanes import IN_LARGE_LANE
from app.runtime.http.uploads import validated
from app.runtime.jobs.routes import QueueDep
from app.runtime.jobs.tables import UNFINISHED, Job
from app.web.listings import MAX_LISTED, releases_with_models
from app.web.pages import go_to, page
from app.web.typed import FieldsDep

router = APIRouter(include_in_schema=False)


@router.get("/models/{id}", dependencies=[IN_LARGE_LANE])
def show_model(id: str, request: Request, store: StoreDep, role: RoleDep) -> Response:
    from app.web.reports.model_report import model_report  # It imports matplotlib, which is slow.

    row = store.get(ModelRow, id)
    model = describe_model(row, role)
    if row.status != "succeeded":
        job = store.get(Job, row.job_id) if row.status in UNFINISHED else None
        return page(request, "job.html", model=model, job=job)
    with store.read() as db:
        sets = db.scalars(select(GenotypeSet).order_by(GenotypeSet.id.desc()).limit(MAX_LISTED)).all()
    report = model_report(row, load_model(store, row).model, role)
    name = "_".join(re.findall(r"[^\W_]+", model["trait"]))
    in_use = releases_with_models(store, role)
    return page(request, "model.html", row=row, model=model, releases=in_use, sets=sets, suggested_name=name, **report)


@router.get("/models/{id}/progress")
def show_progress(id: str, request: Request, store: StoreDep) -> Response:
    """205 tells the script to load the whole page afresh."""
    row = store.get(ModelRow, id)
    if row.status not in UNFINISHED:
        return Response(status_code=205)
    return page(request, "progress.html", job=store.get(Job, row.job_id))


@router.get("/comparison", dependencies=[IN_LARGE_LANE])
def show_comparison(request: Request, fields: FieldsDep, store: StoreDep, role: RoleDep) -> Response:
    asked = validated(ComparisonCreate, fields)
    comparison = compare(store, asked, role=role)
    summary = store.get(ModelRow, comparison["new"]["model"]).read_summary()
    return page(
        request, "comparison.html", asked=asked, comparison=comparison, decimals=gebv_decimals(summary.genetic_sd)
    )


@router.post("/models/{id}/release")
def release_model(id: str, fields: FieldsDep, store: StoreDep, caller: CallerDep) -> Response:
    release = releases.set_release(store, fields.get("name", ""), id, key_id=caller.key_id, force="force" in fields)
    return go_to("releases", release["name"])


@router.get("/releases/{name}")
def show_release(name: str, request: Request, store: StoreDep, role: RoleDep) -> Response:
    release = releases.describe_release(store, store.get(Release, name), role)
    return page(
        request, "release.html", release=release, model=describe_model(store.get(ModelRow, release["model"]), role)
    )


@router.post("/releases/{name}/rollback")
def roll_back(name: str, fields: FieldsDep, store: StoreDep, caller: CallerDep) -> Response:
    """`switches` is how many the page showed. A page left open, or sent twice, must not go back a second model."""
    if fields.get("switches") != str(len(store.get(Release, name).history)):
        raise ConflictError("The release has been switched since this page was opened. Reload it, then decide again.")
    releases.roll_back(store, name, key_id=caller.key_id, force="force" in fields)
    return go_to("releases", name)


@router.post("/releases/{name}/retrain", dependencies=[IN_LARGE_LANE])
def retrain_release(name: str, queue: QueueDep) -> Response:
    return go_to("models", retrain(queue, name)["id"])
