"""A ranking, and its forms as a spreadsheet. The client shares these, so they import nothing of the server."""

from typing import Any

from typing_extensions import TypedDict  # pydantic refuses typing's own before Python 3.12.

from app.contracts.flags import flag_notes
from app.contracts.spreadsheets import to_csv, to_xlsx

Table = tuple[list[dict[str, Any]], list[str]]  # Rows and columns.

BY_TRAIT = {"gebvs": "gebv", "percentiles": "percentile", "reliabilities": "reliability"}


class Term(TypedDict):
    """One release in the index, and the model that it pointed at."""

    release: str
    model: str
    trait: str
    better: str | None
    predicts: str
    weight: float


class Ranked(TypedDict):
    """A percentile is the percentage of the reference that the animal beats, in the direction of the ranking."""

    animal_id: str
    rank: int
    index: float
    percentile: float | None
    gebvs: dict[str, float]
    percentiles: dict[str, float]
    reliabilities: dict[str, float]
    flags: list[str]


class Ranking(TypedDict):
    """Highest index first. `animals` counts all that were ranked, those beyond `top` included."""

    direction: str
    releases: list[Term]
    animals: int
    ranking: list[Ranked]
    rejected: list[dict[str, str]]
    warnings: list[str]


def ranking_csv(ranking: Ranking) -> bytes:
    return to_csv(*_sheet(ranking)).encode()


def ranking_xlsx(ranking: Ranking) -> bytes:
    sheets: dict[str, Any] = {"Ranking": _sheet(ranking), "Releases": (ranking["releases"], list(Term.__annotations__))}
    if cautions := ranking["warnings"] + flag_notes(ranking["ranking"]):
        sheets["Warnings"] = [{"warning": caution} for caution in cautions], ["warning"]
    return to_xlsx(sheets)


def ranking_brief(ranking: Ranking) -> Table:
    """The ranked animals, with the columns that fit on a terminal's line."""
    (rows, by_trait), names = _flat(ranking), [term["release"] for term in ranking["releases"]]
    figures = ["index", "percentile", *(f"{name}_gebv" for name in names)] if len(names) > 1 else by_trait
    return rows, ["rank", "animal_id", *figures, "flags"]


def _sheet(ranking: Ranking) -> Table:
    """Rejected animals come last. Every row has the direction, models and warnings, since rows get copied alone."""
    rows, by_trait = _flat(ranking)
    about = {
        "direction": ranking["direction"],
        "models": [term["model"] for term in ranking["releases"]],
        "warnings": " ".join(ranking["warnings"]),
    }
    columns = ["rank", "animal_id", "index", "percentile", *by_trait, "flags", "reason", *about]
    return [row | about for row in rows + ranking["rejected"]], columns


def _flat(ranking: Ranking) -> Table:
    """The ranked rows with a column for each release's GEBV, percentile and reliability; and those columns."""
    names = [term["release"] for term in ranking["releases"]]
    spread = {f"{name}_{label}": (key, name) for name in names for key, label in BY_TRAIT.items()}
    ranked: list[Any] = ranking["ranking"]
    return [row | {column: row[key][name] for column, (key, name) in spread.items()} for row in ranked], list(spread)
