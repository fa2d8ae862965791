"""Every table. Import `Base` from here wherever the whole schema matters: migrations, the sweep and backups."""

import app.datasets.tables
import app.jobs.tables
import app.keys.tables
import app.models.tables
import app.releases.tables
import app.studies.tables  # noqa: F401
from app.store.tables import Base, Filed


def filed_tables() -> list[type[Filed]]:
    return [mapper.class_ for mapper in Base.registry.mappers if issubclass(mapper.class_, Filed)]
