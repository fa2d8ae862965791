"""Roles, from the weakest up. Each includes those before it."""

from dataclasses import dataclass
from enum import StrEnum


class Role(StrEnum):
    PREDICT = "predict"
    TRAIN = "train"
    ADMIN = "admin"

    def includes(self, other: "Role") -> bool:
        order = list(Role)
        return order.index(self) >= order.index(other)


@dataclass(frozen=True)
class Caller:
    key_id: str
    role: Role
