"""The lists that several pages show."""

from typing import Any

from sqlalchemy import select

from app.contracts.models import ModelRead
from app.contracts.releases import ReleaseRead
from app.contracts.roles import Role
from app.features.models.phasing import phasings
from app.features.models.service import describe_model
from app.features.models.tables import ModelRow
from app.features.releases.service import describe_release
from app.features.releases.tables import Release
from app.features.studies.service import describe_study
from app.features.studies.tables import Study
from app.runtime.jobs.queue import Queue
from app.runtime.jobs.service import product_of
from app.runtime.jobs.tables import UNFINISHED, Job
from app.runtime.store.store import Store

MAX_LISTED = 25


def releases_with_models(store: Store, role: Role) -> list[tuple[ReleaseRead, ModelRead]]:
    with store.read() as db:
        releases = db.scalars(select(Release).order_by(Release.id)).all()
        models = [db.get_one(ModelRow, release.model) for release in releases]
    pairs = zip(releases, models, strict=True)
    return [(describe_release(store, release, role), describe_model(model, role)) for release, model in pairs]


def activity(queue: Queue, role: Role, herdbook: str | None = None) -> dict[str, Any]:
    """What activity.html shows: the running jobs and the newest models and studies, of one herd book or of all."""
    with queue.store.read() as db:

        def newest(table: type[ModelRow | Study]) -> list[Any]:
            query = select(table).order_by(table.id.desc()).limit(MAX_LISTED)
            if herdbook:
                query = query.where(table.request["herdbook"].as_string() == herdbook)
            return list(db.scalars(query))

        unfinished = db.scalars(select(Job).where(Job.status.in_(UNFINISHED)).order_by(Job.id)).all()
        return {
            "jobs": [(job, product_of(queue, db, job)) for job in unfinished],
            "phasings": phasings(queue.store),
            "models": [describe_model(model, role) for model in newest(ModelRow)],
            "studies": [describe_study(study) for study in newest(Study)] if role.includes(Role.TRAIN) else [],
            "released": [(release.id, release.model) for release in db.scalars(select(Release).order_by(Release.id))],
            "max_listed": MAX_LISTED,
        }
