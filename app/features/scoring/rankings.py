"""Ranking by the index Σ weight × GEBV. A single trait is an index with a weight of 1 or −1."""

from dataclasses import replace
from typing import Any

import numpy as np

from app.contracts.errors import ForbiddenError
from app.contracts.rankings import IndexTrait, Ranking
from app.contracts.roles import Role
from app.core.errors import InputError
from app.core.names import index_of
from app.core.population.population import UNKNOWN
from app.features.datasets.service import NamedFiles
from app.features.models.notices import gebv_warnings
from app.features.models.particulars import Particulars
from app.features.models.service import LoadedModel
from app.features.releases.service import load_named
from app.features.scoring import percentiles
from app.features.scoring.animals import AnimalsToScore, from_files, from_set, parent_warnings
from app.features.scoring.joint import Index, JointScores, score_jointly, sign_of
from app.features.scoring.ranking_schemas import Goal, RankingCreate, RankingForm
from app.features.scoring.sample_checks import check_animals
from app.features.scoring.whole_book import ledger_named, score_book
from app.runtime.store.store import Store


def rank_files(store: Store, files: NamedFiles, form: RankingForm, *, role: Role) -> Ranking:
    index = load_index(store, form)  # First, since a refusal should not wait for a large file.
    check_may_filter(form, role)
    return rank(store, index, from_files(store, files, form), form, role)


def rank_stored(store: Store, request: RankingCreate, *, role: Role) -> Ranking:
    index = load_index(store, request)
    check_may_filter(request, role)
    if request.genotypes is not None:
        return rank(store, index, from_set(store, request.genotypes), request, role)
    if not role.includes(Role.TRAIN):
        raise ForbiddenError(f"It takes a train key to rank a herd book, and yours has the role {role}.")
    assert request.herdbook is not None
    return rank_herdbook(store, index, request.herdbook, request)


def load_index(store: Store, goal: Goal) -> Index:
    if goal.release is None:
        return [(load_named(store, name), weight) for name, weight in (goal.weights or {}).items()]
    loaded = load_named(store, goal.release)
    better = goal.better or loaded.summary.better
    if better is None:
        raise InputError(
            f"The model of {loaded.name!r} does not say which end of {loaded.summary.trait!r} is good. "
            "Give `better` as higher or lower, here or when you train."
        )
    return [(loaded, sign_of(better))]


def check_may_filter(goal: Goal, role: Role) -> None:
    if set(goal.filters) - {"sire", "dam"} and not role.includes(Role.TRAIN):
        raise ForbiddenError(
            f"Sex, birth and herd are in the pedigree, which it takes a train key to read. Yours has the role {role}."
        )


def rank(store: Store, index: Index, animals: AnimalsToScore, goal: Goal, role: Role) -> Ranking:
    models = [loaded for loaded, _ in index]
    genotypes = animals.genotypes
    scored = score_jointly(models, genotypes)
    sound = scored.animals[np.array(["failed_sample" not in flags for flags in scored.flags], bool)]
    unusable = np.flatnonzero(index_of(genotypes.animals, sound) == UNKNOWN)
    checks = check_animals(store, models, genotypes, role=role, skipped=unusable.tolist())
    flags = [own + checks.flags.get(id, []) for id, own in zip(scored.animals.tolist(), scored.flags, strict=True)]
    particulars = Particulars.of_parents(genotypes.parents_or_blanks()[index_of(scored.animals, genotypes.animals)])
    if role.includes(Role.TRAIN):  # A predict key may not read pedigrees, so it gets only what its own file says.
        particulars = _from_pedigrees(store, models, scored.animals, particulars)
    warnings = [f"{loaded.name}: {text}" for loaded in models for text in parent_warnings(loaded, animals)]
    warnings += animals.warnings + checks.warnings
    return rank_scored(store, index, replace(scored, flags=flags), particulars, goal, warnings)


def rank_herdbook(store: Store, index: Index, name: str, goal: Goal) -> Ranking:
    """The filters come before the scoring, so that one farm's list names no other's animal, even as rejected."""
    ledger = ledger_named(store, name)
    population = ledger.register.population
    everyone = Particulars.of(population, np.arange(len(population)))
    rows = np.flatnonzero(everyone.matching(goal))
    rows = rows[np.argsort(population.animals[rows])]  # Equals come in order of ID, however the batches came.
    scored = score_book(store, [loaded for loaded, _ in index], name, ledger, rows)
    particulars = Particulars.of(population, rows[index_of(scored.animals, population.animals[rows])])
    return rank_scored(store, index, scored, particulars, goal, _filter_warnings(everyone, goal, len(rows)))


def _from_pedigrees(store: Store, models: list[LoadedModel], ids: np.ndarray, found: Particulars) -> Particulars:
    """A newer model's pedigree overrules an older one's, and a herd book as it is now overrules them all."""
    for loaded in sorted(models, key=lambda loaded: loaded.id):
        if evaluation := loaded.model.state.evaluation:
            found = Particulars.of(evaluation.population, evaluation.rows_of(ids)).or_else(found)
    for name in sorted({loaded.request.get("herdbook") or "" for loaded in models} - {""}):
        register = ledger_named(store, name).register
        found = Particulars.of(register.population, register.rows_of(ids)).or_else(found)
    return found


