from app.runtime.jobs.tables import Product
from app.runtime.store.tables import FileResource


class ModelRow(Product, FileResource):
    __tablename__ = "models"
    noun = "model"
    prefix = "mod"
