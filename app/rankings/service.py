"""Ranking by the index Σ weight × GEBV. A single trait is an index with a weight of 1 or −1."""

from dataclasses import replace

import numpy as np

from app.api.uploads import Upload
from app.core.errors import InputError
from app.core.genotypes import packed
from app.datasets.schemas import CallsForm
from app.datasets.service import read_calls
from app.predictions.candidates import Candidates, from_set
from app.rankings.answers import Ranked, Ranking, Term
from app.rankings.schemas import Goal, RankingForm
from app.rankings.scoring import Scored, places, sign_of
from app.releases.service import Served, serve_named
from app.reports.verdicts import unfit
from app.store.store import Store

REFERENCE_SAMPLE = 1000  # Leaves an index's percentile a standard error of at most 1.6 points.

Index = list[tuple[Served, float]]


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
    names, weights = [served.name for served, _ in index], np.array([weight for _, weight in index])
    scored = Scored([served for served, _ in index], candidates.genotypes)
    merit = weights @ scored.gebvs
    percentiles = np.array([_percentiles(*term, gebvs) for term, gebvs in zip(index, scored.gebvs, strict=True)])
    overall = percentiles[0].tolist() if len(index) == 1 else _index_percentiles(store, index, merit)

    def by_release(values: np.ndarray, row: int) -> dict[str, float]:
        return dict(zip(names, values[:, row].tolist(), strict=True))

    ranking: list[Ranked] = [
        {
            "animal_id": str(scored.animals[row]),
            "rank": place,
            "index": float(merit[row]),
            "percentile": overall[row],
            "gebvs": by_release(scored.gebvs, row),
            "percentiles": by_release(percentiles, row),
            "reliabilities": by_release(scored.reliabilities, row),
            "flags": scored.flags[row],
        }
        for place, row in enumerate(np.argsort(places(merit)).tolist()[:top], 1)
    ]
    return {
        "direction": _direction(index),
        "releases": [_term(*term) for term in index],
        "animals": len(merit),
        "ranking": ranking,
        "rejected": scored.rejected,
        "warnings": [warning for term in index for warning in _warnings(*term)] + candidates.warnings,
    }


def _percentiles(served: Served, weight: float, gebvs: np.ndarray) -> np.ndarray:
    below = served.model.percentiles(gebvs)
    low_is_good = weight < 0 or (weight == 0 and served.summary["better"] == "lower")
    return 100 - below if low_is_good else below


def _index_percentiles(store: Store, index: Index, merit: np.ndarray) -> list[float] | list[None]:
    """Traits are measured on different animals, so the reference is a sample of all that any model was trained on."""
    ids = sorted({id for served, _ in index for id in served.genotype_sets})
    sets = [from_set(store, id).genotypes for id in ids]
    step = -(-sum(len(genotypes.animals) for genotypes in sets) // REFERENCE_SAMPLE)
    reference: dict[str, float] = {}
    for genotypes in sets:
        rows = np.sort(np.random.default_rng(0).permutation(len(genotypes.animals))[::step])
        calls = packed.take_rows(genotypes.calls, rows)
        sample = replace(genotypes, animals=genotypes.animals[rows], calls=calls, parents=None)
        try:
            scored = Scored([served for served, _ in index], sample)
        except InputError:  # One model's reference may name alleles in a way that another model cannot read.
            continue
        reference |= zip(scored.animals.tolist(), [weight for _, weight in index] @ scored.gebvs, strict=True)
    if not reference:
        return [None] * len(merit)
    return (100 * np.searchsorted(sorted(reference.values()), merit) / len(reference)).tolist()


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
    better, trait, warnings = served.summary["better"], served.summary["trait"], unfit(served.summary)
    if served.summary["predicts"] != "additive":
        warnings.insert(0, "It predicts an animal's own performance, part of which offspring do not inherit.")
    if better and weight * sign_of(better) < 0:
        opposite = "higher" if weight > 0 else "lower"
        warnings.insert(0, f"{better.title()} {trait} is better, but this ranking favours {opposite}. Check the sign.")
    return [f"{served.name}: {warning}" for warning in warnings]
