"""How well a model imputes, as it measured on its own animals."""

from typing import Literal

from pydantic import BaseModel, Field


class Phasing(BaseModel):
    model: str = Field(description="The first model to need it. Others of the same animals will share it.")
    progress: float = Field(description="From 0 to 1.")


class ChipAccuracy(BaseModel):
    """Reference animals were held out, cut down to this chip's markers, and imputed from the others."""

    markers: int = Field(description="How many of the model's markers the chip has.")
    animals: int = Field(description="How many animals were imputed from it.")
    method: Literal["haplotypes", "projection"]
    concordance: float = Field(description="The share of the hidden calls that came out right.")
    gebv_correlation: float = Field(description="Between GEBVs from the imputed calls and from the real ones.")

    def sentence(self) -> str:
        return (
            f"{self.animals:,} animals on a chip with {self.markers:,} of the model's markers were imputed by "
            f"{self.method}. In held-out animals that gets {self.concordance:.1%} of the other calls right, and GEBVs "
            f"that correlate {self.gebv_correlation:.3f} with the full chip's."
        )
