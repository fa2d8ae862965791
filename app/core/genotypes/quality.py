"""The quality of a genotype set: call rates, heterozygosity, duplicate samples and conflicts with recorded parents."""

from typing import Any

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.chromosomes import heterozygosity, marker_kinds
from app.core.genotypes.duplicates import duplicate_pairs
from app.core.genotypes.packed import MISSING
from app.core.genotypes.parentage import parent_conflicts
from app.core.genotypes.sets import Genotypes

MIN_CALL_RATE = 0.9


def quality_report(genotypes: Genotypes) -> dict[str, Any]:
    """Return `animals`, `duplicates` and `parent_conflicts`, each a list of dicts ready for JSON."""
    ids, n_markers = genotypes.animals.tolist(), len(genotypes.markers)
    called = n_markers - packed.row_counts(genotypes.calls, n_markers)[:, MISSING]
    heterozygous = heterozygosity(genotypes.calls, marker_kinds(genotypes).autosomal)
    duplicates = duplicate_pairs(genotypes.calls, n_markers, np.arange(len(ids)))
    conflicts = parent_conflicts(genotypes)
    flags = {
        "low_call_rate": called / n_markers < MIN_CALL_RATE,
        "unusual_heterozygosity": _outlying(heterozygous),
        "duplicate": np.isin(np.arange(len(ids)), [row for pair in duplicates for row in pair[:2]]),
        "parent_conflict": np.isin(np.arange(len(ids)), [row for row, _, _ in conflicts]),
    }
    animals = [
        {
            "animal_id": animal,
            "call_rate": float(called[row] / n_markers),
            "heterozygosity": None if np.isnan(heterozygous[row]) else float(heterozygous[row]),
            "flags": [flag for flag, marked in flags.items() if marked[row]],
        }
        for row, animal in enumerate(ids)
    ]
    return {
        "animals": animals,
        "duplicates": [{"animal_ids": [ids[a], ids[b]], "concordance": share} for a, b, share in duplicates],
        "parent_conflicts": [{"animal_id": ids[a], "parent_id": ids[b], "rate": rate} for a, b, rate in conflicts],
    }


def _outlying(values: np.ndarray) -> np.ndarray:
    """Mark what is over four standard deviations from the mean: a mixed sample if high, another breed if low."""
    usable = ~np.isnan(values)
    if not usable.any():
        return usable
    return usable & (np.abs(values - values[usable].mean()) > 4 * values[usable].std() + 1e-9)
