"""Self-training with an informed teacher, beside its base learner and that teacher."""

import numpy as np

from app.core.feed.intake import Roles, residual_feed_intake
from app.core.feed.simulation import simulate_feed_records, simulate_helper
from app.core.methods.gblup import Gblup
from app.core.methods.self_training import SelfTraining
from app.core.methods.single_step import Fitted, fit_method, fit_to_own_records
from app.core.names import index_of
from app.core.phenotypes.records import Records
from app.core.phenotypes.table import Table
from app.core.population.pedigree import Pedigree
from app.core.relationships.reference import Kinship
from app.core.simulation import simulate_programme
from app.core.training.plan import make_plan
from app.core.training.spec import ModelSpec
from benchmarks.known_values import mean_and_error
from tests.core.herds import r

HEADINGS = ["svr alone", "gblup alone", "gblup with it", "teacher", "self_training", "gain over svr"]
N_HERDS = 10
N_FED = 300
CORRELATIONS = {"a helper": 0.7, "a useless helper": 0.0}


def fits(kinship: Kinship, records: Records) -> list[Fitted]:
    """Return a fit for each of the first five headings."""
    method = SelfTraining()
    alone = [fit_to_own_records(m, kinship, records.without_helpers()) for m in (method.baseline, Gblup())]
    informed = [fit_method(m, kinship, records) for m in (Gblup(), method.teaching(informed=True), method)]
    return [*filter(None, alone), *informed]


def simulated() -> list[list[str]]:
    lines = [["the teacher has", *HEADINGS]]
    for case in [*CORRELATIONS, "relatives' records"]:
        found = np.array([_accuracies(case, seed) for seed in range(N_HERDS)])
        means = [f"{value:.3f}" for value in found.mean(axis=0)]
        lines.append([case, *means, mean_and_error(found[:, -1] - found[:, 0])])
    return lines


def _accuracies(case: str, seed: int) -> list[float]:
    """Return each fit's r with the true values of the youngest genotyped animals, which have no record of any kind."""
    programme = simulate_programme(3000, 1200, 3000, seed=seed, n_years=8, n_sires=30, group_sd=0)
    genotypes = programme.genotypes
    cows = programme.records.animals
    true = programme.breeding_values[index_of(genotypes.animals, programme.pedigree.animals)]
    places = index_of(cows, genotypes.animals)
    fed = np.random.default_rng(seed).permutation(np.flatnonzero(places >= 0))[:N_FED]
    if case not in CORRELATIONS:
        fed = np.r_[fed, np.flatnonzero(places < 0)]
    weekly = simulate_feed_records(cows[fed], programme.records.numbers("y")[fed], seed=seed)
    rfi = residual_feed_intake(weekly, Roles()).table
    rows = index_of(cows, rfi.animals)
    columns = {name: np.where(rows < 0, np.nan, rfi.numbers(name)[rows]) for name in ("rfi", "record_weight")}

    spec = ModelSpec(trait="rfi", method="self_training", weight="record_weight", validation={"scheme": "none"})
    pedigree = None
    if case in CORRELATIONS:
        helper = simulate_helper(genotypes, true, h2=0.4, correlation=CORRELATIONS[case], seed=seed)
        columns["helper"] = np.where(places < 0, np.nan, helper[places])
        spec.helper_traits = ["helper"]
    else:
        pedigree = Pedigree.of(programme.pedigree)
    plan = make_plan(spec, [genotypes], Table.from_columns(cows, columns), pedigree)

    years = programme.pedigree.birth_years[index_of(genotypes.animals, programme.pedigree.animals)]
    calves = np.flatnonzero(years == years.max())
    scored = index_of(genotypes.animals[calves], plan.population.animals)
    return [r(fit.values(scored), true[calves]) for fit in fits(plan.kinship()[0], plan.records)]
