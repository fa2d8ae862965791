"""What changes for the same animals when one model replaces another."""

import math

import numpy as np

from app.contracts.releases import Comparison, Mover, Side
from app.core.errors import InputError
from app.core.genotypes.sets import Genotypes
from app.features.models.notices import gebv_warnings
from app.features.releases.service import Served, differences
from app.features.scoring.joint import Scored, places, sign_of

MIN_ANIMALS = 3
FEW_ANIMALS = 50


def compare(old: Served, new: Served, genotypes: Genotypes, *, better: str | None, n_movers: int) -> Comparison:
    from scipy.stats import spearmanr  # Slow to import, and needed nowhere else in the server.

    scored = Scored([old, new], genotypes)
    animals, (before, after) = scored.animals, scored.gebvs
    if len(animals) < MIN_ANIMALS or not (np.ptp(before) and np.ptp(after)):
        cause = f" The first was rejected thus: {scored.rejected[0]['reason']}" if scored.rejected else ""
        raise InputError(
            f"A comparison needs {MIN_ANIMALS} or more animals that both models can score and tell apart, and both "
            f"scored {len(animals)}.{cause}"
        )
    warnings = differences(old.summary, new.summary)
    warnings += [f"{served.name}: {text}" for served in (old, new) for text in gebv_warnings(served.summary)]
    better = better or new.summary["better"] or old.summary["better"]
    if better is None:
        warnings.append("Neither model says which end is good, so the highest GEBVs count as the top. Give `better`.")
    if len(animals) < FEW_ANIMALS:
        warnings.append(f"With only {len(animals)} animals these figures are rough.")
    old_ranks, new_ranks = (places(sign_of(better or "higher") * gebvs) for gebvs in (before, after))
    tenth = math.ceil(len(animals) / 10)
    movers: list[Mover] = [
        {
            "animal_id": str(animals[row]),
            "old_rank": int(old_ranks[row]),
            "new_rank": int(new_ranks[row]),
            "old_gebv": float(before[row]),
            "new_gebv": float(after[row]),
        }
        for row in np.argsort(-abs(new_ranks - old_ranks), kind="stable")[:n_movers]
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


def _side(served: Served, gebvs: np.ndarray) -> Side:
    correlation = (served.summary["validation"] or {}).get("correlation")
    return {"model": served.id, "correlation": correlation, "mean": float(gebvs.mean()), "sd": float(gebvs.std(ddof=1))}
