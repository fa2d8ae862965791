"""What a model says against itself, and how much of that and of its summary each role may read."""

from dataclasses import asdict
from typing import Any

from app.contracts.notices import Notice, readable
from app.contracts.roles import Role


def notices_of(summary: dict[str, Any]) -> list[Notice]:
    return [Notice(item["code"], item["text"], Role(item["role"])) for item in summary["notices"]]


def gebv_warnings(summary: dict[str, Any]) -> list[str]:
    """The sentences about the model as a whole, which go wherever its GEBVs do."""
    return readable(notices_of(summary), Role.PREDICT)


def summary_for(role: Role, summary: dict[str, Any]) -> dict[str, Any]:
    """The summary as this role may see it, with its notices' sentences as `warnings`."""
    notices = notices_of(summary)
    shown = [notice for notice in notices if role.includes(notice.role)]
    if n_hidden := len(notices) - len(shown):
        text = f"It takes a train key to read {n_hidden} of this model's warnings, which may name animals or records."
        shown.append(Notice.for_all("hidden", text))
    seen = summary | {"notices": [asdict(notice) for notice in shown], "warnings": readable(shown, role)}
    if not role.includes(Role.TRAIN):
        seen["effects"] = None  # The estimate for a class of one animal gives its record away.
    return seen
