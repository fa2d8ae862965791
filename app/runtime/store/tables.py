"""The base of every table, and the tables that belong to no one feature."""

import secrets
import time
from datetime import UTC, datetime
from typing import Any, ClassVar, Self, TypeVar

from sqlalchemy import JSON, BigInteger, DateTime, Dialect, MetaData, Text, TypeDecorator
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column

from app.contracts.answers import timestamp

T = TypeVar("T")


class UtcTime(TypeDecorator[datetime]):
    """SQLite forgets time zones, so times are stored as plain UTC in both databases."""

    impl = DateTime
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC).replace(tzinfo=None)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=UTC)


def now() -> datetime:
    return datetime.now(UTC)


class Base(DeclarativeBase):
    """Use no auto-incremented keys: a restore copies rows, and would leave PostgreSQL's sequences behind."""

    metadata = MetaData(
        naming_convention={
            "pk": "pk_%(table_name)s",
            "ix": "ix_%(table_name)s_%(column_0_name)s",
            "uq": "uq_%(table_name)s_%(column_0_name)s",
            "fk": "fk_%(table_name)s_%(column_0_name)s",
        }
    )
    type_annotation_map: ClassVar = {
        str: Text,
        int: BigInteger,
        datetime: UtcTime,
        dict[str, Any]: JSON,
        list[str]: JSON,
    }


class Resource(Base):
    """A row that callers list, read and delete. `noun` names it in messages."""

    __abstract__ = True
    noun: ClassVar[str]
    prefix: ClassVar[str] = ""  # Of the IDs that `new` makes.
    to_let_go: ClassVar[str] = "Delete what needs it"  # Advice, when one of these keeps another row from being deleted.

    id: Mapped[str] = mapped_column(primary_key=True)
    created_at: Mapped[datetime] = mapped_column(default=now)

    @classmethod
    def new(cls, **values: Any) -> Self:
        """IDs sort by time, which is the order of lists."""
        return cls(id=f"{cls.prefix}_{time.time_ns() // 1000:013x}{secrets.token_hex(4)}", created_at=now(), **values)

    def as_answer(self, answer: type[T]) -> T:
        """The columns that a type of answer names, as that answer."""
        values = {name: getattr(self, name) for name in answer.__annotations__}
        times = {name: timestamp(value) for name, value in values.items() if isinstance(value, datetime)}
        return answer(**values | times)


class FileResource(Resource):
    """A resource with a file, `<table name>/<id>.joblib`. The hash is null until the file is in place."""

    __abstract__ = True

    sha256: Mapped[str | None]


class Dependency(Base):
    """One resource needs another, which cannot be deleted meanwhile."""

    __tablename__ = "needs"

    needed_id: Mapped[str] = mapped_column(primary_key=True)
    noun: Mapped[str] = mapped_column(primary_key=True)
    id: Mapped[str] = mapped_column(primary_key=True)


class Identity(Base):
    """One row, which ties the database to its data directory and names the version that last migrated it.

    Older versions read it to explain their refusal, so its columns must never change.
    """

    __tablename__ = "identity"

    id: Mapped[str] = mapped_column(primary_key=True)
    version: Mapped[str]


class Process(Base):
    """A running server or worker, which counts `beats` up for as long as it lives."""

    __tablename__ = "processes"

    id: Mapped[str] = mapped_column(primary_key=True)
    machine: Mapped[str]
    pid: Mapped[int]
    is_worker: Mapped[bool]
    beats: Mapped[int]


class Reply(Base):
    """The answer to a POST that carried an Idempotency-Key."""

    __tablename__ = "replies"

    id: Mapped[str] = mapped_column(primary_key=True)
    request_hash: Mapped[str]
    body: Mapped[dict[str, Any]]
    created_at: Mapped[datetime] = mapped_column(default=now, index=True)
