from app.core.training.spec import StudySpec
from app.features.models.schemas import TrainingData


class StudyCreate(TrainingData, StudySpec):
    pass
