"""From a fitted method to the state that scores animals."""

import numpy as np

from app.contracts.summaries import Predicts
from app.core.evaluation.validation import Outcome
from app.core.imputation.projection import POOL_SIZE
from app.core.kernels.parallel import spans
from app.core.methods.predictor import Predictor
from app.core.mixed.animal_model import animal_model
from app.core.mixed.reliability import Reliability
from app.core.relationships.reference import Reference
from app.core.scoring.state import ModelState
from app.core.training.plan import Plan


def freeze(
    plan: Plan,
    reference: Reference,
    predictor: Predictor,
    reliability: Reliability,
    *,
    predicts: Predicts,
    outcomes: list[Outcome],
) -> ModelState:
    """Move zero to the measured animals' mean, and keep the calls that predictions need."""
    predictor = predictor.collapsed(reference)
    measured = plan.records.animals
    gebvs = np.concatenate([predictor(reference.candidates(measured[span])) for span in spans(len(measured), 2048)])
    relatives = np.union1d(predictor.rows, reliability.rows)
    pool = _pool(len(reference.z), measured, plan.spec.seed)
    rows = np.r_[relatives, np.setdiff1d(pool, relatives)]
    return ModelState(
        predicts=predicts,
        markers=plan.panel.markers,
        chip=plan.panel.genotypes.markers.names if plan.panel.n_chips == 1 else None,
        frequencies=reference.z.frequencies,
        predictor=Predictor(predictor.intercept - gebvs.mean(), predictor.parts),
        reliability=reliability,
        heritability=animal_model(reference, plan.records).heritability_of_means,
        calls=reference.z.take(rows).calls,
        rows=rows,
        n_relatives=len(relatives),
        pool=pool,
        measured_gebvs=np.sort(gebvs - gebvs.mean()),
        excluded=plan.panel.selection.excluded,
        held_out=_held_out(outcomes),
    )


def _pool(n_animals: int, measured: np.ndarray, seed: int) -> np.ndarray:
    """Sample the reference, the measured animals first."""
    shuffled = np.random.default_rng([seed, 3]).permutation(n_animals)
    measured_first = shuffled[np.argsort(~np.isin(shuffled, measured), kind="stable")]
    return np.sort(measured_first[:POOL_SIZE])


def _held_out(outcomes: list[Outcome]) -> dict[str, np.ndarray]:
    return {
        "observed": np.concatenate([[], *(outcome.observed for outcome in outcomes)]),
        "predicted": np.concatenate([[], *(outcome.predicted for outcome in outcomes)]),
        "fold": np.repeat(np.arange(len(outcomes)), [len(outcome.observed) for outcome in outcomes]),
    }
