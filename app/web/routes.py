import base64
import json
from typing import Annotated, Any

from fastapi import APIRouter, Form, Request, Response
from fastapi.responses import RedirectResponse
from sqlalchemy import select

from app.contracts.digits import decimals_for
from app.contracts.flags import flag_notes
from app.contracts.notices import CANNOT_RANK
from app.contracts.rankings import ranking_csv, ranking_xlsx
from app.contracts.roles import Role
from app.core.errors import InputError
from app.features.keys import sign_ins
from app.features.keys.guard import check_own_page
from app.features.models.phasing import phasings
from app.features.models.service import describe_model
from app.features.models.tables import ModelRow
from app.features.releases.service import describe_release
from app.features.releases.tables import Release
from app.features.scoring.ranking_schemas import RankingForm
from app.features.scoring.rankings import rank_files
from app.features.studies.service import describe_study
from app.features.studies.tables import Study
from app.formats.genotypes import FORMATS
from app.runtime.http.deps import RoleDep, StoreDep
from app.runtime.http.uploads import FormDep
from app.runtime.jobs.routes import QueueDep
from app.runtime.jobs.service import product_of
from app.runtime.jobs.tables import UNFINISHED, Job
from app.web.pages import page
from app.web.weights import read_weight

router = APIRouter(include_in_schema=False)
sign_in_router = APIRouter(include_in_schema=False)

MAX_LISTED = 25
MAX_SHOWN = 500  # Rows of a ranking on the page; the downloads have them all.
WEIGHT_FIELD = "weight:"


@router.get("/")
def home(request: Request, queue: QueueDep, role: RoleDep) -> Response:
    store = queue.store
    with store.read() as db:

        def newest(table: type[ModelRow | Study]) -> list[Any]:
            return list(db.scalars(select(table).order_by(table.id.desc()).limit(MAX_LISTED)))

        releases = db.scalars(select(Release).order_by(Release.id)).all()
        released = [db.get_one(ModelRow, release.model) for release in releases]
        unfinished = db.scalars(select(Job).where(Job.status.in_(UNFINISHED)).order_by(Job.id)).all()
        jobs = [(job, product_of(queue, db, job)) for job in unfinished]
        models = newest(ModelRow)
        studies = newest(Study) if role.includes(Role.TRAIN) else []
    return page(
        "home.html",
        releases=[
            (describe_release(store, release, role), describe_model(model, role))
            for release, model in zip(releases, released, strict=True)
        ],
        jobs=jobs,
        phasings=phasings(store),
        models=[describe_model(model, role) for model in models],
        studies=[describe_study(study) for study in studies],
        max_listed=MAX_LISTED,
        formats=FORMATS,
        cannot_rank=CANNOT_RANK,
        signed_in=sign_ins.COOKIE in request.cookies,
    )


@router.get("/ranking")
def back_to_the_releases() -> Response:
    """A ranking is not stored, so a bookmark or a restored tab leads to where one is made."""
    return RedirectResponse("/", 303)


@router.post("/ranking")
def show_ranking(form: FormDep, store: StoreDep, role: RoleDep) -> Response:
    """Nothing is stored, so the downloads travel inside the page."""
    fields = [name for name in form.fields if name.startswith(WEIGHT_FIELD)]
    typed = {name.removeprefix(WEIGHT_FIELD): form.fields.pop(name)[0] for name in fields}
    weights = {release: read_weight(release, text) for release, text in typed.items() if text.strip()}
    if weights:
        form.fields["weights"] = [json.dumps(weights)]
    elif "release" not in form.fields:
        raise InputError("Give a weight to at least one release.")
    ranking = rank_files(store, form.files, form.checked(RankingForm), role=role)
    shown = ranking["ranking"][:MAX_SHOWN]
    return page(
        "ranking.html",
        ranking=ranking,
        shown=shown,
        cautions=ranking["warnings"] + flag_notes(ranking["ranking"]),
        max_shown=MAX_SHOWN,
        files=[name for name, _ in form.files],
        index_pattern=_pattern([row["index"] for row in shown]),
        patterns={
            name: _pattern([row["gebvs"][name] for row in shown]) for name in (shown[0]["gebvs"] if shown else [])
        },
        csv=base64.b64encode(ranking_csv(ranking)).decode(),
        xlsx=base64.b64encode(ranking_xlsx(ranking)).decode(),
    )


@sign_in_router.post("/sign-in")
def sign_in(key: Annotated[str, Form()], request: Request, store: StoreDep) -> Response:
    check_own_page(request)
    response = RedirectResponse("/", 303)
    # Behind a proxy, only the browser knows that the page came over TLS.
    secure = request.headers.get("origin", str(request.url)).startswith("https:")
    token = sign_ins.sign_in(store, key.strip())
    seconds = int(sign_ins.LIFETIME.total_seconds())
    response.set_cookie(sign_ins.COOKIE, token, seconds, httponly=True, samesite="strict", secure=secure)
    return response


@router.post("/sign-out")
def sign_out(request: Request, store: StoreDep) -> Response:
    sign_ins.sign_out(store, request.cookies.get(sign_ins.COOKIE, ""))
    response = RedirectResponse("/", 303)
    response.delete_cookie(sign_ins.COOKIE)
    return response


def _pattern(column: list[float]) -> str:
    return f"+,.{decimals_for(column)}f"
