"""What the commands that work on the data directory share."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from app.contracts.errors import ServiceError, StorageError

if TYPE_CHECKING:
    from app.runtime.settings import Settings
    from app.runtime.store.store import Store

DataDir = Annotated[Path | None, typer.Option(help="Where everything is stored.", show_default="./models_store")]


def load_settings(**options: Any) -> "Settings":
    """Options that were given win over the HERDCAST_* variables."""
    from pydantic import ValidationError

    from app.runtime.settings import Settings, set_kernel_cache

    try:
        settings = Settings(**{name: value for name, value in options.items() if value is not None})
    except ValidationError as error:
        faults = [f"HERDCAST_{str(item['loc'][0]).upper()}: {item['msg']}." for item in error.errors()]
        raise ServiceError(" ".join(faults)) from None
    set_kernel_cache(settings.data_dir)
    return settings


@contextlib.contextmanager
def using_store(settings: "Settings") -> Iterator["Store"]:
    """A store, not yet opened. What goes wrong with the disk or the database becomes one sentence."""
    from sqlalchemy.exc import DatabaseError

    from app.features.all_tables import TABLES
    from app.runtime.store.store import Store

    store = Store(settings, TABLES)
    try:
        yield store
    except DatabaseError as error:
        raise StorageError(f"The database {store.engine.url} cannot be used: {error.orig}") from None
    except OSError as error:
        raise StorageError(f"A file or directory cannot be used: {error}") from None
    finally:
        store.close()
