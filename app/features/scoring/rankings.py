"""Ranking by the index Σ weight × GEBV. A single trait is an index with a weight of 1 or −1."""

import numpy as np

from app.contracts.rankings import Ranked, Ranking, Term
from app.core.errors import InputError
from app.features.datasets.schemas import CallsForm
from app.features.datasets.service import read_calls
from app.features.models.notices import gebv_warnings
from app.features.releases.service import Served, serve_named
from app.features.scoring import percentiles
from app.features.scoring.animals import Candidates
from app.features.scoring.joint import Index, Scored, places, sign_of
from app.features.scoring.ranking_schemas import Goal, RankingForm
from app.runtime.http.uploads import Upload
from app.runtime.store.store import Store


def load_index(store: Store, goal: Goal) -> Index:
    if goal.release is None:
        return [(serve_named(store, name), weight) for name, weight in (goal.weights or {}).items()]
    served = serve_named(store, goal.release)
    better = goal.better or served.summary["better"]
    if better is None:
        raise InputError(
            f"The model of {served.name!r} does not say which end of {served.summary['trait']!r} is good. "
            "Give `better` as higher or lower, here or when you train."
        )
    return [(served, sign_of(better))]


def rank_files(store: Store, upload: Upload) -> Ranking:
    form = upload.form(RankingForm)
    index = load_index(store, form)
    read = read_calls(store, upload, CallsForm(**form.model_dump(include=set(CallsForm.model_fields))))
    return rank(store, index, Candidates(read.genotypes, list(read.warnings)), top=form.top)


def rank(store: Store, index: Index, candidates: Candidates, *, top: int | None) -> Ranking:
    models, weights = zip(*index, strict=True)
    names, scored = [served.name for served in models], Scored(models, candidates.genotypes)
    merit = scored.merit(weights)
    by_trait = np.array([percentiles.of_trait(*term, gebvs) for term, gebvs in zip(index, scored.gebvs, strict=True)])
    overall = by_trait[0].tolist() if len(index) == 1 else percentiles.of_index(store, index, merit)
    _, values, counts = np.unique(merit, return_inverse=True, return_counts=True)
    order, tied = np.argsort(places(merit)).tolist(), counts[values] > 1
    warnings = [warning for term in index for warning in _warnings(*term)] + candidates.warnings
    if top and (n := np.sum(merit[order[top:]] == merit[order[top - 1 : top]])):
        warnings.append(f"The list ends in a tie, which leaves out {n:,} just as good as its last. Raise `top`.")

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
        (served, weight), *_ = index
        return f"{'Highest' if weight > 0 else 'Lowest'} {served.summary['trait']} first."
    terms = " ".join(f"{'-' if weight < 0 else '+'} {abs(weight):g} * {served.name}" for served, weight in index)
    favoured = ", ".join(f"{'higher' if w > 0 else 'lower'} {served.summary['trait']}" for served, w in index if w)
    return f"Highest index first, where index = {terms.removeprefix('+ ')}. It favours {favoured}."


def _term(served: Served, weight: float) -> Term:
    return {
        "release": served.name,
        "model": served.id,
        "trait": served.summary["trait"],
        "better": served.summary["better"],
        "predicts": served.summary["predicts"],
        "weight": weight,
    }


def _warnings(served: Served, weight: float) -> list[str]:
    better, trait, warnings = served.summary["better"], served.summary["trait"], gebv_warnings(served.summary)
    if served.summary["predicts"] != "additive":
        warnings.insert(0, "It predicts an animal's own performance, part of which offspring do not inherit.")
    if better and weight * sign_of(better) < 0:
        opposite = "higher" if weight > 0 else "lower"
        warnings.insert(0, f"{better.title()} {trait} is better, but this ranking favours {opposite}. Check the sign.")
    return [f"{served.name}: {warning}" for warning in warnings]
