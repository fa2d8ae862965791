"""Bring a database to this version's schema, and check that it belongs with the data directory."""

import re
import secrets
from importlib.metadata import version
from pathlib import Path

from alembic import command
from alembic.config import Config
from alembic.runtime.migration import MigrationContext
from alembic.script import ScriptDirectory
from sqlalchemy import select
from sqlalchemy.orm import Session

from app.contracts.errors import StorageError
from app.runtime.store.files import Files
from app.runtime.store.tables import Identity

IDENTITY = re.compile(r"[0-9a-f]{32}|")  # Empty if a first start was killed while writing it.
VERSION = version("herdcast")
PACKAGE = Path(__file__).parents[2]
# The wheel carries the migrations inside the package; a checkout has them beside it.
MIGRATIONS = PACKAGE / "migrations" if (PACKAGE / "migrations").is_dir() else PACKAGE.parent / "migrations"


def is_current(db: Session) -> bool:
    """Whether the schema is this version's. One from a newer version is refused."""
    scripts = ScriptDirectory(MIGRATIONS)
    revision = MigrationContext.configure(db.connection()).get_current_revision()
    if revision is not None and revision not in {script.revision for script in scripts.walk_revisions()}:
        newer = db.scalar(select(Identity.version))
        raise StorageError(
            f"This data was written by herdcast {newer} (schema {revision}), which is newer than this one, {VERSION}. "
            f"Install herdcast {newer} or later, or restore a backup from before the upgrade."
        )
    return revision == scripts.get_current_head()


def migrate(db: Session) -> None:
    """Migrate inside the caller's transaction: all or nothing, and one process at a time."""
    if is_current(db):
        return
    config = Config(attributes={"connection": db.connection()})
    config.set_main_option("script_location", str(MIGRATIONS).replace("%", "%%"))
    command.upgrade(config, "head")
    if identity := db.scalar(select(Identity)):
        identity.version = VERSION


def check_names_are_free(files: Files) -> None:
    """Refuse a directory in which somebody else's file has a name that we would overwrite or delete."""
    identity = files.read_identity()
    if identity is None and files.reserve.exists():
        name = files.reserve.name
    elif identity is not None and not IDENTITY.fullmatch(identity):
        name = "identity"
    else:
        return
    raise StorageError(
        f"{files.root} holds a file called {name} that herdcast does not know as its own. Give --data-dir a new "
        "directory, or move that file away."
    )


def pair(db: Session, files: Files) -> None:
    """Tie a new database to a directory that holds no data, and refuse any other mixture."""
    identity = db.scalar(select(Identity))
    if identity is None and not files.stored():
        # An identity that is there stays, so that the database which wrote it can still come back.
        identity = Identity(id=files.read_identity() or secrets.token_hex(16), version=VERSION)
        db.add(identity)
        files.write_identity(identity.id)
    if identity is None or identity.id != files.read_identity():
        raise StorageError(
            f"The data directory {files.root} and the database do not belong together. Check --data-dir and "
            "HERDCAST_DATABASE_URL. To move to another database, use `herdcast backup` and `herdcast restore`."
        )
