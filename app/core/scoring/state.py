"""What a model's file holds. In the file it is plain values and arrays under these fields' names."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from app.contracts.summaries import Predicts
from app.core.errors import InputError
from app.core.genotypes.sets import Markers
from app.core.methods.predictor import Predictor
from app.core.mixed.reliability import Reliability, reliability_from_state

FORMAT = 1


@dataclass(frozen=True, eq=False)
class ModelState:
    predicts: Predicts
    markers: Markers
    chip: np.ndarray | None  # The markers' names before any filter, if there was one chip.
    frequencies: np.ndarray
    predictor: Predictor
    reliability: Reliability
    heritability: float  # Of a typical animal's mean record.
    calls: np.ndarray  # Of the relatives that predictions are measured against, then of the rest of the pool.
    rows: np.ndarray  # Those animals' rows in training, by which the predictor and the reliability name them.
    n_relatives: int
    pool: np.ndarray  # The rows of a sample of the reference.
    measured_gebvs: np.ndarray  # Sorted.
    excluded: dict[str, dict[str, np.ndarray]]  # As in `Selection`.
    held_out: dict[str, np.ndarray]  # `observed`, `predicted` and `fold` from validation.

    def to_plain(self) -> dict[str, Any]:
        return vars(self) | {
            "format": FORMAT,
            "markers": dict(vars(self.markers)),
            "predictor": self.predictor.to_state(),
            "reliability": dict(vars(self.reliability)),
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        if plain["format"] > FORMAT:
            raise InputError(f"The model has format {plain['format']}, from a newer herdcast; this one reads {FORMAT}.")
        values = {field.name: plain[field.name] for field in fields(cls) if field.name in plain}
        values["markers"] = Markers(**plain["markers"])
        values["predictor"] = Predictor.from_state(plain["predictor"])
        values["reliability"] = reliability_from_state(plain["reliability"])
        return cls(**values)
