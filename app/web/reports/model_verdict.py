"""What a model's figures mean, in a breeder's words."""

from app.contracts.spreadsheets import decimals_for
from app.web.reports.verdicts import PREDICTS, Figures, Verdict, about_validation, against

RIVALS = {"gblup": "GBLUP", "base": "its base learner", "without_helpers": "the same model without helper traits"}
FEW_RECORDS = 300
WEAK = 0.2  # An r under this explains less than 4% of the records' variance.


def model_verdict(summary: Figures, request: Figures, tenths: tuple[float, float] | None = None) -> Verdict:
    """`tenths` are the mean records, less the average, of the animals predicted lowest and highest in validation."""
    validation, trait, better = summary["validation"], summary["trait"], summary["better"]
    meaning, cautions = about_validation(request)
    meaning += [
        f"It predicts {PREDICTS[summary['predicts']]}",
        f"{better.title()} {trait} is better." if better else f"It was not told which end of {trait} is good.",
    ]
    cautions = summary["warnings"] + cautions
    if (n := summary["animals"]["phenotyped"]) < FEW_RECORDS:
        cautions.append(f"Only {n} animals have a record, so expect rankings to move when more are added.")
    if unfit(summary):
        findings = [_correlation(validation)] if validation else []
        return Verdict("bad", f"Nothing shows that this model can rank animals for {trait}.", findings, cautions)
    if validation is None:
        findings = ["It was trained without validation. Train it with validation before you select on it.", *meaning]
        return Verdict("unsure", f"This model's accuracy for {trait} was not measured.", findings, cautions)

    r, (low, high) = validation["correlation"], validation["gblup"]["gain_interval"]
    findings = [_correlation(validation) + _ceiling(summary, request)]
    if tenths:
        lowest, highest = (f"{value:+,.{decimals_for(tenths)}f}" for value in tenths)
        findings.append(
            f"The tenth that it predicted highest turned out {highest} from the average, in the trait's units, and the "
            f"tenth that it predicted lowest {lowest}."
        )
    for key, name in rivals(summary).items():
        findings.append(f"It is {against(name, validation[key]['gain'], *validation[key]['gain_interval'])}.")
    headline = f"This model {'only weakly ranks' if r < WEAK else 'can rank'} animals for {trait} (r = {r:.2f})"
    if "gblup" not in rivals(summary):
        findings.append("This is GBLUP, the standard that other methods are judged against.")
    elif low > 0 or high < 0:
        headline += ", better than GBLUP" if low > 0 else ", and GBLUP does better"
    else:
        headline += ", about as well as GBLUP"
    doubtful = r < WEAK or high < 0 or summary["warnings"]
    return Verdict("unsure" if doubtful else "good", f"{headline}.", findings + meaning, cautions + _slope(validation))


def unfit(summary: Figures) -> list[str]:
    """Training's warnings that the model cannot, or was not shown to, rank animals."""
    return [warning for warning in summary["warnings"] if "rank animals" in warning]


def rivals(summary: Figures) -> dict[str, str]:
    """What the model was validated beside. GBLUP is no rival to itself."""
    validation = summary["validation"]
    is_gblup = summary["method"] == "gblup" and validation["gblup"]["gain"] == 0
    return {key: name for key, name in RIVALS.items() if key in validation and not (key == "gblup" and is_gblup)}


def _correlation(validation: Figures) -> str:
    r, (low, high) = validation["correlation"], validation["interval"]
    return (
        f"For animals whose records it did not see, predictions and records correlate at r = {r:.2f} (95% interval "
        f"{low:.2f} to {high:.2f})."
    )


def _ceiling(summary: Figures, request: Figures) -> str:
    """True breeding values correlate with single, unweighted records at the square root of the heritability."""
    ceiling = summary["heritability"] ** 0.5
    plain = summary["records"] == summary["animals"]["phenotyped"] and not (request["weight"] or request["random"])
    if plain and summary["validation"]["correlation"] < ceiling:
        return f" Records are noisy: even true breeding values would reach only about {ceiling:.2f}."
    return ""


def _slope(validation: Figures) -> list[str]:
    low, high = validation["slope_interval"]
    if low <= 1 <= high:
        return []
    size, pull = ("larger", "much") if high < 1 else ("smaller", "little")
    return [
        f"Differences between GEBVs are {size} than those that followed in the records (slope "
        f"{validation['slope']:.2f}, ideally 1). The order is unharmed, but in an index the trait counts too {pull}."
    ]
