from typing import Any

from sqlalchemy import JSON
from sqlalchemy.orm import Mapped, mapped_column

from app.runtime.store.tables import Resource


class Release(Resource):
    """The ID is the release's name. `history` has every switch, oldest first, as {action, model, at, key_id}."""

    __tablename__ = "releases"
    noun = "release"
    to_let_go = "A release keeps its model and the one before: release newer ones, or delete the release,"

    history: Mapped[list[dict[str, Any]]] = mapped_column(JSON)

    @property
    def models(self) -> list[str]:
        """The models that rollbacks would pass through, ending with the current one."""
        stack: list[str] = []
        for switch in self.history:
            if switch["action"] == "rollback":
                stack.pop()
            else:
                stack.append(switch["model"])
        return stack

    @property
    def model(self) -> str:
        return self.history[-1]["model"]

    @property
    def previous(self) -> str | None:
        return next(reversed(self.models[:-1]), None)
