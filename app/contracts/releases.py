"""What the release routes answer."""

from typing import Literal

from typing_extensions import TypedDict

from app.contracts.answers import Rejection


class Switch(TypedDict):
    """`model` is what the release pointed at afterwards, and `key_id` names the key that made the switch."""

    action: Literal["release", "rollback"]
    model: str
    at: str
    key_id: str


class ReleaseRead(TypedDict):
    """`id` is the name. `previous` is the model that a rollback returns to. `history` is oldest first."""

    id: str
    name: str
    model: str
    previous: str | None
    trait: str
    better: str | None
    predicts: str
    history: list[Switch]
    warnings: list[str]


class Side(TypedDict):
    """One model, and the mean and standard deviation of its GEBVs for these animals.

    `correlation` is from its validation, and is within populations where its reference has several.
    """

    model: str
    correlation: float | None
    mean: float
    sd: float


class Mover(TypedDict):
    animal_id: str
    old_rank: int
    new_rank: int
    old_gebv: float
    new_gebv: float


class Comparison(TypedDict):
    """`top_overlap` is the share of the best tenth that both models pick. `spread_ratio` is the new SD over the old.

    `rank_correlation` is Spearman's. `movers` are those whose rank changes most.
    """

    animals: int
    direction: str
    old: Side
    new: Side
    rank_correlation: float
    top_overlap: float
    mean_shift: float
    spread_ratio: float
    movers: list[Mover]
    rejected: list[Rejection]
    warnings: list[str]
