"""Accuracy on simulated herds, whose true breeding values are known. Each function returns a table, header first."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from app.core.simulation import Herd, simulate_herd
from tests.core.herds import r, subset, trained

N_RECORDS, N_MARKERS = 1000, 4000
CALVES = slice(N_RECORDS, None)
TRAITS: dict[str, dict[str, Any]] = {
    "polygenic": {},
    "five major genes": {"major": 0.5},
    "dominance and litters": {"h2": 0.3, "dominance": 0.15, "litter": 0.15},
    "h² of 0.1": {"h2": 0.1},
}
METHODS: dict[str, dict[str, Any]] = {name: {"method": name} for name in ("bayes_b", "bayes_r", "auto")}
METHODS["additive stacking"] = {"method": "stacking", "options": {"additive_only": True}}


def methods() -> list[list[str]]:
    lines = [["trait", "gblup, r", *(f"{name}, gain" for name in METHODS)]]
    for label, trait in TRAITS.items():
        herds = list(_herds(8, **trait))
        gblup = np.array([_accuracy(herd) for herd in herds])
        gains = [[_accuracy(herd, **request) for herd in herds] - gblup for request in METHODS.values()]
        lines.append([label, f"{gblup.mean():.3f}", *map(mean_and_error, gains)])
    return lines


def effects() -> list[list[str]]:
    changes, rng = [], np.random.default_rng(0)
    for herd in _herds(20):
        pens, ages = rng.integers(25, size=N_RECORDS), rng.normal(size=N_RECORDS)
        columns = {"y": herd.phenotypes[:N_RECORDS] + rng.normal(size=25)[pens] + ages, "pen": pens, "age": ages}
        requests = {}, {"fixed": ["pen"], "covariates": ["age"]}, {"random": ["pen"], "covariates": ["age"]}
        changes.append(np.subtract([_accuracy(herd, columns, **request) for request in requests], _accuracy(herd)))
    return [["undeclared", "pen fixed, age a covariate", "pen random"], [*map(mean_and_error, np.transpose(changes))]]


def reliability() -> list[list[str]]:
    steps, found = {"full": 1, "a fifth": 5, "a tenth": 10}, []
    for herd in _herds(30):
        model, true = _model(herd), herd.breeding_values[CALVES]
        chips = [model.predict(subset(herd.genotypes, CALVES, np.arange(0, N_MARKERS, k))) for k in steps.values()]
        found.append([[chip.reliability.mean(), r(chip.gebv, true) ** 2] for chip in chips])
    rows = [[name, f"{told:.3f}", f"{real:.3f}"] for name, (told, real) in zip(steps, np.mean(found, 0), strict=True)]
    return [["chip", "mean reliability", "realised r²"], *rows]


def _herds(count: int, **trait: Any) -> Iterator[Herd]:
    return (simulate_herd(N_RECORDS * 5 // 4, N_MARKERS, seed=1000 + k, **trait) for k in range(count))


def _model(herd: Herd, columns: dict[str, np.ndarray] | None = None, **request: Any) -> Any:
    parents = subset(herd.genotypes, slice(N_RECORDS))
    return trained(parents, columns or {"y": herd.phenotypes[:N_RECORDS]}, **request)[1]


def _accuracy(herd: Herd, columns: dict[str, np.ndarray] | None = None, **request: Any) -> float:
    found = _model(herd, columns, **request).predict(subset(herd.genotypes, CALVES))
    return r(found.gebv, herd.breeding_values[CALVES])


def mean_and_error(values: np.ndarray) -> str:
    return f"{values.mean():+.3f} ± {2 * values.std(ddof=1) / len(values) ** 0.5:.3f}"
