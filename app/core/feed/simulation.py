"""Simulated weekly feed records, for the tutorial and the tests."""

import numpy as np

from app.core.feed.intake import MCAL_PER_PERCENT
from app.core.genotypes import packed
from app.core.genotypes.sets import Genotypes
from app.core.phenotypes.table import Table

N_RATIONS = 8


def simulate_feed_records(animals: np.ndarray, true_rfi: np.ndarray, *, seed: int = 0, max_weeks: int = 16) -> Table:
    """Return one lactation's weekly records for each cow, with a column for each role of `intake.Roles`.

    `true_rfi` is what each cow eats beyond her needs, in kg of dry matter a day; real cows have a standard deviation
    near 1. As on a farm, some weeks lie outside 50 to 200 days in milk and a few intakes are missing.
    """
    rng, n_cows = np.random.default_rng(seed), len(animals)
    parity = rng.choice([1, 2, 3, 4], n_cows, p=[0.4, 0.3, 0.2, 0.1])
    age = np.rint(12 + 13 * parity + rng.normal(0, 1 + parity / 2, n_cows))
    calved = np.datetime64("2022-01-01") + rng.integers(730, size=n_cows)
    weeks = rng.integers(max_weeks // 2, max_weeks + 1, n_cows)
    cow = np.repeat(np.arange(n_cows), weeks)
    week = np.arange(len(cow)) - (np.cumsum(weeks) - weeks)[cow]
    days = rng.integers(36, 130, n_cows)[cow] + 7 * week
    ration = (rng.integers(N_RATIONS, size=n_cows)[cow] + week // 6) % N_RATIONS

    def measured(mean: np.ndarray | float, between_cows: float, between_weeks: float) -> np.ndarray:
        return (mean + rng.normal(0, between_cows, n_cows)[cow] + rng.normal(0, between_weeks, len(cow))).round(2)

    milk = measured(40 + 2 * parity[cow] - 0.04 * days, 4, 1.5)
    solids = {"fat": measured(3.8, 0.4, 0.15), "protein": measured(3.1, 0.2, 0.06), "lactose": measured(4.8, 0.1, 0.04)}
    weight = measured(560 + 35 * parity[cow] + 0.2 * days, 45, 6)
    energy = milk * sum(mcal * solids[name] for name, mcal in MCAL_PER_PERCENT.items())
    season = rng.normal(0, 0.7, 4)[calved.astype("datetime64[M]").astype(int) % 12 // 3]
    needs = 0.37 * energy + 0.1 * weight**0.75 + 0.005 * days + rng.normal(0, 1, N_RATIONS)[ration]
    intake = measured(needs + (season + 0.3 * parity + true_rfi)[cow], 0, 1.2)
    columns = {
        "birth_date": (calved - np.rint(30.44 * age).astype(int))[cow],
        "calving_date": calved[cow],
        "parity": parity[cow],
        "age_at_calving": age.astype(int)[cow],
        "days_in_milk": days,
        "ration": [f"R{k + 1}" for k in ration],
        "intake": np.where(rng.random(len(cow)) < 0.01, np.nan, intake),
        "body_weight": weight,
        "milk": milk,
    }
    return Table.from_columns(np.asarray(animals)[cow], columns | solids)


def simulate_helper(
    genotypes: Genotypes, breeding_values: np.ndarray, *, h2: float, correlation: float, seed: int = 0
) -> np.ndarray:
    """Return a record for each animal of a cheap trait of variance 1, with that genetic correlation to another."""
    rng = np.random.default_rng([seed, 1])
    calls = packed.unpack(genotypes.calls, len(genotypes.markers))
    own = np.where(calls == packed.MISSING, 1, calls) @ rng.normal(size=calls.shape[1])
    genetic = correlation * _standardised(breeding_values) + np.sqrt(1 - correlation**2) * _standardised(own)
    return np.sqrt(h2) * genetic + rng.normal(0, np.sqrt(1 - h2), len(genetic))


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean()) / values.std()
