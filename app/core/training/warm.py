"""Load the compiled kernels before the first request needs them."""

import numpy as np

from app.core.evaluation.schemes import KFold
from app.core.genotypes import packed
from app.core.genotypes.sample_checks import check_samples
from app.core.genotypes.sets import Genotypes
from app.core.phenotypes.table import Table
from app.core.relationships.products import MIN_ROWS_FOR_TABLES
from app.core.scoring.model import Model
from app.core.simulation import simulate_herd
from app.core.training.plan import make_plan
from app.core.training.spec import ModelSpec
from app.core.training.train import train


def warm_up() -> None:
    """Train on a herd just large enough for the kernels of large ones, and score and check it, together and alone."""
    herd = simulate_herd(MIN_ROWS_FOR_TABLES + 10, 600, missing=0.02)
    genotypes = herd.genotypes
    genotypes.calls.flags.writeable = False  # As stored sets are; numba compiles for that separately.
    table = Table.from_columns(genotypes.animals, {"y": herd.phenotypes})
    model = Model(train(make_plan(ModelSpec(trait="y", validation=KFold(folds=2)), [genotypes], table)).state)
    model.predict(genotypes)
    assert model.checker is not None
    fingerprinter, known = model.checker
    known.prints.calls.flags.writeable = False  # As a stored model's are.
    check_samples(known.recorded(genotypes.animals, fingerprinter(genotypes)), known, search=True)
    model.predict(Genotypes(genotypes.animals[:1], genotypes.markers, packed.take_rows(genotypes.calls, np.arange(1))))
