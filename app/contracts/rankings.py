"""A ranking, and its forms as a spreadsheet."""

import math
from typing import Any

from typing_extensions import TypedDict

from app.contracts import digits
from app.contracts.answers import Rejection
from app.contracts.flags import flag_notes
from app.contracts.spreadsheets import to_csv, to_xlsx

Sheet = tuple[list[dict[str, Any]], list[str]]  # Rows and columns.

PARTICULARS = ["sex", "born", "herd", "sire", "dam"]
BY_TRAIT = {"gebvs": "gebv", "percentiles": "percentile", "reliabilities": "reliability"}


class IndexTrait(TypedDict):
    """One release in the index, and the model that it pointed at."""

    release: str
    model: str
    trait: str
    better: str | None
    predicts: str
    weight: float
    genetic_sd: float


class Ranked(TypedDict):
    """A percentile is the percentage of the reference that the animal beats, in the direction of the ranking.

    `reliability` is the index's: the traits' own, each weighted by its share of the goal's genetic variance.
    """

    animal_id: str
    rank: int
    index: float
    percentile: float | None
    reliability: float
    gebvs: dict[str, float]
    percentiles: dict[str, float]
    reliabilities: dict[str, float]
    flags: list[str]
    sex: str | None
    born: str | None
    herd: str | None
    sire: str | None
    dam: str | None


class Ranking(TypedDict):
    """Highest index first. `animals` counts all that passed the `filters`, those beyond `top` included."""

    direction: str
    releases: list[IndexTrait]
    filters: dict[str, str]
    animals: int
    ranking: list[Ranked]
    rejected: list[Rejection]
    warnings: list[str]


def ranking_csv(ranking: Ranking) -> bytes:
    return to_csv(*_sheet(ranking)).encode()


def ranking_xlsx(ranking: Ranking) -> bytes:
    sheets: dict[str, Any] = {
        "Ranking": _sheet(ranking),
        "Releases": (ranking["releases"], list(IndexTrait.__annotations__)),
    }
    if cautions := ranking["warnings"] + flag_notes(ranking["ranking"]):
        sheets["Warnings"] = [{"warning": caution} for caution in cautions], ["warning"]
    return to_xlsx(sheets, ranking_decimals(ranking))


def ranking_brief(ranking: Ranking) -> Sheet:
    """The ranked animals, with the columns that fit on a terminal's line."""
    rows, by_trait = _flat(ranking)
    names = [term["release"] for term in ranking["releases"]]
    figures = (
        ["index", "percentile", "reliability", *(f"{name}_gebv" for name in names)] if len(names) > 1 else by_trait
    )
    return rows, ["rank", "animal_id", *figures, *PARTICULARS, "flags"]


def ranking_decimals(ranking: Ranking) -> digits.Decimals:
    """For each column of figures, the decimals that people are shown."""
    terms = ranking["releases"]
    index_sd = math.hypot(*(term["weight"] * term["genetic_sd"] for term in terms))
    found = {
        "index": digits.gebv_decimals(index_sd),
        "percentile": digits.PERCENTILE,
        "reliability": digits.RELIABILITY,
    }
    for term in terms:
        name = term["release"]
        found[f"{name}_gebv"] = digits.gebv_decimals(term["genetic_sd"])
        found[f"{name}_percentile"] = digits.PERCENTILE
        found[f"{name}_reliability"] = digits.RELIABILITY
    return found


def _sheet(ranking: Ranking) -> Sheet:
    """Rejected animals come last. Every row has the direction, models and warnings, since rows get copied alone."""
    rows, by_trait = _flat(ranking)
    about = {
        "direction": ranking["direction"],
        "models": [term["model"] for term in ranking["releases"]],
        "warnings": " ".join(ranking["warnings"]),
    }
    columns = ["rank", "animal_id", "index", "percentile", *by_trait, "flags", "reason", *about]
    columns += ["reliability", *PARTICULARS]  # Last, for the programs that count columns.
    rows = digits.rows_for_file(rows, ranking_decimals(ranking))
    return [{**row, **about} for row in (*rows, *ranking["rejected"])], columns


def _flat(ranking: Ranking) -> Sheet:
    """The ranked rows with a column for each release's GEBV, percentile and reliability; and those columns."""
    names = [term["release"] for term in ranking["releases"]]
    spread = {f"{name}_{label}": (key, name) for name in names for key, label in BY_TRAIT.items()}
    ranked: list[Any] = ranking["ranking"]
    return [row | {column: row[key][name] for column, (key, name) in spread.items()} for row in ranked], list(spread)
