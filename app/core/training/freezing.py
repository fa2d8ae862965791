"""From a fitted method to the state that scores animals."""

from dataclasses import replace

import numpy as np

from app.contracts.summaries import Predicts
from app.core.evaluation.validation import Outcome
from app.core.genotypes.fingerprints import Fingerprinter, PrintMarkers
from app.core.methods.predictor import Predictor
from app.core.methods.single_step import Fitted, GenomicFit, HerdFit
from app.core.mixed.animal_model import animal_model
from app.core.mixed.deregression import beyond_calls
from app.core.mixed.herd_reliability import herd_reliability
from app.core.mixed.reliability import Reliability, in_range, prepare_reliability
from app.core.names import index_of
from app.core.population.order import generations
from app.core.population.population import Population
from app.core.relationships.herd import HerdKinship
from app.core.relationships.reference import Kinship, Reference
from app.core.scoring.evaluation import Evaluation
from app.core.scoring.known import ModelSamples
from app.core.scoring.state import ModelState, ScorerState
from app.core.training.plan import Plan

YOUNGEST = 0.2  # Of the genotyped animals.


def freeze(
    plan: Plan, kinship: Kinship, fitted: Fitted, *, predicts: Predicts, outcomes: list[Outcome]
) -> tuple[ModelState, bool]:
    """Return the state, with zero at the base's mean, and whether its reliabilities are exact for GBLUP."""
    if isinstance(fitted, GenomicFit):
        scorer, evaluation, exact = _of_genotyped(plan, fitted)
    else:
        assert isinstance(kinship, HerdKinship)
        scorer, evaluation, exact = _of_herd(plan, kinship, fitted)
    measured = np.sort(evaluation.gebv[plan.records.animals])
    return ModelState(predicts, measured, _held_out(outcomes), scorer, evaluation, _samples(plan, evaluation)), exact


def _samples(plan: Plan, evaluation: Evaluation) -> ModelSamples | None:
    if plan.panel is None:
        return None
    genotypes, rows = plan.panel.genotypes, plan.panel.selection.animals
    markers = PrintMarkers.chosen_from(genotypes)
    parents = plan.population.parents[: len(rows)].copy()
    if plan.pedigree is not None:
        listed = index_of(genotypes.animals[rows], plan.pedigree.animals)
        parents[listed >= 0] = evaluation.rows_of(plan.pedigree.parent_ids(listed[listed >= 0]))
    return ModelSamples(markers, Fingerprinter(markers, None)(genotypes).take(rows), parents)


def _of_genotyped(plan: Plan, fitted: GenomicFit) -> tuple[ScorerState | None, Evaluation, bool]:
    reference = fitted.reference
    predictor = fitted.fit.predictor.collapsed(reference)
    values = predictor.of_rows(reference, np.arange(len(plan.population)))
    zero = values[plan.base].mean()
    reliability, exact = prepare_reliability(reference, plan.records)
    unknown = np.full(len(values), np.nan)
    evaluation = Evaluation(plan.population, values - zero, unknown, unknown, _record_counts(plan))
    return _scorer(plan, reference, reference, _shifted(predictor, zero), reliability), evaluation, exact


def _of_herd(plan: Plan, herd: HerdKinship, fitted: HerdFit) -> tuple[ScorerState | None, Evaluation, bool]:
    zero = fitted.values(plan.base).mean()
    found = herd_reliability(herd, plan.records)
    gebv = fitted.of_all - zero
    counts = _record_counts(plan)
    evaluation = Evaluation(plan.population, gebv, in_range(found.values), herd.inbreeding, counts, fitted.polygenic)
    if herd.combined is None or found.of_markers is None:
        return None, evaluation, found.exact
    reference = herd.combined.reference
    predictor = _shifted(fitted.fit.predictor.collapsed(reference), zero)
    scorer = replace(_scorer(plan, herd, reference, predictor, found.of_markers), calf=found.calf)
    usual = float(fitted.polygenic[_youngest_genotyped(plan.population)].mean())
    evaluation = replace(evaluation, usual_polygenic=usual, beyond_calls=beyond_calls(herd, plan.records))
    return scorer, evaluation, found.exact


def _scorer(
    plan: Plan, kinship: Kinship, reference: Reference, predictor: Predictor, reliability: Reliability
) -> ScorerState:
    """Keep the calls of the animals that predictions are measured against, then of the rest of the pool."""
    panel = plan.panel
    assert panel is not None
    relatives = np.union1d(predictor.rows, reliability.rows)
    rows = np.r_[relatives, np.setdiff1d(panel.pool, relatives)]
    return ScorerState(
        markers=panel.markers,
        chip=panel.genotypes.markers.names if panel.joined_on is None else None,
        frequencies=reference.z.frequencies,
        predictor=predictor,
        reliability=reliability,
        heritability=animal_model(kinship, plan.records).heritability_of_means,
        calls=reference.z.take(rows).calls,
        rows=rows,
        n_relatives=len(relatives),
        pool=panel.pool,
        excluded=panel.selection.excluded,
    )


def _shifted(predictor: Predictor, zero: float) -> Predictor:
    return Predictor(predictor.intercept - zero, predictor.parts)


def _record_counts(plan: Plan) -> np.ndarray:
    return np.bincount(plan.records.rows, minlength=len(plan.population)).astype(np.int32)


def _youngest_genotyped(population: Population) -> np.ndarray:
    """By birth, and by generation where that does not tell."""
    n = population.n_genotyped
    order = np.lexsort((generations(population.parents)[:n], np.nan_to_num(population.birth_years[:n])))
    return order[int((1 - YOUNGEST) * n) :]


def _held_out(outcomes: list[Outcome]) -> dict[str, np.ndarray]:
    return {
        "observed": np.concatenate([[], *(outcome.observed for outcome in outcomes)]),
        "predicted": np.concatenate([[], *(outcome.predicted for outcome in outcomes)]),
        "fold": np.repeat(np.arange(len(outcomes)), [len(outcome.observed) for outcome in outcomes]),
    }
