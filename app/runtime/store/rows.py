"""Finding and deleting rows, and recording that one resource needs another."""

from collections.abc import Sequence
from typing import TypeVar

import sqlalchemy as sa
from sqlalchemy.orm import Session

from app.contracts.errors import ConflictError, NotFoundError
from app.core.errors import InputError
from app.runtime.store.tables import Dependency, Resource

R = TypeVar("R", bound=Resource)


def get(db: Session, table: type[R], id: str) -> R:
    row = db.get(table, id)
    if row is None:
        mixed_up = table.prefix and not id.startswith(f"{table.prefix}_")
        advice = f"Its ID would start with {table.prefix}_" if mixed_up else "It may have been deleted; check the list"
        raise NotFoundError(f"There is no {table.noun} {id[:80]!r}. {advice}.")
    return row


def named_in_request(db: Session, table: type[R], id: str) -> R:
    """A wrong ID in a body is a fault of the request (422); only one in the address is a 404."""
    try:
        return get(db, table, id)
    except NotFoundError as error:
        raise InputError(str(error)) from None


def set_dependencies(db: Session, row: Resource, needed_ids: list[str]) -> None:
    """Record all that `row` needs now, in place of what it needed before."""
    db.execute(sa.delete(Dependency).where(Dependency.noun == row.noun, Dependency.id == row.id))
    db.add_all(Dependency(needed_id=needed_id, noun=row.noun, id=row.id) for needed_id in set(needed_ids))


def delete(db: Session, row: Resource, tables: Sequence[type[Resource]]) -> None:
    """Delete the row, unless one in any of `tables` needs it."""
    users = db.scalars(
        sa.select(Dependency).where(Dependency.needed_id == row.id).order_by(Dependency.noun, Dependency.id)
    ).all()
    if users:
        names = ", ".join(f"{user.noun} {user.id}" for user in users[:10])
        more = f" and {len(users) - 10} more" if len(users) > 10 else ""
        advice = next(table.to_let_go for table in tables if table.noun == users[0].noun)
        raise ConflictError(f"The {row.noun} {row.id} is needed by {names}{more}. {advice} first.")
    set_dependencies(db, row, [])
    db.delete(row)
