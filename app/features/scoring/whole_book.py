"""GEBVs for a herd book's animals: from a model's evaluation, from later samples, or from their parents."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from app.contracts.errors import NotFoundError
from app.contracts.samples import SAMPLES_DISAGREE
from app.core.errors import InputError
from app.core.genotypes.sets import Genotypes
from app.core.names import grouped, index_of
from app.core.population.population import UNKNOWN
from app.features.datasets.service import load_genotypes
from app.features.datasets.tables import GenotypeSet
from app.features.herdbooks.animals import current_doubts
from app.features.herdbooks.ledger import Ledger
from app.features.herdbooks.loading import load_ledger, read_set
from app.features.models.service import LoadedModel
from app.features.scoring.joint import JointScores
from app.features.scoring.sample_checks import FLAGS, flags_of
from app.runtime.store.store import Store

BOOK_FLAGS = (*FLAGS, SAMPLES_DISAGREE)
UNKNOWN_TO_MODEL = "The model does not know it, and it has neither a usable sample nor two parents with a GEBV."


@dataclass(eq=False)
class BookValues:
    """One model's values for some animals. Where there is none, `gebv` is NaN and `source` is ""."""

    gebv: np.ndarray
    reliability: np.ndarray
    source: np.ndarray
    flags: dict[int, list[str]] = field(default_factory=dict)
    reasons: dict[int, str] = field(default_factory=dict)  # Why a sample was rejected.
    warnings: list[str] = field(default_factory=list)


def ledger_named(store: Store, name: str) -> Ledger:
    """For a herd book that a request's body names."""
    try:
        return load_ledger(store, name)
    except NotFoundError as error:
        raise InputError(str(error)) from None


def is_of_book(request: dict[str, object], ledger: Ledger, name: str) -> bool:
    """Whether a model's IDs are the herd book's: it was trained on the book, or on one of its sets."""
    if request.get("herdbook"):
        return request["herdbook"] == name
    genotypes = request["genotypes"]
    assert isinstance(genotypes, list)
    sets = {*genotypes, request["phenotypes"], request.get("pedigree")}
    return any(batch.set_id in sets for batch in ledger.batches)


def score_book(
    store: Store, models: Sequence[LoadedModel], name: str, ledger: Ledger, rows: np.ndarray | None = None
) -> JointScores:
    """Score all its animals, or some rows of its register. Those that have a sample but no GEBV are `rejected`."""
    if rows is None:
        rows = np.arange(len(ledger.register))
    animals = ledger.register.population.animals[rows]
    found = [book_values(store, loaded, name, ledger, rows) for loaded in models]
    gebvs = np.array([values.gebv for values in found])
    kept = np.flatnonzero(~np.isnan(gebvs).any(axis=0))
    reasons: dict[int, str] = {}
    for loaded, values in zip(models, found, strict=True):
        for k, reason in values.reasons.items():
            if np.isnan(values.gebv[k]):
                reasons.setdefault(k, f"{loaded.name}: {reason}" if len(models) > 1 else reason)
    doubts = flags_of(current_doubts(ledger), BOOK_FLAGS)
    flags = [
        sorted({*doubts.get(animal, []), *(flag for values in found for flag in values.flags.get(k, []))})
        for k, animal in zip(kept.tolist(), animals[kept].tolist(), strict=True)
    ]
    warnings = [f"{loaded.name}: {text}" for loaded, own in zip(models, found, strict=True) for text in own.warnings]
    warnings += [
        f"{loaded.name}: It was not trained on this herd book or on its data sets, so its evaluation is not used. "
        "Animals are scored from their samples, or as the mean of their parents."
        for loaded in models
        if not is_of_book(loaded.request, ledger, name)
    ]
    if n_left := len(rows) - len(kept) - len(reasons):
        warnings.append(
            f"{n_left:,} of the herd book's animals are left out: a model does not know them, and they have neither a "
            "usable sample nor two parents with a GEBV."
        )
    return JointScores(
        animals=animals[kept],
        gebvs=gebvs[:, kept],
        reliabilities=np.array([values.reliability[kept] for values in found]),
        flags=flags,
        rejected=[{"animal_id": str(animals[k]), "reason": reasons[k]} for k in sorted(reasons)],
        warnings=warnings,
    )


