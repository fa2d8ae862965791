from app.runtime.jobs.tables import Product


class Study(Product):
    __tablename__ = "studies"
    noun = "study"
    prefix = "stu"
