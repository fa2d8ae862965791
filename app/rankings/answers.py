"""A ranking, and its forms as a spreadsheet. The client shares these, so they import nothing of the server."""

from typing import Any

from typing_extensions import TypedDict  # pydantic refuses typing's own before Python 3.12.

from app.spreadsheets import to_csv, to_xlsx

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
    """Rejected animals come last. Every row states the direction and the models, since rows get copied alone."""
    rows, columns = ranking_table(ranking)
    about = {"direction": ranking["direction"], "models": [term["model"] for term in ranking["releases"]]}
    return to_csv([row | about for row in rows], [*columns, *about]).encode()


def ranking_xlsx(ranking: Ranking) -> bytes:
    rows, columns = ranking_table(ranking)
    direction = {"direction": ranking["direction"]}
    sheets: dict[str, Any] = {
        "Ranking": ([row | direction for row in rows], [*columns, *direction]),
        "Releases": (ranking["releases"], list(Term.__annotations__)),
    }
    if ranking["warnings"]:
        sheets["Warnings"] = [{"warning": warning} for warning in ranking["warnings"]], ["warning"]
    return to_xlsx(sheets)


def ranking_table(ranking: Ranking, *, brief: bool = False) -> tuple[list[dict[str, Any]], list[str]]:
    """Flat rows and their columns. `brief` is for a terminal: the ranked animals, and what fits on a line."""
    names = [term["release"] for term in ranking["releases"]]
    spread = {f"{name}_{label}": (key, name) for name in names for key, label in BY_TRAIT.items()}
    ranked: list[Any] = ranking["ranking"]
    rows = [row | {column: row[key][name] for column, (key, name) in spread.items()} for row in ranked]
    if brief:
        several = ["index", "percentile", *(f"{name}_gebv" for name in names)]
        return rows, ["rank", "animal_id", *(several if len(names) > 1 else spread), "flags"]
    return rows + ranking["rejected"], ["rank", "animal_id", "index", "percentile", *spread, "flags", "reason"]
