"""What the routes of data sets answer."""

from typing_extensions import TypedDict

from app.contracts.answers import ResourceRead, documented


class DataSetRead(ResourceRead):
    name: str
    animals: int
    sha256: str
    warnings: list[str]


@documented
class GenotypeSetRead(DataSetRead):
    markers: int
    format: str
    trusted: bool
    """Whether a key that may train uploaded it. If not, distrust its name."""


@documented
class PhenotypeSetRead(DataSetRead):
    records: int
    columns: list[str]
    left_out: dict[str, int] | None
    """For residual feed intake: the records left out, by reason."""


@documented
class PedigreeRead(DataSetRead):
    """`animals` counts the parents that had no row too."""

    founders: int
    """The animals with no known parent."""
    links_cut: int
    """Links to parents that cannot be true. Those parents count as unknown."""
    mean_inbreeding: float


@documented
class KnownAnimal(TypedDict):
    animal_id: str
    sire: str | None
    dam: str | None
    sex: str | None
    """M or F: as given, or else as parenthood shows."""
    born: str | None
    """As 2024-03-31, or 2024."""
    breed: str | None
    herd: str | None
    inbreeding: float | None
    """By pedigree, from 0 to 1."""


@documented
class PedigreeFault(TypedDict):
    animal_id: str
    line: int
    fault: str
    """A code, such as `loop`, `own_parent`, `wrong_sex`, `sire_and_dam`, `parent_younger` or `conflicting_rows`."""
    detail: str
