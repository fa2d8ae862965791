"""What the routes of data sets answer."""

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
