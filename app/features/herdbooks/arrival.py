"""What comes of adding a batch."""

from dataclasses import dataclass, field
from typing import Any

from app.contracts.samples import PARENT_FOUND, Finding
from app.features.herdbooks.ledger import Ledger

MAX_LISTED = 1000


@dataclass(frozen=True, eq=False)
class Arrival:
    """`ledger` has the batch, and `state` is for the batch's file. `checks` are its doubts and the parents found."""

    ledger: Ledger
    new: int
    changed: int
    unchanged: int
    changes: list[Finding]
    checks: list[Finding]
    warnings: list[str] = field(default_factory=list)
    state: dict[str, Any] = field(default_factory=dict)

    @property
    def doubts(self) -> list[Finding]:
        return [item for item in self.checks if item["code"] != PARENT_FOUND]

    @property
    def findings(self) -> dict[str, list[Finding]]:
        """The parents found for doubtful animals come first, so that the limit does not cut them off."""
        doubtful = {item["animal_id"] for item in self.doubts}
        parents = [item for item in self.checks if item["code"] == PARENT_FOUND]
        parents.sort(key=lambda item: item["animal_id"] not in doubtful)
        lists = {"changes": self.changes, "doubts": self.doubts, "parents_found": parents}
        return {name: items[:MAX_LISTED] for name, items in lists.items()}
