"""A half-sib herd on three chromosomes, with a trait, and a chip with a tenth of its markers."""

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.sets import Genotypes
from app.core.imputation.filling import phase_pool
from app.core.phenotypes.table import Table
from app.core.scoring.model import Model
from app.core.simulation import simulate_herd
from app.core.training.plan import make_plan
from app.core.training.spec import ModelSpec
from app.core.training.train import train

N_MARKERS = 1500
REFERENCE, CALVES = np.arange(400), np.arange(400, 500)
_whole = simulate_herd(500, 10_000, litter_size=1).genotypes
_rng = np.random.default_rng(0)
CODES = packed.unpack(_whole.calls, N_MARKERS)
HERD = Genotypes(_whole.animals, _whole.markers.take(np.arange(N_MARKERS)), packed.pack(CODES), _whole.parents)
CHIP = np.arange(5, N_MARKERS, 10)
OFF_CHIP = ~np.isin(np.arange(N_MARKERS), CHIP)
VALUES = CODES @ _rng.normal(size=N_MARKERS)
RECORDS = VALUES / VALUES.std() + _rng.normal(size=500)
_phased = {}


def masked(codes):
    return packed.pack(np.where(OFF_CHIP, packed.MISSING, codes))


def phaser(pool, progress):
    """Many tests share a pool."""
    if pool.digest not in _phased:
        _phased[pool.digest] = phase_pool(pool, progress)
    return _phased[pool.digest]


def trained_on(sets, records=RECORDS, pedigree=None, **request):
    spec = ModelSpec(**{"trait": "y", "method": "gblup", "validation": {"scheme": "none"}} | request)
    table = Table.from_columns(HERD.animals[REFERENCE], {"y": records[REFERENCE]})
    result = train(make_plan(spec, sets, table, pedigree, phaser=phaser))
    return result.summary, Model.from_state(result.state.to_plain(), phaser)
