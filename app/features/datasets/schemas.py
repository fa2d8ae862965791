import re
from typing import Annotated, Literal

from pydantic import BaseModel, ConfigDict, Field, field_validator

from app.formats.genotypes import FORMATS

NAME = re.compile(r"[^\W_][\w.-]{0,63}")  # Of what has its name in its address.
NAME_RULE = "Use up to 64 letters, digits, dots, hyphens and underscores, starting with a letter or digit"

Name = Annotated[str | None, Field(max_length=200, description="A label of your own.")]


class FileForm(BaseModel):
    """Beside `name`, each field is an argument of the reader."""

    model_config = ConfigDict(extra="forbid")

    missing: list[str] = Field(
        default_factory=list, description="Further codes for a missing value, such as `-999,-9999`."
    )

    @field_validator("missing")
    @classmethod
    def _split(cls, given: list[str]) -> list[str]:
        return [code.strip() for codes in given for code in codes.split(",") if code.strip()]


class CallsForm(FileForm):
    format: str | None = Field(None, description=f"Recognised from the content unless given: {', '.join(FORMATS)}.")
    id_column: str | None = Field(
        None, description="Another column of animal IDs, such as `Sample Name`; or `FID_IID`, to join PLINK's two."
    )


class GenotypesForm(CallsForm):
    name: Name = None


class TableForm(FileForm):
    name: Name = None
    columns: list[str] = Field(
        default_factory=list,
        description="Names for the columns of a file with no header, such as `FID,IID,gain` or `animal,dam,sire`.",
    )
    id_column: str | None = Field(None, description="The column of animal IDs, if it cannot be recognised.")
    day_first: bool | None = Field(None, description="`true` if 03/04/2025 is in April, `false` if in March.")
    sheet: str | None = Field(None, description="Which sheet of a workbook to read.")

    @field_validator("columns")
    @classmethod
    def _split_names(cls, given: list[str]) -> list[str]:
        """An empty name stays, to leave its column out."""
        return [name for names in given for name in names.split(",")]


class PhenotypesForm(TableForm):
    decimal: Literal[".", ","] | None = Field(
        None, description="The decimal mark, `.` or `,`, if the file leaves it open."
    )

    @field_validator("missing", mode="before")
    @classmethod
    def _no_decimal_comma(cls, given: list[str]) -> list[str]:
        """Splitting -99,0 would make every true 0 a missing value."""
        for codes in given:
            if re.fullmatch(r"-?\d+,\d+", codes.strip()):
                raise ValueError(f"{codes!r} may be one code or two. Use a decimal point, or give `missing` twice.")
        return given


class PedigreeForm(TableForm):
    monoecious: bool | None = Field(
        None, description="`true` if one individual may be both parents, as in most plants. Assumed if many are."
    )


class AnimalQuality(BaseModel):
    animal_id: str
    call_rate: float
    heterozygosity: float | None
    flags: list[str]


class Duplicate(BaseModel):
    animal_ids: list[str]
    concordance: float


class ParentConflict(BaseModel):
    animal_id: str
    parent_id: str
    rate: float


class Quality(BaseModel):
    animals: list[AnimalQuality]
    duplicates: list[Duplicate]
    parent_conflicts: list[ParentConflict]


class Records(BaseModel):
    records: list[dict[str, str | float | None]]
