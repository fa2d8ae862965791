"""What a model's or a study's figures mean, in a breeder's words."""

from dataclasses import dataclass, field
from typing import Any, Literal

Figures = dict[str, Any]
Tone = Literal["good", "unsure", "bad"]

PREDICTS = {
    "additive": "It predicts additive breeding values: the part of an animal's merit that it passes on. Offspring "
    "inherit half of each parent's value on average.",
    "total_genetic": "It predicts total genetic values: an animal's own performance. These can include gene "
    "interactions and surroundings shared by relatives, which offspring do not inherit. To choose parents, prefer an "
    "additive model.",
}
RANDOM_FOLDS = (
    "Random folds overstate r for young animals: each tested animal had relatives of its own generation, and often "
    "offspring, in training. Forward validation by birth date shows what to expect for calves."
)
COLUMN_FOLDS = (
    "The folds came from a column. If they mix generations, as random folds do, they overstate r for young animals. "
    "Forward validation by birth date shows what to expect for calves."
)
FORWARD = (
    "Validation tested the later animals with the earlier ones' records, as in use. Random folds would overstate r."
)
RIVALS = {"gblup": "GBLUP", "base": "its base learner", "without_helpers": "the same model without helper traits"}
FEW_RECORDS = 300


@dataclass(frozen=True)
class Verdict:
    tone: Tone
    headline: str
    findings: list[str]
    cautions: list[str] = field(default_factory=list)


def model_verdict(summary: Figures, request: Figures) -> Verdict:
    validation, trait, better = summary["validation"], summary["trait"], summary["better"]
    meaning = [
        PREDICTS[summary["predicts"]],
        f"{better.title()} {trait} is better." if better else f"It does not say which end of {trait} is good.",
    ]
    cautions = summary["warnings"] + _scheme_cautions(request)
    if (n := summary["animals"]["phenotyped"]) < FEW_RECORDS:
        cautions.append(f"Only {n} animals have a record, so expect rankings to move when more are added.")
    if validation is None:
        findings = ["It was trained without validation, and so was not compared with GBLUP either."]
        tone: Tone = "bad" if unfit(summary) else "unsure"
        return Verdict(
            tone, " ".join([*unfit(summary), "This model's accuracy was not measured."]), findings + meaning, cautions
        )
    r, (low, high) = validation["correlation"], validation["interval"]
    findings = [
        f"For animals whose records it did not see, predictions and records correlate at r = {r:.2f} (95% interval "
        f"{low:.2f} to {high:.2f})."
    ]
    ceiling = summary["heritability"] ** 0.5  # Holds for single, unweighted records.
    if r < ceiling and not (request["weight"] or request["random"]) and summary["records"] == n:
        findings[0] += f" Records are noisy: even true breeding values would reach only about {ceiling:.2f}."
    for key, name in rivals(summary).items():
        findings.append(f"It is {_against(name, validation[key]['gain'], *validation[key]['gain_interval'])}.")
    if "gblup" not in rivals(summary):
        findings.append("This is GBLUP, the standard that other methods are judged against.")
    if unfit(summary):
        return Verdict(
            "bad", f"Nothing shows that this model can rank animals for {trait}.", findings + meaning, cautions
        )
    behind = validation["gblup"]["gain_interval"][1] < 0
    headline = f"This model ranks animals for {trait} with r = {r:.2f}" + (
        ", but GBLUP does better." if behind else "."
    )
    cautions += _slope_cautions(validation)
    return Verdict("unsure" if behind or summary["warnings"] else "good", headline, findings + meaning, cautions)


def unfit(summary: Figures) -> list[str]:
    """Training's warnings that the model cannot, or was not shown to, rank animals."""
    return [warning for warning in summary["warnings"] if "rank animals" in warning]


def rivals(summary: Figures) -> dict[str, str]:
    """What the model was validated beside. GBLUP is no rival to itself."""
    validation = summary["validation"]
    is_gblup = summary["method"] == "gblup" and validation["gblup"]["gain"] == 0
    return {key: name for key, name in RIVALS.items() if key in validation and not (key == "gblup" and is_gblup)}


