"""The percentage of the reference herd that an animal beats, in the direction of the ranking."""

from dataclasses import replace

import numpy as np

from app.core.errors import InputError
from app.core.genotypes import packed
from app.features.models.service import LoadedModel
from app.features.scoring.animals import from_set
from app.features.scoring.joint import Index, score_jointly
from app.runtime.store.store import Store

REFERENCE_SAMPLE = 1000  # Leaves an index's percentile a standard error of at most 1.6 points.


def of_trait(loaded: LoadedModel, weight: float, gebvs: np.ndarray) -> np.ndarray:
    """The reference is the model's measured animals."""
    if weight < 0 or (weight == 0 and loaded.summary.better == "lower"):
        return 100 - loaded.model.percentiles(np.nextafter(gebvs, np.inf))  # An equal is not beaten.
    return loaded.model.percentiles(gebvs)


def of_index(store: Store, index: Index, merit: np.ndarray) -> list[float] | list[None]:
    """Traits are measured on different animals, so the reference is a sample of all that any model was trained on."""
    models, weights = zip(*index, strict=True)
    if any(loaded.request.get("herdbook") for loaded in models) and len(evaluated := _evaluated(index)):
        return (100 * np.searchsorted(evaluated, merit) / len(evaluated)).tolist()
    ids = {id for loaded in models for id in loaded.request["genotypes"]}
    if not ids:  # Every model is pedigree BLUP.
        return [None] * len(merit)
    sets = [from_set(store, id).genotypes for id in sorted(ids)]
    everyone = np.unique(np.concatenate([genotypes.animals for genotypes in sets]))  # A herd may be stored twice.
    sample = np.random.default_rng(0).permutation(everyone)[:REFERENCE_SAMPLE]
    reference: dict[str, float] = {}
    for genotypes in sets:
        rows = np.flatnonzero(np.isin(genotypes.animals, [animal for animal in sample if animal not in reference]))
        if not len(rows):
            continue
        calls = packed.take_rows(genotypes.calls, rows)
        try:
            scored = score_jointly(
                models, replace(genotypes, animals=genotypes.animals[rows], calls=calls, parents=None)
            )
        except InputError:  # One model's reference may name alleles in a way that another model cannot read.
            continue
        reference |= zip(scored.animals.tolist(), scored.merit(weights), strict=True)
    if not reference:
        return [None] * len(merit)
    return (100 * np.searchsorted(sorted(reference.values()), merit) / len(reference)).tolist()


def _evaluated(index: Index) -> np.ndarray:
    """Return, sorted, the index of the genotyped animals that every model evaluated.

    A herd book has hundreds of sets, which are too many to read for each ranking.
    """
    evaluations = [evaluation for loaded, _ in index if (evaluation := loaded.model.state.evaluation)]
    if len(evaluations) < len(index):
        return np.empty(0)
    animals = max((evaluation.population.animals[evaluation.genotyped] for evaluation in evaluations), key=len)
    merit = np.zeros(len(animals))
    for evaluation, (_, weight) in zip(evaluations, index, strict=True):
        rows = evaluation.rows_of(animals)
        merit += weight * np.where(rows < 0, np.nan, evaluation.gebv[rows])
    return np.sort(merit[~np.isnan(merit)])
