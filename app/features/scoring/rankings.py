"""Ranking by the index Σ weight × GEBV. A single trait is an index with a weight of 1 or −1."""

import numpy as np

from app.contracts.rankings import IndexTrait, Ranked, Ranking
from app.core.errors import InputError
from app.features.datasets.service import NamedFiles
from app.features.models.notices import gebv_warnings
from app.features.models.service import LoadedModel
from app.features.releases.service import load_named
from app.features.scoring import percentiles
from app.features.scoring.animals import AnimalsToScore, from_files, from_set, parent_warnings
from app.features.scoring.joint import Index, places, score_jointly, sign_of
from app.features.scoring.ranking_schemas import Goal, RankingCreate, RankingForm
from app.runtime.store.store import Store


def rank_files(store: Store, files: NamedFiles, form: RankingForm) -> Ranking:
    index = load_index(store, form)  # First, since a refusal should not wait for a large file.
    return rank(store, index, from_files(store, files, form), top=form.top)


def rank_set(store: Store, request: RankingCreate) -> Ranking:
    index = load_index(store, request)
    return rank(store, index, from_set(store, request.genotypes), top=request.top)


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


def rank(store: Store, index: Index, animals: AnimalsToScore, *, top: int | None) -> Ranking:
    models, weights = zip(*index, strict=True)
    names = [loaded.name for loaded in models]
    scored = score_jointly(models, animals.genotypes)
    merit = scored.merit(weights)
    by_trait = np.array([percentiles.of_trait(*term, gebvs) for term, gebvs in zip(index, scored.gebvs, strict=True)])
    overall = by_trait[0].tolist() if len(index) == 1 else percentiles.of_index(store, index, merit)
    _, values, counts = np.unique(merit, return_inverse=True, return_counts=True)
    tied = counts[values] > 1
    order = np.argsort(places(merit)).tolist()
    warnings = [warning for term in index for warning in _warnings(*term)]
    warnings += [f"{loaded.name}: {text}" for loaded in models for text in parent_warnings(loaded, animals)]
    warnings += animals.warnings + scored.warnings
    if top and top < len(order):
        n_equal = np.sum(merit[order[top:]] == merit[order[top - 1]])
        if n_equal:
            warnings.append(
                f"The list ends in a tie, which leaves out {n_equal:,} just as good as its last. Raise `top`."
            )

    def by_release(values: np.ndarray, row: int) -> dict[str, float]:
        return dict(zip(names, values[:, row].tolist(), strict=True))

    ranking: list[Ranked] = [
        {
            "animal_id": str(scored.animals[row]),
            "rank": place,
            "index": float(merit[row]),
            "percentile": overall[row],
            "gebvs": by_release(scored.gebvs, row),
            "percentiles": by_release(by_trait, row),
            "reliabilities": by_release(scored.reliabilities, row),
            "flags": [*scored.flags[row], "tied"] if tied[row] else scored.flags[row],
        }
        for place, row in enumerate(order[:top], 1)
    ]
    return {
        "direction": _direction(index),
        "releases": [_term(*term) for term in index],
        "animals": len(merit),
        "ranking": ranking,
        "rejected": scored.rejected,
        "warnings": warnings,
    }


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
