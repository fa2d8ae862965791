from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

Force = Annotated[bool, Field(description="Switch even to a model that was not shown to rank animals.")]


class Rollback(BaseModel):
    model_config = ConfigDict(extra="forbid")

    force: Force = False


class ReleaseSet(BaseModel):
    model_config = ConfigDict(extra="forbid", json_schema_extra={"examples": [{"model": "PASTE THE MODEL ID"}]})

    model: str = Field(description="The ID of a trained model.")
    force: Force = False
