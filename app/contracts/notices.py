"""Warnings with a code for logic to test, and the role that may read them."""

from collections.abc import Iterable
from dataclasses import dataclass

from app.contracts.roles import Role

CANNOT_RANK = "cannot_rank"  # The heritability, or the validation, shows nothing to rank animals by.
NOT_VALIDATED = "not_validated"
NOT_CONVERGED = "not_converged"


@dataclass(frozen=True)
class Notice:
    """`text` may name animals and quote their records, so it takes a train key to read unless `role` says otherwise."""

    code: str
    text: str
    role: Role = Role.TRAIN

    @classmethod
    def for_all(cls, code: str, text: str) -> "Notice":
        """A notice about the model as a whole, which goes out with every GEBV of that model."""
        return cls(code, text, Role.PREDICT)


def readable(notices: Iterable[Notice], role: Role) -> list[str]:
    """Return the sentences that a role may read."""
    return [notice.text for notice in notices if role.includes(notice.role)]
