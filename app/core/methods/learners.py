"""The single learners, and how a request names one inside self-training or a stack."""

import re
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError, model_validator

from app.core.methods.base import Method
from app.core.methods.bayes_b import BayesB
from app.core.methods.bayes_r import BayesR
from app.core.methods.elastic_net import ElasticNet
from app.core.methods.gblup import Gblup
from app.core.methods.krr import Krr
from app.core.methods.random_forest import RandomForest
from app.core.methods.rkhs import Rkhs
from app.core.methods.svr import Svr

LEARNERS: dict[str, type[Method]] = {
    "gblup": Gblup,
    "svr": Svr,
    "krr": Krr,
    "elastic_net": ElasticNet,
    "rkhs": Rkhs,
    "bayes_b": BayesB,
    "bayes_r": BayesR,
    "random_forest": RandomForest,
}


def build(table: dict[str, type[Method]], name: str, options: dict[str, Any]) -> Method:
    """Return the named method with its options checked, or raise a ValueError that says what is allowed."""
    if name not in table:
        raise ValueError(f"{name!r} is not one of {', '.join(table)}")
    try:
        return table[name](**options)
    except ValidationError as error:
        known = ", ".join(table[name].model_fields) or "none"
        raise ValueError(f"{_faults(error)}. The options of {name} are: {known}") from None


def _faults(error: ValidationError) -> str:
    """An option of several types fails once for each, under that type's name in pydantic, which tells users nothing."""
    by_option: dict[str, list[str]] = {}
    for fault in error.errors():
        parts = [str(part) for part in fault["loc"]]
        if fault["type"] != "extra_forbidden":
            parts = [part for part in parts if re.fullmatch(r"\w+", part)]
        option = ".".join(["options", *parts])
        by_option.setdefault(option, []).append(fault["msg"].removeprefix("Value error, "))
    return "; ".join(f"{option}: {', or '.join(messages)}" for option, messages in by_option.items())


class Learner(BaseModel):
    """A single learner: its name alone, or its name and options."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    method: str = Field(json_schema_extra={"enum": list(LEARNERS)})
    options: dict[str, Any] = {}

    @model_validator(mode="before")
    @classmethod
    def _from_name(cls, value: Any) -> Any:
        return {"method": value} if isinstance(value, str) else value

    @model_validator(mode="after")
    def _can_be_built(self) -> Self:
        self.build()
        return self

    def build(self, **defaults: Any) -> Method:
        """Return the learner, with those of `defaults` that it has options for."""
        fields = LEARNERS[self.method].model_fields if self.method in LEARNERS else {}
        applicable = {option: value for option, value in defaults.items() if option in fields}
        return build(LEARNERS, self.method, applicable | self.options)
