"""Finding and deleting rows, and recording that one resource needs another."""

from typing import TypeVar

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.contracts.errors import ConflictError, NotFoundError
from app.runtime.store.tables import Need, Resource

R = TypeVar("R", bound=Resource)

ADVICE = {
    "job": "Cancel the job",
    "release": "A release keeps its model and the one before: release newer ones, or delete the release,",
}


def get(db: Session, table: type[R], id: str) -> R:
    row = db.get(table, id)
    if row is None:
        mixed_up = table.prefix and not id.startswith(f"{table.prefix}_")
        advice = f"Its ID would start with {table.prefix}_" if mixed_up else "It may have been deleted; check the list"
        raise NotFoundError(f"There is no {table.noun} {id[:80]!r}. {advice}.")
    return row


def need(db: Session, row: Resource, needed_ids: list[str]) -> None:
    """Record all that `row` needs now, in place of what it needed before."""
    db.execute(sa.delete(Need).where(Need.noun == row.noun, Need.id == row.id))
    db.add_all(Need(needed_id=needed_id, noun=row.noun, id=row.id) for needed_id in set(needed_ids))


def delete(db: Session, row: Resource) -> None:
    users = db.scalars(sa.select(Need).where(Need.needed_id == row.id).order_by(Need.noun, Need.id)).all()
    if users:
        names = ", ".join(f"{user.noun} {user.id}" for user in users[:10])
        more = f" and {len(users) - 10} more" if len(users) > 10 else ""
        advice = ADVICE.get(users[0].noun, "Delete what needs it")
        raise ConflictError(f"The {row.noun} {row.id} is needed by {names}{more}. {advice} first.")
    need(db, row, [])
    db.delete(row)
