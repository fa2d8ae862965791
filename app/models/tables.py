from app.jobs.tables import Product
from app.store.tables import Filed


class ModelRow(Product, Filed):
    __tablename__ = "models"
    noun = "model"
    prefix = "mod"
