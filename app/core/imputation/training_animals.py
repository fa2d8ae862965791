"""Impute the training animals of one chip. Unlike calves they may learn from one another, which a small pool needs.

All calls are in the pool's standard form.
"""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from app.core.genotypes import packed
from app.core.imputation.filling import BATCH, Filler
from app.core.imputation.imputing import Imputer
from app.core.imputation.pool import POOL_SIZE
from app.core.imputation.projection import ChipProjection
from app.core.kernels.parallel import spans

LEAST_GROWTH = 0.25  # Of the pool. Fewer imputed animals add too little to be worth phasing again.


def impute_training_animals(
    filler: Filler, calls: np.ndarray, chip: np.ndarray, progress: Callable[[float], None]
) -> np.ndarray:
    """Return the imputed calls. `chip` lists the markers."""
    filled = packed.empty(len(calls), len(filler.pool.markers))
    by_haplotypes = filler.by_haplotypes(calls)
    projected = np.flatnonzero(~by_haplotypes)
    if len(projected):
        projection = ChipProjection(filler.pool.z, chip)
        for span in spans(len(projected), BATCH):
            progress(span.start / len(calls))
            filled[projected[span]] = projection.impute(packed.take_rows(calls, projected[span])).calls
    if by_haplotypes.any():
        filled[by_haplotypes] = _by_haplotypes(filler, packed.take_rows(calls, np.flatnonzero(by_haplotypes)), progress)
    return filled


def _by_haplotypes(filler: Filler, calls: np.ndarray, progress: Callable[[float], None]) -> np.ndarray:
    """Impute from the pool. Where it has room, add the results to it, impute again, and average the two.

    A sparse sire's haplotypes are seen in all his progeny, so the second time brings in what the pool alone lacks.
    """
    pool = filler.pool
    n_added = min(len(calls), POOL_SIZE - len(pool))
    if n_added < LEAST_GROWTH * len(pool):
        return _from_pool(filler, calls, progress)

    added = np.linspace(0, len(calls) - 1, n_added).round().astype(int)
    first = _from_pool(filler, packed.take_rows(calls, added), lambda share: progress(0.15 * share))
    grown = replace(
        pool, calls=np.concatenate([pool.calls, first], out=packed.empty(len(pool) + n_added, len(pool.markers)))
    )
    imputer = Imputer(filler.phaser(grown, lambda share: progress(0.15 + 0.45 * share)), grown.calls)
    own_rows = np.full(len(calls), -1)
    own_rows[added] = len(pool) + np.arange(n_added)
    filled = packed.empty(len(calls), len(pool.markers))
    for span in spans(len(calls), BATCH):
        progress(0.6 + 0.4 * span.start / len(calls))
        dosages = (filler.imputer.moments(calls[span])[0] + imputer.moments(calls[span], own_rows[span])[0]) / 2
        filled[span] = filler.imputer.nearest_calls(calls[span], dosages)
    return filled


def _from_pool(filler: Filler, calls: np.ndarray, progress: Callable[[float], None]) -> np.ndarray:
    filled = packed.empty(len(calls), len(filler.pool.markers))
    for span in spans(len(calls), BATCH):
        progress(span.start / len(calls))
        filled[span] = filler.imputer.impute(calls[span]).calls
    return filled
