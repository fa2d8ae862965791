"""Quality control: which animals and markers a model is trained on, and why the others are not."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from pydantic import BaseModel, ConfigDict, Field
from scipy.special import chdtrc

from app.core.errors import InputError
from app.core.genotypes import packed
from app.core.genotypes.chromosomes import marker_kinds
from app.core.genotypes.sets import Genotypes

MIN_CHIP_ANIMALS = 100


class Thresholds(BaseModel):
    """Limits of quality control. Monomorphic markers and animals without a call are always left out."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    min_maf: float = Field(0.01, ge=0, le=0.5, description="Least minor allele frequency of a marker.")
    min_marker_call_rate: float = Field(0.9, ge=0, le=1)
    min_animal_call_rate: float = Field(0.9, ge=0, le=1)
    min_hwe_p: float | None = Field(None, ge=0, le=1, description="Least Hardy-Weinberg p-value, on autosomes.")


@dataclass(frozen=True)
class Selection:
    """Indices of what passed, and for "animals" and "markers" the `names`, `reasons` and `values` of what did not."""

    animals: np.ndarray
    markers: np.ndarray
    frequencies: np.ndarray
    excluded: dict[str, Any]


def select(genotypes: Genotypes, call_rates: np.ndarray, chips: np.ndarray, limits: Thresholds) -> Selection:
    """Filter animals, then markers among the animals that remain.

    A marker must be called well on each chip; one with too few animals to judge by is counted with the commonest.
    """
    animals, animals_out = _sift(
        genotypes.animals, {"call_rate": (call_rates, (call_rates < limits.min_animal_call_rate) | (call_rates == 0))}
    )
    if not len(animals):
        raise InputError(
            f"No animal has a call rate of {limits.min_animal_call_rate:g} (the best is {call_rates.max():.3f}); "
            "lower qc.min_animal_call_rate."
        )
    n_markers = len(genotypes.markers)
    chips = chips[animals]
    sizes = np.bincount(chips)
    chips = np.where(sizes[chips] < MIN_CHIP_ANIMALS, sizes.argmax(), chips)
    by_chip = np.array(
        [packed.column_counts(genotypes.calls, n_markers, animals[chips == c]) for c in np.unique(chips)]
    )
    call_rate = (by_chip[:, :, :3].sum(axis=2) / by_chip.sum(axis=2)).min(axis=0)
    counts = by_chip.sum(axis=0)[:, :3]
    n_alleles = 2 * counts.sum(axis=1).clip(1)
    counted = counts @ [0, 1, 2]
    maf = np.minimum(counted, 2 * counts.sum(axis=1) - counted) / n_alleles
    tests = {
        "call_rate": (call_rate, (call_rate < limits.min_marker_call_rate) | (call_rate == 0)),
        "monomorphic": (maf, counts.max(axis=1) == counts.sum(axis=1)),
        "maf": (maf, maf < limits.min_maf),
    }
    if limits.min_hwe_p is not None:
        expected = (n_alleles * maf * (1 - maf)).clip(1e-9)
        p_values = chdtrc(1, n_alleles / 2 * (1 - counts[:, 1] / expected) ** 2)
        tests["hardy_weinberg"] = (p_values, (p_values < limits.min_hwe_p) & marker_kinds(genotypes).autosomal)
    markers, markers_out = _sift(genotypes.markers.names, tests)
    if not len(markers):
        raise InputError(f"No marker passes quality control ({tally(markers_out)}); lower the limits in qc.")
    return Selection(animals, markers, (counted / n_alleles)[markers], {"animals": animals_out, "markers": markers_out})


def tally(excluded: dict[str, np.ndarray]) -> dict[str, int]:
    """Count what was left out, by reason."""
    reasons, counts = np.unique(excluded["reasons"], return_counts=True)
    return dict(zip(reasons.tolist(), counts.tolist(), strict=True))


def _sift(
    names: np.ndarray, tests: dict[str, tuple[np.ndarray, np.ndarray]]
) -> tuple[np.ndarray, dict[str, np.ndarray]]:
    """Apply tests of (values, failed); the first that an item fails is its reason."""
    values, failed = (np.array(part) for part in zip(*tests.values(), strict=True))
    out = np.flatnonzero(failed.any(axis=0))
    first = failed[:, out].argmax(axis=0)
    excluded = {"names": names[out], "reasons": np.array(list(tests))[first], "values": values[first, out]}
    return np.flatnonzero(~failed.any(axis=0)), excluded
