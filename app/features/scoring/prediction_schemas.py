from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, FailFast, Field, WrapValidator

CALL_TYPES = (int, str, type(None))


def _at_a_glance(*types: type) -> WrapValidator:
    """Pass a list of these types as it is. Pydantic, slower than parsing the body, is left to describe a fault."""
    return WrapValidator(
        lambda items, check: items if type(items) is list and set(map(type, items)) <= set(types) else check(items)
    )


def _call(value: object) -> object:
    """pandas and numpy write whole numbers as 2.0 wherever one call is missing."""
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if type(value) not in CALL_TYPES:
        raise ValueError("This is not a call. Give 0, 1 or 2, or letters, and null for no call")
    return value


Call = Annotated[int | str | None, BeforeValidator(_call)]


class StoredAnimals(BaseModel):
    model_config = ConfigDict(extra="forbid")

    genotypes: str = Field(description="The ID of a genotype set.")


class InlineAnimal(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: str
    sire: str | None = Field(None, description="For a model with a pedigree, which adds what markers miss of a parent.")
    dam: str | None = None
    calls: Annotated[list[Call], FailFast(), _at_a_glance(*CALL_TYPES)] = Field(
        description="One for each marker: 0, 1 or 2, or a pair of letters such as AB; null for no call."
    )


class InlineAnimals(BaseModel):
    model_config = ConfigDict(extra="forbid")

    markers: Annotated[list[str], FailFast(), _at_a_glance(str)]
    animals: Annotated[list[InlineAnimal], FailFast()]


def json_body_schema() -> dict[str, Any]:
    """Written out with no references, since FastAPI does not know of these models."""
    inline = InlineAnimals.model_json_schema()
    inline["properties"]["animals"]["items"] = inline.pop("$defs")["InlineAnimal"]
    return {"oneOf": [StoredAnimals.model_json_schema(), inline]}
