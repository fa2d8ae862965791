"""Training models, loading them, and reading tables out of them."""

from dataclasses import dataclass
from typing import Any, cast

from app.contracts.errors import ConflictError
from app.contracts.jobs import Accepted
from app.contracts.models import ModelRead
from app.contracts.notices import readable
from app.contracts.roles import Role
from app.contracts.spreadsheets import as_rows
from app.contracts.summaries import ModelSummary
from app.core.scoring.model import Model
from app.core.training.warm import warm_up
from app.features.models.inputs import check_request, find_inputs
from app.features.models.notices import summary_for
from app.features.models.phasing import ServerPhaser
from app.features.models.schemas import ModelCreate
from app.features.models.tables import ModelRow
from app.features.models.task import run_training
from app.runtime.jobs.kinds import JobKind
from app.runtime.jobs.queue import Queue
from app.runtime.jobs.service import describe_product, submit
from app.runtime.jobs.tables import UNFINISHED
from app.runtime.store.replies import Idempotency
from app.runtime.store.store import Store

TRAINING = JobKind(ModelRow, find_inputs, run_training, warm_up)


@dataclass(frozen=True)
class LoadedModel:
    """The model that a `name` stood for when a request began. A release's switch meanwhile does not touch it."""

    name: str
    id: str
    summary: ModelSummary
    request: dict[str, Any]
    model: Model


@dataclass(frozen=True)
class _Builder:
    """Builders of one model are equal, as the store's cache needs."""

    phaser: ServerPhaser

    def __call__(self, state: dict[str, Any]) -> Model:
        return Model.from_state(state, self.phaser)


def train_model(queue: Queue, request: ModelCreate, *, idempotency: Idempotency | None = None) -> Accepted:
    settled = check_request(queue.store, request)
    return submit(queue, TRAINING, settled, name=request.name, idempotency=idempotency)


def describe_model(row: ModelRow, role: Role) -> ModelRead:
    blank = dict.fromkeys(ModelRead.__annotations__)
    asked = {"trait": row.request["trait"], "method": row.request["method"], "warnings": []}
    found = {}
    if row.summary is not None:
        summary = summary_for(role, row.read_summary(with_effects=True))
        found = summary.model_dump(mode="json") | {"warnings": readable(summary.notices, role)}
    return cast(ModelRead, {**blank, **asked, **found, **describe_product(row, role)})


def load_model(store: Store, row: ModelRow, *, name: str | None = None) -> LoadedModel:
    """`name` is what the caller knows it by, if not its ID."""
    if row.summary is None:
        advice = f"Wait for job {row.job_id}." if row.status in UNFINISHED else "Train another."
        raise ConflictError(f"The model {row.id} cannot be used: its status is {row.status}. {advice}")
    model = store.load(row, _Builder(ServerPhaser(store, row.id, tuple(row.request["genotypes"]))))
    return LoadedModel(name or row.id, row.id, row.read_summary(), row.request, model)


def effect_rows(model: Model) -> list[dict[str, Any]]:
    if model.markers is None:
        raise ConflictError("This model was trained without genotypes, so it has no marker effects.")
    found = model.marker_effects()
    if found is None:
        raise ConflictError("This model's method has no marker effects. Train a linear one, such as gblup or bayes_r.")
    markers, effects = found
    blank = [None] * len(markers)
    pairs = next(iter(markers.alleles.values()), None)
    columns = {
        "marker": markers.names.tolist(),
        "chromosome": blank if markers.chromosomes is None else markers.chromosomes.tolist(),
        "position": blank if markers.positions is None else markers.positions.tolist(),
        "allele": blank if pairs is None else [allele or None for allele in pairs[:, 1].tolist()],
        "effect": effects.tolist(),
    }
    return as_rows(columns)
