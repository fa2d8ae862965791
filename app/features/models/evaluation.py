"""The GEBVs of every animal that a model knows, and their trend."""

import math
from typing import Any

import numpy as np

from app.contracts.digits import evaluation_decimals, for_file
from app.contracts.errors import ConflictError
from app.contracts.models import TrendYear
from app.core.scoring.evaluation import Evaluation
from app.features.datasets.pedigrees import population_columns
from app.features.models.notices import gebv_warnings
from app.features.models.particulars import Particulars
from app.features.models.schemas import AnimalQuery
from app.features.models.service import LoadedModel


def evaluation_of(loaded: LoadedModel) -> Evaluation:
    return _present(loaded, loaded.model.evaluation)


def select_animals(evaluation: Evaluation, query: AnimalQuery) -> np.ndarray:
    """Return the rows that match every filter, in the order asked for. What is unknown matches none."""
    population = evaluation.population
    wanted = np.ones(len(population), bool)
    if query.animal_id:
        wanted &= population.animals == query.animal_id
    if query.breed:
        wanted &= population.breed_in_capitals == query.breed.upper()
    if query.genotyped is not None:
        wanted &= evaluation.genotyped == query.genotyped
    if query.filters:
        wanted &= Particulars.of(population, np.arange(len(population))).matching(query)
    rows = np.flatnonzero(wanted)
    if query.order is None:
        return rows
    sign = -1 if query.order == "highest" else 1
    return rows[np.argsort(sign * evaluation.gebv[rows], kind="stable")]


def animal_columns(evaluation: Evaluation, rows: np.ndarray) -> dict[str, list[Any]]:
    known = population_columns(evaluation.population, rows)
    figures = {
        "animal_id": known["animal_id"],
        "gebv": _numbers(evaluation.gebv[rows]),
        "reliability": _numbers(evaluation.reliability[rows]),
        "parent_average": _numbers(evaluation.parent_average[rows]),
        "inbreeding": _numbers(evaluation.inbreeding[rows]),
        "genotyped": evaluation.genotyped[rows].tolist(),
        "records": evaluation.records[rows].tolist(),
        "progeny": evaluation.progeny[rows].tolist(),
    }
    return figures | {name: known[name] for name in ("sire", "dam", "sex", "born", "herd", "breed")}


def csv_columns(loaded: LoadedModel, rows: np.ndarray) -> dict[str, list[Any]]:
    """As `animal_columns`, but rounded. Every row has the model's warnings, since rows get copied alone."""
    columns = animal_columns(evaluation_of(loaded), rows)
    for name, decimals in evaluation_decimals(loaded.summary.genetic_sd).items():
        columns[name] = [for_file(value, decimals) for value in columns[name]]
    columns["warnings"] = [" ".join(gebv_warnings(loaded.summary))] * len(rows)
    return columns


def trend_rows(loaded: LoadedModel) -> list[TrendYear]:
    trend = _present(loaded, loaded.model.state.evaluation).trend()  # The stored one, as this needs no reliabilities.
    if not len(trend.years):
        raise ConflictError(f"The model {loaded.id} knows no animal's birth. Train on a pedigree with dates or years.")
    return [
        {"born": int(year), "animals": int(n_animals), "gebv": float(gebv), "inbreeding": float(inbreeding)}
        for year, n_animals, gebv, inbreeding in zip(*trend, strict=True)
    ]


def _present(loaded: LoadedModel, evaluation: Evaluation | None) -> Evaluation:
    if evaluation is None:
        raise ConflictError(f"The model {loaded.id} is from herdcast 0.1.0, which kept no evaluation. Train it again.")
    return evaluation


def _numbers(values: np.ndarray) -> list[float | None]:
    return [None if math.isnan(value) else value for value in values.tolist()]