def book_values(store: Store, loaded: LoadedModel, name: str, ledger: Ledger, rows: np.ndarray) -> BookValues:
    values = _own_values(store, loaded, name, ledger, rows)
    lacking = np.flatnonzero(np.isnan(values.gebv))
    parents = ledger.register.population.parents[rows[lacking]]
    has_both = (parents != UNKNOWN).all(axis=1)
    distinct, index = np.unique(parents[has_both].ravel(), return_inverse=True)
    of_parents = _own_values(store, loaded, name, ledger, distinct)
    lacking = lacking[has_both]
    values.gebv[lacking] = of_parents.gebv[index].reshape(-1, 2).mean(axis=1)
    values.reliability[lacking] = of_parents.reliability[index].reshape(-1, 2).sum(axis=1) / 4
    for k in lacking[~np.isnan(values.gebv[lacking])].tolist():
        values.source[k] = "parents"
        values.flags[k] = ["parent_average"]
    return values


def _own_values(store: Store, loaded: LoadedModel, name: str, ledger: Ledger, rows: np.ndarray) -> BookValues:
    """An animal keeps its evaluation unless it has a sample that the model did not see."""
    values = BookValues(np.full(len(rows), np.nan), np.full(len(rows), np.nan), np.full(len(rows), "", "U10"))
    if not len(rows):
        return values
    animals = ledger.register.population.animals[rows]
    evaluation = loaded.model.evaluation if is_of_book(loaded.request, ledger, name) else None
    if evaluation is not None:
        places = evaluation.rows_of(animals)
        known = np.flatnonzero((places != UNKNOWN) & ~np.isnan(evaluation.reliability[places]))
        values.gebv[known] = evaluation.gebv[places[known]]
        values.reliability[known] = evaluation.reliability[places[known]]
        values.source[known] = "evaluation"
    if loaded.model.scorer is None:
        return values
    samples = ledger.known.standing[rows]
    sampled = np.flatnonzero(samples >= 0)
    batches = ledger.samples.batches[samples[sampled]]
    seen = set(loaded.request["genotypes"])
    was_seen = np.array([batch.set_id in seen for batch in ledger.batches], bool)
    waiting = ~was_seen[batches] | np.isnan(values.gebv[sampled])
    groups = grouped(sampled[waiting], batches[waiting])
    for place, group in zip(np.unique(batches[waiting]).tolist(), groups, strict=True):
        batch = ledger.batches[place]
        if len(rows) == 1:
            genotypes = load_genotypes(store, store.get(GenotypeSet, batch.set_id))
        else:  # Hundreds of sets would push the models out of the store's cache.
            genotypes = Genotypes.from_state(read_set(store, batch))
        _score_samples(loaded, genotypes.take(index_of(animals[group], genotypes.animals)), group, values)
    return replace(values, warnings=list(dict.fromkeys(values.warnings))[:5])


def _score_samples(loaded: LoadedModel, genotypes: Genotypes, places: np.ndarray, values: BookValues) -> None:
    try:
        found = loaded.model.predict(genotypes)
    except InputError as error:
        values.reasons |= dict.fromkeys(places.tolist(), str(error))
        return
    values.reasons |= {int(places[row]): reason for row, reason in found.reasons.items()}
    values.warnings += found.warnings
    for row in np.flatnonzero(~np.isnan(found.gebv)).tolist():
        k = int(places[row])
        values.gebv[k] = found.gebv[row]
        values.reliability[k] = found.reliability[row]
        values.source[k] = "genotypes"
        values.flags[k] = found.flags[row]
