"""Every kind of job."""

from app.features.models.service import TRAINING
from app.features.studies.service import STUDY

JOB_KINDS = (TRAINING, STUDY)
