"""Training a release's model again on its herd book. The release itself never moves here."""

from dataclasses import replace

from sqlalchemy import select

from app.contracts.errors import BusyError, ConflictError
from app.contracts.herdbooks import Retraining
from app.contracts.jobs import Accepted
from app.core.errors import InputError
from app.features.herdbooks.service import read_herdbook
from app.features.models.schemas import ModelCreate
from app.features.models.service import train_model
from app.features.models.tables import ModelRow
from app.features.releases.tables import Release
from app.runtime.jobs.queue import Queue
from app.runtime.store import rows
from app.runtime.store.replies import Idempotency
from app.runtime.store.store import Store

OF_THE_MOMENT = ("batches", "genotypes", "record_key")  # What a request took from its herd book as it then was.


def retrain(queue: Queue, release: str, *, idempotency: Idempotency | None = None) -> Accepted:
    model = queue.store.get(ModelRow, queue.store.get(Release, release).model)
    if not model.request.get("herdbook"):
        raise ConflictError(
            f"The model of {release!r} was trained on data sets, which never change. Add them to a herd book, train "
            "on that, and release the new model; from then on it can be retrained."
        )
    request = {name: value for name, value in model.request.items() if name not in OF_THE_MOMENT}
    return train_model(queue, ModelCreate.model_validate(request), idempotency=idempotency)


def retrain_all(queue: Queue, herdbook: str, *, idempotency: Idempotency | None = None) -> list[Retraining]:
    """Retrain every release of a herd book. One that is refused does not stop the others."""
    started: list[Retraining] = []
    read_herdbook(queue.store, herdbook)
    for release, model in released_models(queue.store).items():
        if model.request.get("herdbook") != herdbook:
            continue
        own = idempotency and replace(idempotency, key=f"{idempotency.key} {release}")
        try:
            accepted = retrain(queue, release, idempotency=own)
            started.append({"release": release, "id": accepted["id"], "job_id": accepted["job_id"], "error": None})
        except (InputError, BusyError) as error:
            started.append({"release": release, "id": None, "job_id": None, "error": str(error)})
    return started


def released_models(store: Store) -> dict[str, ModelRow]:
    """Each release's model, in order of name."""
    with store.read() as db:
        releases = db.scalars(select(Release).order_by(Release.id)).all()
        return {release.id: rows.get(db, ModelRow, release.model) for release in releases}
