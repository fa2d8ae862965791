"""Loading trained models, and reading tables out of them."""

from typing import Annotated, Any

from fastapi import Depends

from app.contracts.errors import ConflictError
from app.core.scoring.model import Model
from app.features.models.tables import ModelRow
from app.runtime.http.deps import StoreDep
from app.runtime.store.store import Store


def load_model(store: Store, row: ModelRow) -> Model:
    if row.status != "succeeded":
        advice = f"Wait for job {row.job_id}." if row.status in ("queued", "running") else "Train another."
        raise ConflictError(f"The model {row.id} cannot be used: its status is {row.status}. {advice}")
    return store.load(row, Model.from_state)


def _model(id: str, store: StoreDep) -> Model:
    return load_model(store, store.get(ModelRow, id))


ModelDep = Annotated[Model, Depends(_model)]


def effect_rows(model: Model) -> list[dict[str, Any]]:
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
    return [dict(zip(columns, values, strict=True)) for values in zip(*columns.values(), strict=True)]
