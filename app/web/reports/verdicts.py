"""A verdict, and the wording that those on models and on studies share."""

from dataclasses import dataclass
from typing import Any, Literal

PREDICTS = {
    "additive": "additive breeding values: the part of an animal's merit that it passes on. Offspring inherit half of "
    "each parent's value on average.",
    "total_genetic": "total genetic values: an animal's own performance. These can include gene interactions and "
    "surroundings shared by relatives, which offspring do not inherit. To choose parents, prefer an additive model.",
}
SCHEME_CAUTIONS = {
    "kfold": "Random folds overstate r for young animals: each tested animal had relatives of its own generation, and "
    "often offspring, in training. Forward validation by birth date shows what to expect for calves.",
    "column": "The folds came from a column. If they mix generations, as random folds do, they overstate r for young "
    "animals. Forward validation by birth date shows what to expect for calves.",
}
FORWARD = "Validation predicted the later animals from the earlier ones' records, as in use. Random folds overstate r."


@dataclass(frozen=True)
class Verdict:
    tone: Literal["good", "unsure", "bad"]
    headline: str
    findings: list[str]
    cautions: list[str]


def against(name: str, gain: float, low: float, high: float) -> str:
    """Describe a paired difference in r. It is beyond noise if its 95% interval excludes 0."""
    if low == high == 0:
        return f"exactly as accurate as {name}"
    pattern = "+.4f" if min(abs(low), abs(high)) < 0.0005 else "+.3f"  # Or an end would read as 0.
    figures = f"r changes by {gain:{pattern}} (95% interval {low:{pattern}} to {high:{pattern}})"
    if low > 0 or high < 0:
        return f"{'more' if low > 0 else 'less'} accurate than {name}, beyond noise: {figures}"
    return f"within noise of {name}: {figures}"


def about_validation(request: dict[str, Any]) -> tuple[list[str], list[str]]:
    """Return the findings and the cautions that follow from the way of validating."""
    scheme = request["validation"]["scheme"]
    findings = [FORWARD] if scheme == "forward" else []
    cautions = [SCHEME_CAUTIONS[scheme]] if scheme in SCHEME_CAUTIONS else []
    return findings, cautions
