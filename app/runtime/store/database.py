"""Transactions, the same on SQLite and PostgreSQL: any number of readers, and one writer at a time."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import pydantic_core
from sqlalchemy import URL, create_engine, event, exc, make_url, text
from sqlalchemy.orm import Session

from app.contracts.errors import StorageError
from app.runtime.settings import Settings

SQLITE_FILE = "herdcast.db"
OUTAGES = (exc.OperationalError, exc.TimeoutError)  # Unreachable, full, or too busy.
WRITE_LOCK = 0x68657264  # Any number that no other user of the database takes as an advisory lock.
TAKE_TURN = {
    "sqlite": text("BEGIN IMMEDIATE"),
    # The timeouts keep a frozen or cut-off process from holding up the others for good.
    "postgresql": text(
        "SET LOCAL idle_in_transaction_session_timeout = '20s'; SET LOCAL lock_timeout = '30s'; "
        f"SELECT pg_advisory_xact_lock({WRITE_LOCK})"
    ),
}


def log_failure(log: logging.Logger, message: str, error: Exception) -> None:
    """An outage fails every call while it lasts, so it gets its cause alone: tracebacks would flood the log."""
    if isinstance(error, OUTAGES):
        log.error(message, extra={"fields": {"cause": str(getattr(error, "orig", error))}})
    else:
        log.error(message, exc_info=error)


def database_url(settings: Settings) -> URL:
    if settings.database_url is None:
        return URL.create("sqlite", database=str(settings.data_dir.resolve() / SQLITE_FILE))
    advice = "HERDCAST_DATABASE_URL must look like postgresql://USER:PASSWORD@HOST/DATABASE or sqlite:///PATH."
    try:
        url = make_url(settings.database_url.get_secret_value())
    except (exc.ArgumentError, ValueError):
        raise StorageError(advice) from None
    if url.get_backend_name() in ("postgres", "postgresql"):
        return url.set(drivername="postgresql+psycopg")
    if url.get_backend_name() != "sqlite" or url.database in (None, "", ":memory:"):
        raise StorageError(advice)
    return url


class Database:
    def __init__(self, url: URL) -> None:
        sqlite = url.get_backend_name() == "sqlite"
        self.engine = create_engine(
            url,
            pool_size=8,
            max_overflow=8,
            pool_pre_ping=not sqlite,
            hide_parameters=True,
            connect_args={"timeout": 30} if sqlite else {"connect_timeout": 10, "prepare_threshold": None},
            json_serializer=lambda value: pydantic_core.to_json(value, inf_nan_mode="null").decode(),
        )
        # Ahead of SQLAlchemy's own first queries.
        event.listen(self.engine, "connect", _configure_sqlite if sqlite else _configure_postgresql, insert=True)

    def url_for_others(self) -> str:
        """For a library that makes its own connections, which need the same encoding as ours."""
        url = self.engine.url
        if self.engine.dialect.name == "postgresql":
            with self.read() as db:
                url = url.update_query_dict({"client_encoding": db.scalar(text("SHOW client_encoding"))})
        return url.render_as_string(hide_password=False)

    def read(self) -> Session:
        """Use as `with database.read() as db`. Rows stay readable afterwards."""
        return Session(self.engine)

    @contextmanager
    def write(self) -> Iterator[Session]:
        """Wait for the turn to write, and commit at the end.

        Writers never overlap, in any process, so what one has checked stays true until it commits. Keep it short.
        """
        with Session(self.engine, expire_on_commit=False) as db, db.begin():
            db.execute(TAKE_TURN[self.engine.dialect.name])
            yield db


def _configure_postgresql(connection: Any, _: Any) -> None:
    """A SQL_ASCII database keeps whatever bytes it is given, and psycopg returns bytes unless told what they are."""
    if connection.info.parameter_status("client_encoding") == "SQL_ASCII":
        connection.execute("SET client_encoding TO 'UTF8'")
        connection.commit()


def _configure_sqlite(connection: Any, _: Any) -> None:
    connection.isolation_level = None  # `write` begins transactions itself.
    for pragma in ("journal_mode = WAL", "synchronous = FULL", "foreign_keys = ON"):
        connection.execute(f"PRAGMA {pragma}")
