"""Every feature's tables. A table that is not listed here would be left out of backups; a test sees to that."""

from app.features.datasets.tables import GenotypeSet, PedigreeSet, PhenotypeSet
from app.features.herdbooks.tables import Batch, HerdBook
from app.features.keys.tables import Key, SignIn
from app.features.models.tables import ModelRow
from app.features.releases.tables import Release
from app.features.studies.tables import Study
from app.runtime.jobs.tables import Job

TABLES = (GenotypeSet, PhenotypeSet, PedigreeSet, HerdBook, Batch, ModelRow, Study, Release, Key, SignIn, Job)
