from app.contracts.summaries import StudySummary
from app.runtime.jobs.tables import Product


class Study(Product):
    __tablename__ = "studies"
    noun = "study"
    prefix = "stu"

    def read_summary(self) -> StudySummary:
        """Of a study that has run."""
        return StudySummary.model_validate(self.summary)
