from app.contracts.summaries import ModelSummary
from app.runtime.jobs.tables import Product
from app.runtime.store.tables import FileResource


class ModelRow(Product, FileResource):
    __tablename__ = "models"
    noun = "model"
    prefix = "mod"

    def read_summary(self, *, with_effects: bool = False) -> ModelSummary:
        """Of a model that has been trained. Few callers want its effects, which may run to 100,000 levels."""
        assert self.summary is not None
        return ModelSummary.model_validate(self.summary if with_effects else self.summary | {"effects": []})
