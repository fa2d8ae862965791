"""What changes for the same animals when one model replaces another."""

import math

import numpy as np

from app.contracts.errors import ForbiddenError
from app.contracts.releases import Comparison, Mover, Side
from app.contracts.roles import Role
from app.core.errors import InputError
from app.features.herdbooks.animals import youngest
from app.features.models.notices import gebv_warnings
from app.features.models.service import LoadedModel
from app.features.releases.service import differences, load_named
from app.features.scoring.animals import from_set
from app.features.scoring.comparison_schemas import ComparisonCreate
from app.features.scoring.joint import JointScores, places, score_jointly, sign_of
from app.features.scoring.whole_book import ledger_named, score_book
from app.runtime.store.store import Store

MIN_ANIMALS = 3
FEW_ANIMALS = 50
N_CANDIDATES = 1000


def compare(store: Store, request: ComparisonCreate, *, role: Role) -> Comparison:
    from scipy.stats import spearmanr  # Slow to import, and needed nowhere else in the server.

    old = load_named(store, request.old)
    new = load_named(store, request.new)
    scored = _scored(store, request, old, new, role)
    animals = scored.animals
    before, after = scored.gebvs
    if len(animals) < MIN_ANIMALS or not (np.ptp(before) and np.ptp(after)):
        cause = f" The first was rejected thus: {scored.rejected[0]['reason']}" if scored.rejected else ""
        raise InputError(
            f"A comparison needs {MIN_ANIMALS} or more animals that both models can score and tell apart, and both "
            f"scored {len(animals)}.{cause}"
        )
    warnings = differences(old.summary, new.summary)
    warnings += [f"{loaded.name}: {text}" for loaded in (old, new) for text in gebv_warnings(loaded.summary)]
    warnings += scored.warnings
    better = request.better or new.summary.better or old.summary.better
    if better is None:
        warnings.append("Neither model says which end is good, so the highest GEBVs count as the top. Give `better`.")
    if len(animals) < FEW_ANIMALS:
        warnings.append(f"With only {len(animals)} animals these figures are rough.")
    sign = sign_of(better or "higher")
    old_ranks = places(sign * before)
    new_ranks = places(sign * after)
    tenth = math.ceil(len(animals) / 10)
    movers: list[Mover] = [
        {
            "animal_id": str(animals[row]),
            "old_rank": int(old_ranks[row]),
            "new_rank": int(new_ranks[row]),
            "old_gebv": float(before[row]),
            "new_gebv": float(after[row]),
        }
        for row in np.argsort(-abs(new_ranks - old_ranks), kind="stable")[: request.movers]
        if old_ranks[row] != new_ranks[row]
    ]
    return {
        "animals": len(animals),
        "direction": f"Rank 1 has the {'lowest' if better == 'lower' else 'highest'} GEBV.",
        "old": _side(old, before),
        "new": _side(new, after),
        "rank_correlation": float(spearmanr(before, after).statistic),
        "top_overlap": float(np.sum((old_ranks <= tenth) & (new_ranks <= tenth)) / tenth),
        "mean_shift": float(after.mean() - before.mean()),
        "spread_ratio": float(after.std() / before.std()),
        "movers": movers,
        "rejected": scored.rejected,
        "warnings": warnings,
    }


def _scored(store: Store, request: ComparisonCreate, old: LoadedModel, new: LoadedModel, role: Role) -> JointScores:
    if request.genotypes is not None:
        return score_jointly([old, new], from_set(store, request.genotypes).genotypes)
    name = request.herdbook or new.request.get("herdbook")
    if name is None:
        raise InputError("Give `genotypes` or `herdbook`, to say which animals to compare the models on.")
    if not role.includes(Role.TRAIN):
        raise ForbiddenError("It takes a train key to compare models on a herd book. Give `genotypes` instead.")
    ledger = ledger_named(store, name)
    return score_book(store, [old, new], name, ledger, youngest(ledger, N_CANDIDATES))


def _side(loaded: LoadedModel, gebvs: np.ndarray) -> Side:
    validation = loaded.summary.validation
    correlation = validation.judged.correlation if validation else None
    return {"model": loaded.id, "correlation": correlation, "mean": float(gebvs.mean()), "sd": float(gebvs.std(ddof=1))}
