from typing import Annotated, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

Better = Annotated[
    Literal["higher", "lower"] | None, Field(description="Which end of the trait is good, if the model does not say.")
]


class ComparisonCreate(BaseModel):
    model_config = ConfigDict(
        extra="forbid",
        json_schema_extra={
            "examples": [{"genotypes": "PASTE THE GENOTYPES ID", "old": "RELEASE NAME", "new": "PASTE THE MODEL ID"}]
        },
    )

    genotypes: str | None = Field(None, description="The ID of the genotype set to score; best the current candidates.")
    herdbook: str | None = Field(None, description="Or a herd book, for its youngest animals. By default, `new`'s own.")
    old: str = Field(description="A model's ID or a release's name.")
    new: str = Field(description="A model's ID or a release's name.")
    better: Better = None
    movers: int = Field(10, ge=0, le=1000, description="How many of the largest movers to list.")

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if self.genotypes is not None and self.herdbook is not None:
            raise ValueError("Give `genotypes` or `herdbook`, not both")
        return self
