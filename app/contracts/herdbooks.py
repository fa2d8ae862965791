"""What the routes of herd books answer."""

from typing import Any, Literal

from typing_extensions import TypedDict

from app.contracts.answers import ResourceRead, documented
from app.contracts.samples import Finding

BatchKind = Literal["genotypes", "phenotypes", "pedigrees"]


@documented
class HerdBookRead(ResourceRead):
    """`id` is the name. Nothing that was withdrawn is counted."""

    name: str
    record_key: list[str] | None
    """The columns that with the animal identify a record. An empty list means one record an animal."""
    batches: int
    animals: int
    """All that any batch names, even as a parent."""
    genotyped: int
    in_pedigree: int
    """The animals with a row in a pedigree."""
    records: int
    columns: list[str]
    """Of its records."""


@documented
class BatchSummary(ResourceRead):
    """The counts are of samples, records or pedigree rows, as the herd book stood when the batch came."""

    herdbook: str
    kind: BatchKind
    name: str
    set_id: str
    """The data set that holds what was sent."""
    withdrawn_at: str | None
    new: int
    changed: int
    unchanged: int
    doubtful: int
    """The animals that have a doubt."""
    warnings: list[str]


@documented
class BatchRead(BatchSummary):
    """Each list has at most 1,000 entries."""

    repeat: bool
    """True if the herd book had this file already. The batch is then the earlier one, and nothing is new."""
    changes: list[Finding]
    doubts: list[Finding]
    parents_found: list[Finding]
    """Genotyped animals that fit where a parent is unknown or disproved."""


@documented
class Sample(TypedDict):
    batch: str
    name: str
    """The batch's."""
    added_at: str
    markers: int
    call_rate: float
    sex: str | None
    """As its X chromosome shows."""
    status: Literal["used", "set_aside"]


@documented
class AnimalRecord(TypedDict):
    batch: str
    """The last that gave or corrected it."""
    values: dict[str, Any]


@documented
class Lineage(TypedDict):
    sire: str | None
    dam: str | None
    sex: str | None
    born: str | None
    breed: str | None
    herd: str | None
    sire_of_sire: str | None
    dam_of_sire: str | None
    sire_of_dam: str | None
    dam_of_dam: str | None
    n_progeny: int
    progeny: list[str]
    """The 100 that the herd book learnt of last."""


@documented
class ReleasedGebv(TypedDict):
    model: str
    trait: str
    better: str | None
    gebv: float | None
    reliability: float | None
    source: Literal["evaluation", "genotypes", "parents"] | None
    """The model's own evaluation; a sample that came after it was trained; or the mean of the parents."""
    flags: list[str]
    reason: str | None
    """Why there is no GEBV."""


@documented
class AnimalRead(TypedDict):
    animal_id: str
    herdbook: str
    pedigree: Lineage
    records: list[AnimalRecord]
    samples: list[Sample]
    doubts: list[Finding]
    """What the sample checks say now, with any animal that fits as a parent."""
    gebvs: dict[str, ReleasedGebv]
    """By release."""


@documented
class Retraining(TypedDict):
    """Either the new model and its job, or why there is none."""

    release: str
    id: str | None
    job_id: str | None
    error: str | None


class Retrainings(TypedDict):
    items: list[Retraining]
