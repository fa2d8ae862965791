from app.runtime.jobs.tables import Product
from app.runtime.store.tables import Filed


class ModelRow(Product, Filed):
    __tablename__ = "models"
    noun = "model"
    prefix = "mod"
