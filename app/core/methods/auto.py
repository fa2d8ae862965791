"""`auto`."""

from typing import ClassVar

from app.core.genotypes.reference import Reference
from app.core.methods.base import Fit, Method
from app.core.methods.gblup import Gblup
from app.core.phenotypes.records import Records


class Auto(Method):
    takes_helpers: ClassVar[bool] = True
    additive_only: bool = True

    def fit(self, reference: Reference, records: Records) -> Fit:
        return Gblup().fit(reference, records)