def study_verdict(summary: Figures, request: Figures) -> Verdict:
    rows = summary["results"]
    judge = {"comparison": _comparison, "learning_curve": _learning_curve, "self_training": _self_training}
    clear, headline, findings = judge[request["kind"]](rows)
    cautions = summary["warnings"] + _scheme_cautions(request)
    if request["kind"] != "learning_curve" and len(rows) > 2:
        cautions.append(f"The best of {len(rows)} results is flattered by chance; the intervals do not allow for that.")
    if all(row["correlation_low"] <= 0 for row in rows):
        return Verdict("bad", f"No result for {summary['trait']} can be told from chance.", findings, cautions)
    return Verdict("good" if clear else "unsure", headline, findings, cautions)


def _comparison(rows: list[Figures]) -> tuple[bool, str, list[str]]:
    winners = [row for row in rows if row["gain_low"] > 0]
    findings = [f"GBLUP reaches r = {rows[0]['gblup_correlation']:.2f} on these folds."]
    findings += [f"{row['method']} is {_row_against('GBLUP', row)}." for row in rows if row["method"] != "gblup"]
    for kind, meaning in PREDICTS.items():
        if names := ", ".join(row["method"] for row in rows if row["predicts"] == kind):
            findings.append(f"{names}: {meaning}")
    if not winners:
        return False, "No method beats GBLUP by more than noise.", findings
    best = max(winners, key=lambda row: row["correlation"])
    return True, f"{best['method']} beats GBLUP beyond noise, with r = {best['correlation']:.2f}.", findings


def _learning_curve(rows: list[Figures]) -> tuple[bool, str, list[str]]:
    rows = sorted(rows, key=lambda row: row["size"])
    first, last = rows[0], rows[-1]
    findings = [
        f"With {last['size']:,} measured animals r is {last['correlation']:.2f} (95% interval "
        f"{last['correlation_low']:.2f} to {last['correlation_high']:.2f})."
    ]
    findings += [f"There the method is {_row_against('GBLUP', last)}."] * bool(last["gain"])
    if first["size"] == last["size"]:
        return False, "One size cannot show whether measuring more would help.", findings
    # From about half the largest size: a single small step would show only noise.
    half = min((row for row in rows if row["size"] < last["size"]), key=lambda row: abs(2 * row["size"] - last["size"]))
    findings.append(
        f"Going from {half['size']:,} to {last['size']:,} animals changed r by "
        f"{last['correlation'] - half['correlation']:+.3f}. Each further animal usually adds less than the one before."
    )
    headline = (
        f"r goes from {first['correlation']:.2f} with {first['size']:,} measured animals to "
        f"{last['correlation']:.2f} with {last['size']:,}."
    )
    return last["correlation_low"] > first["correlation"], headline, findings


def _self_training(rows: list[Figures]) -> tuple[bool, str, list[str]]:
    findings = []
    for size in sorted({row["size"] for row in rows}):
        best = max((row for row in rows if row["size"] == size), key=lambda row: row["gain"])
        findings.append(
            f"With {size:,} measured animals, the best number of pseudo-labelled ones is {best['pseudo_labelled']:,}, "
            f"for r = {best['correlation']:.2f}. That is {_row_against('the base learner', best)}."
        )
    if n := sum(row["gain_low"] > 0 for row in rows):
        return 2 * n > len(rows), f"Animals without records help beyond noise in {n} of {len(rows)} settings.", findings
    return False, "Animals without records do not help by more than noise.", findings


def _row_against(name: str, row: Figures) -> str:
    return _against(name, row["gain"], row["gain_low"], row["gain_high"])


def _against(name: str, gain: float, low: float, high: float) -> str:
    if low == high == 0:
        return f"exactly as accurate as {name}"
    figures = f"r changes by {gain:+.3f} (95% interval {low:+.3f} to {high:+.3f})"
    if low > 0 or high < 0:
        return f"{'more' if low > 0 else 'less'} accurate than {name}, beyond noise: {figures}"
    return f"within noise of {name}: {figures}"


def _scheme_cautions(request: Figures) -> list[str]:
    cautions = {"kfold": [RANDOM_FOLDS], "column": [COLUMN_FOLDS], "forward": [FORWARD]}
    return cautions.get(request["validation"]["scheme"], [])


def _slope_cautions(validation: Figures) -> list[str]:
    low, high = validation["slope_interval"]
    if low <= 1 <= high:
        return []
    size = "larger" if high < 1 else "smaller"
    return [
        f"Differences between GEBVs are {size} than those that followed in the records (slope "
        f"{validation['slope']:.2f}, ideally 1). The order is unharmed, but the trait's weight in an index is not."
    ]
