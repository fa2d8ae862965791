"""What a model's file holds. In the file it is plain values and arrays under these fields' names."""

from dataclasses import dataclass, fields
from typing import Any, Self

import numpy as np

from app.contracts.summaries import Predicts
from app.core.errors import InputError
from app.core.genotypes.sets import Markers
from app.core.methods.predictor import Predictor
from app.core.mixed.herd_reliability import CalfVariances
from app.core.mixed.reliability import Reliability, reliability_from_state
from app.core.scoring.evaluation import Evaluation
from app.core.scoring.imputed_animals import ImputedAnimals
from app.core.scoring.known import ModelSamples

FORMAT = 2  # Format 1 has no evaluation, and always has markers.


@dataclass(frozen=True, eq=False)
class ScorerState:
    """What scores an animal from its calls."""

    markers: Markers
    chip: np.ndarray | None  # The markers' names before any filter, if there was one chip.
    frequencies: np.ndarray
    predictor: Predictor
    reliability: Reliability
    heritability: float  # Of a typical animal's mean record.
    calls: np.ndarray  # Of the relatives that predictions are measured against, then of the rest of the pool.
    rows: np.ndarray  # Those animals' rows in training, by which the predictor and the reliability name them.
    n_relatives: int
    pool: np.ndarray  # The rows of the dense animals that others are imputed from.
    excluded: dict[str, dict[str, np.ndarray]]  # As in `Selection`.
    calf: CalfVariances | None = None  # With a pedigree.
    imputed: ImputedAnimals | None = None
    imputation_r_squared: float = 1.0  # Scales reliabilities, for what the imputed training animals' calls lack.

    def to_plain(self) -> dict[str, Any]:
        return vars(self) | {
            "markers": dict(vars(self.markers)),
            "predictor": self.predictor.to_state(),
            "reliability": dict(vars(self.reliability)),
            "calf": self.calf and dict(vars(self.calf)),
            "imputed": self.imputed and dict(vars(self.imputed)),
        }

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        values = {field.name: plain[field.name] for field in fields(cls) if field.name in plain}
        values["markers"] = Markers(**plain["markers"])
        values["predictor"] = Predictor.from_state(plain["predictor"])
        values["reliability"] = reliability_from_state(plain["reliability"])
        values["calf"] = CalfVariances(**plain["calf"]) if plain.get("calf") else None
        values["imputed"] = ImputedAnimals(**plain["imputed"]) if plain.get("imputed") else None
        return cls(**values)


@dataclass(frozen=True, eq=False)
class ModelState:
    predicts: Predicts
    measured_gebvs: np.ndarray  # Sorted.
    held_out: dict[str, np.ndarray]  # `observed`, `predicted` and `fold` from validation.
    scorer: ScorerState | None  # In the file, its fields stand beside these.
    evaluation: Evaluation | None
    samples: ModelSamples | None = None  # With both a scorer and an evaluation.

    def to_plain(self) -> dict[str, Any]:
        plain = {
            "format": FORMAT,
            "predicts": self.predicts,
            "measured_gebvs": self.measured_gebvs,
            "held_out": self.held_out,
            "evaluation": self.evaluation and self.evaluation.to_state(),
            "samples": self.samples and self.samples.to_state(),
        }
        return plain | (self.scorer.to_plain() if self.scorer else {})

    @classmethod
    def from_plain(cls, plain: dict[str, Any]) -> Self:
        if plain["format"] > FORMAT:
            raise InputError(f"The model has format {plain['format']}, from a newer herdcast; this one reads {FORMAT}.")
        scorer = ScorerState.from_plain(plain) if "markers" in plain else None
        evaluation = Evaluation.from_state(plain["evaluation"]) if plain.get("evaluation") else None
        samples = ModelSamples.from_state(plain["samples"]) if plain.get("samples") else None
        return cls(plain["predicts"], plain["measured_gebvs"], plain["held_out"], scorer, evaluation, samples)
