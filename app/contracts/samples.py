"""What the checks of samples and batches find."""

from typing_extensions import TypedDict

from app.contracts.answers import documented

PARENT_CONFLICT = "parent_conflict"
SEX_CONFLICT = "sex_conflict"
SAMPLES_DISAGREE = "samples_disagree"
DUPLICATE = "duplicate"
SWAP = "swap"
PARENT_FOUND = "parent_found"


@documented
class Finding(TypedDict):
    animal_id: str
    code: str
    """Such as `parent_conflict`, `sex_conflict`, `swap`, `duplicate`, `samples_disagree` or `parent_found`."""
    others: list[str]
    """The other animals that it is about."""
    text: str


def finding(animal: str, code: str, text: str, others: list[str] | None = None) -> Finding:
    return {"animal_id": str(animal), "code": code, "others": others or [], "text": text}
