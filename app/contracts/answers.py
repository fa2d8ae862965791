"""What all answers share. They are TypedDicts, so that the client has their types without importing pydantic."""

from collections.abc import Iterable
from datetime import datetime
from typing import Generic, TypeVar

from typing_extensions import TypedDict  # pydantic refuses typing's own before Python 3.12.

T = TypeVar("T")


def documented(answer: type[T]) -> type[T]:
    """Have the API's docs show the string under each field, and let through any field that is not declared."""
    answer.__pydantic_config__ = {"use_attribute_docstrings": True, "extra": "allow"}  # type: ignore[attr-defined]
    return answer


class ResourceRead(TypedDict):
    id: str
    created_at: str


@documented
class Page(TypedDict, Generic[T]):
    items: list[T]
    next: str | None
    """Pass it as `cursor` for the next page; null on the last."""


@documented
class TablePage(Page[T], Generic[T]):
    total: int
    """The rows in all pages."""


class Rejection(TypedDict):
    animal_id: str
    reason: str


def timestamp(time: datetime) -> str:
    return time.isoformat().replace("+00:00", "Z")


def by_reason(rejected: Iterable[Rejection]) -> list[tuple[str, list[str]]]:
    """Return each reason with its animals, the commonest first."""
    animals: dict[str, list[str]] = {}
    for row in rejected:
        animals.setdefault(row["reason"], []).append(row["animal_id"])
    return sorted(animals.items(), key=lambda item: -len(item[1]))