def rank_scored(
    store: Store, index: Index, scored: JointScores, particulars: Particulars, goal: Goal, warnings: list[str]
) -> Ranking:
    """`particulars` are those of the scored animals, and `warnings` are about where they came from."""
    models, weights = zip(*index, strict=True)
    names = [loaded.name for loaded in models]
    merit = scored.merit(weights)
    reliability = index_reliability(index, scored.reliabilities)
    by_trait = np.array([percentiles.of_trait(*term, gebvs) for term, gebvs in zip(index, scored.gebvs, strict=True)])
    overall = by_trait[0].tolist() if len(index) == 1 else percentiles.of_index(store, index, merit)
    passed = np.flatnonzero(particulars.matching(goal))
    order = passed[np.argsort(-merit[passed], kind="stable")]  # Equals keep the order in which they were sent.
    _, codes, n_equal = np.unique(merit[order], return_inverse=True, return_counts=True)
    tied = n_equal[codes] > 1

    def by_release(values: np.ndarray, row: int) -> dict[str, float]:
        return dict(zip(names, values[:, row].tolist(), strict=True))

    ranking: list[Any] = [
        {
            "animal_id": str(scored.animals[row]),
            "rank": place + 1,
            "index": float(merit[row]),
            "percentile": overall[row],
            "reliability": float(reliability[row]),
            "gebvs": by_release(scored.gebvs, row),
            "percentiles": by_release(by_trait, row),
            "reliabilities": by_release(scored.reliabilities, row),
            "flags": [*scored.flags[row], "tied"] if tied[place] else scored.flags[row],
            **particulars.row(row),
        }
        for place, row in enumerate(order[: goal.top].tolist())
    ]
    return {
        "direction": _direction(index),
        "releases": [_term(*term) for term in index],
        "filters": goal.filters,
        "animals": len(order),
        "ranking": ranking,
        "rejected": scored.rejected,
        "warnings": [
            *(warning for term in index for warning in _warnings(*term)),
            *warnings,
            *scored.warnings,
            *_filter_warnings(particulars, goal, len(order)),
            *_tie_warnings(merit[order], goal.top),
        ],
    }


def index_reliability(index: Index, reliabilities: np.ndarray) -> np.ndarray:
    """Return Σ w²σ²r² / Σ w²σ² for each animal, from (n_models, n_animals) reliabilities r².

    With σ² a trait's genetic variance, this is var(index) / var(goal) if the traits are uncorrelated. Each trait has a
    model of its own, so no correlation is known.
    """
    spreads = np.array([abs(weight) * loaded.summary.genetic_sd for loaded, weight in index])
    return np.average(reliabilities, axis=0, weights=(spreads / spreads.max()) ** 2)


def _filter_warnings(particulars: Particulars, goal: Goal, n_passed: int) -> list[str]:
    warnings = [
        f"The filter leaves out {count:,} whose {'birth' if name == 'born' else name} is not in the pedigree."
        for name, count in particulars.unknown(goal).items()
    ]
    if len(particulars.sex) and not n_passed:
        warnings.append(f"None of the {len(particulars.sex):,} animals passes the filters.")
    return warnings


def _tie_warnings(merit: np.ndarray, top: int | None) -> list[str]:
    """`merit` is in the order of the ranking."""
    if top is None or top >= len(merit) or merit[top] != merit[top - 1]:
        return []
    n_equal = np.sum(merit[top:] == merit[top - 1])
    return [f"The list ends in a tie, which leaves out {n_equal:,} just as good as its last. Raise `top`."]


def _direction(index: Index) -> str:
    if len(index) == 1:
        loaded, weight = index[0]
        return f"{'Highest' if weight > 0 else 'Lowest'} {loaded.summary.trait} first."
    terms = " ".join(f"{'-' if weight < 0 else '+'} {abs(weight):g} * {loaded.name}" for loaded, weight in index)
    favoured = ", ".join(f"{'higher' if w > 0 else 'lower'} {loaded.summary.trait}" for loaded, w in index if w)
    return f"Highest index first, where index = {terms.removeprefix('+ ')}. It favours {favoured}."


def _term(loaded: LoadedModel, weight: float) -> IndexTrait:
    return {
        "release": loaded.name,
        "model": loaded.id,
        "trait": loaded.summary.trait,
        "better": loaded.summary.better,
        "predicts": loaded.summary.predicts,
        "weight": weight,
        "genetic_sd": loaded.summary.genetic_sd,
    }


def _warnings(loaded: LoadedModel, weight: float) -> list[str]:
    better = loaded.summary.better
    trait = loaded.summary.trait
    warnings = []
    if better and weight * sign_of(better) < 0:
        opposite = "higher" if weight > 0 else "lower"
        warnings.append(f"{better.title()} {trait} is better, but this ranking favours {opposite}. Check the sign.")
    if loaded.summary.predicts != "additive":
        warnings.append("It predicts an animal's own performance, part of which offspring do not inherit.")
    warnings += gebv_warnings(loaded.summary)
    return [f"{loaded.name}: {warning}" for warning in warnings]
