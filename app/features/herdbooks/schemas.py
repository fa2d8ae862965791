from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field, StringConstraints

Column = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200)]


class HerdBookSet(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{}, {"record_key": ["lactation"]}]})

    record_key: list[Column] | None = Field(
        None,
        max_length=10,
        description="The columns that with the animal identify a record, so that a later one corrects it. "
        "An empty list means one record an animal. If it is left out, a herd book keeps the one that it has.",
    )


class StoredSet(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"id": "PASTE THE SET'S ID"}]})

    id: str = Field(description="The ID of a stored set of this kind.")
