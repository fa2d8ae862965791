"""Every table. Import `Base` from here wherever the whole schema matters: migrations, the sweep and backups."""

import app.features.datasets.tables
import app.features.keys.tables
import app.features.models.tables
import app.features.releases.tables
import app.features.studies.tables  # noqa: F401
import app.runtime.jobs.tables
from app.runtime.store.tables import Base, Filed


def filed_tables() -> list[type[Filed]]:
    return [mapper.class_ for mapper in Base.registry.mappers if issubclass(mapper.class_, Filed)]
