"""The database and the data directory together: what every service function is given."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

from app.contracts.errors import StorageError
from app.runtime.settings import Settings
from app.runtime.store import rows, scratch, upgrade
from app.runtime.store.database import SQLITE_FILE, Database, database_url
from app.runtime.store.derived import Derived
from app.runtime.store.files import Files
from app.runtime.store.memory import Memory
from app.runtime.store.shared_work import SharedWork
from app.runtime.store.tables import FileResource, Resource

R = TypeVar("R", bound=Resource)
T = TypeVar("T")


class Store(Database):
    def __init__(self, settings: Settings, tables: Sequence[type[Resource]]) -> None:
        """`tables` are those of all the features."""
        super().__init__(database_url(settings))
        self.settings = settings
        self.tables = tables
        self.process_id = scratch.new_token()
        self.files = Files(
            settings.data_dir, tables, process_id=self.process_id, max_cached_bytes=settings.max_cached_bytes
        )
        self.derived = Derived(self.files.root)
        self.shared_work = SharedWork()
        self.memory = Memory()

    def open(self) -> None:
        """Create or upgrade the database and the directory."""
        self.files.check_not_restoring()
        self.make_directory()
        with self.write() as db:
            upgrade.migrate(db)
            upgrade.pair(db, self.files)

    def make_directory(self) -> None:
        self.files.root.mkdir(parents=True, exist_ok=True, mode=0o700)
        upgrade.check_names_are_free(self.files)
        if self.files.is_full():
            self.files.tend_reserve()
        if self.settings.database_url is None:
            (self.files.root / SQLITE_FILE).touch(mode=0o600)  # The directory may be older, and open to all.

    def close(self) -> None:
        self.engine.dispose()

    def get(self, table: type[R], id: str) -> R:
        with self.read() as db:
            return rows.get(db, table, id)

    def load(self, row: FileResource, build: Callable[[dict[str, Any]], T]) -> T:
        """Return `build(state)` for the row's file, which is checked and cached."""
        try:
            return self.files.load(row, build)
        except StorageError:
            self.get(type(row), row.id)  # It may just have been deleted, which is no fault.
            raise

    def read_file(self, row: FileResource) -> dict[str, Any]:
        """Return the state in the row's file, which is checked but not cached."""
        return self.files.read(row)[0]

    def delete(self, table: type[Resource], id: str) -> None:
        """Delete a resource and its file, unless another needs it."""
        with self.write() as db:
            row = rows.get(db, table, id)
            rows.delete(db, row, self.tables)
            if isinstance(row, FileResource):
                self.files.withdraw(db, row)
        self.remove_orphans()

    def remove_orphans(self) -> None:
        """Remove what was derived from files that have been deleted."""
        self.derived.remove_orphans({path.stem for path in self.files.stored()})
