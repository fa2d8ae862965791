"""How much of a model's summary, and of what it says against itself, each role may read."""

from app.contracts.notices import Notice, readable
from app.contracts.roles import Role
from app.contracts.summaries import ModelSummary


def gebv_warnings(summary: ModelSummary) -> list[str]:
    """The sentences about the model as a whole, which go wherever its GEBVs do."""
    return readable(summary.notices, Role.PREDICT)


def summary_for(role: Role, summary: ModelSummary) -> ModelSummary:
    """A predict key gets no `effects`, since the estimate for a class of one animal gives its record away."""
    shown = [notice for notice in summary.notices if role.includes(notice.role)]
    if n_hidden := len(summary.notices) - len(shown):
        text = f"It takes a train key to read {n_hidden} of this model's warnings, which may name animals or records."
        shown.append(Notice.for_all("hidden", text))
    effects = summary.effects if role.includes(Role.TRAIN) else []
    return summary.model_copy(update={"notices": shown, "effects": effects})
