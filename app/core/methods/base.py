"""What every method is: validated settings, and `fit(reference, records)`."""

from dataclasses import dataclass, field
from typing import Any, ClassVar

from pydantic import BaseModel, ConfigDict

from app.contracts.notices import Notice
from app.contracts.summaries import Predicts
from app.core.methods.predictor import Predictor
from app.core.phenotypes.records import Records
from app.core.relationships.reference import Reference


@dataclass(frozen=True, eq=False)
class Fit:
    predictor: Predictor
    details: dict[str, Any] = field(default_factory=dict)  # What the method chose, ready for JSON.
    notices: list[Notice] = field(default_factory=list)
    settled: "Method | None" = None  # The method with its tuning done, if it tunes.


class Method(BaseModel):
    """A method's fields are its `options` in the API. Fitting changes nothing in it."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    takes_helpers: ClassVar[bool] = False

    @property
    def additive(self) -> bool:
        """Whether predictions are linear in the calls, and so pass to offspring."""
        return True

    @property
    def predicts(self) -> Predicts:
        return "additive" if self.additive else "total_genetic"

    @property
    def needs_gram(self) -> bool:
        """Whether it needs G as a matrix, which limits the number of animals."""
        return False

    @property
    def uses_kernels(self) -> bool:
        """Whether it works on kernels, which are exact where G is held and of low rank elsewhere."""
        return False

    @property
    def n_pseudo_labelled(self) -> int:
        """The most animals without a record that it trains on."""
        return 0

    def check(self, records: Records) -> None:
        """Raise InputError if the settings cannot be met with these records."""

    def fit(self, reference: Reference, records: Records) -> Fit:
        raise NotImplementedError
