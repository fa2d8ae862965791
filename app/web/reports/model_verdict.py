"""What a model's figures mean, in a breeder's words. They are taken within populations where there are several."""

from typing import Any

from app.contracts.digits import decimals_for
from app.contracts.summaries import Accuracy, ModelSummary, Validation
from app.web.reports.verdicts import PREDICTS, Verdict, about_validation, against

FEW_RECORDS = 300
USUAL_DISPERSION = 0.1  # How far from 1 it may be without remark.
WEAK = 0.2  # An r under this explains less than 4% of the records' variance.


def model_verdict(summary: ModelSummary, request: dict[str, Any], tenths: tuple[float, float] | None = None) -> Verdict:
    """`tenths` are the mean records, less the average, of the animals predicted lowest and highest in validation."""
    validation = summary.validation
    trait = summary.trait
    on_scheme, scheme_cautions = about_validation(request)
    meaning = on_scheme + _forward(validation) + _whole_herd(summary) + _meaning(summary) + _base(request)
    cautions = [notice.text for notice in summary.notices] + scheme_cautions
    if summary.animals.phenotyped < FEW_RECORDS:
        n = summary.animals.phenotyped
        cautions.append(f"Only {n} animals have a record, so expect rankings to move when more are added.")
    if summary.cannot_rank:
        findings = [_correlation(validation)] if validation else []
        return Verdict("bad", f"Nothing shows that this model can rank animals for {trait}.", findings, cautions)
    if validation is None:
        findings = ["Train it with validation before you select on it.", *meaning]
        return Verdict("unsure", f"This model's accuracy for {trait} was not measured.", findings, cautions)

    judged = validation.judged
    findings = [_correlation(validation) + _ceiling(summary, validation, request)]
    if tenths:
        findings.append(_tenths(tenths))
    for key, rival in summary.rivals.items():
        findings.append(f"It is {against(summary.rival_name(key), rival.gain, *rival.gain_interval)}.")
    findings += _source_of_gain(summary, request)
    if "gblup" not in summary.rivals and summary.markers:
        findings.append("This is GBLUP, the standard that other methods are judged against.")

    weak = judged.correlation < WEAK
    where = " within populations" if validation.within_populations else ""
    ranks = "only weakly ranks" if weak else "can rank"
    headline = f"This model {ranks} animals for {trait} (r = {judged.correlation:.2f}{where})"
    headline += _beside_gblup(summary)
    doubtful = weak or judged.gblup.gain_interval[1] < 0 or summary.notices
    return Verdict("unsure" if doubtful else "good", f"{headline}.", findings + meaning, cautions + _slope(judged))


def _source_of_gain(summary: ModelSummary, request: dict[str, Any]) -> list[str]:
    """Keep a self-trained model's pseudo-labels from getting the credit that is due to its teacher."""
    if summary.method != "self_training" or "base" not in summary.rivals:
        return []
    base = summary.rivals["base"]
    teacher = summary.rivals.get("teacher")
    if teacher is None:
        return ["Its pseudo-labels are its base learner's own predictions, so they hold no new measurement."]
    sources = [f"the helper trait {name}" for name in request.get("helper_traits") or []]
    if summary.pedigree:
        sources.append("the records of ungenotyped relatives")
    difference = "is another method on the same records"
    if sources:
        difference = f"also had {' and '.join(sources)}"
    return [
        f"Any gain over the base learner comes from the teacher, which {difference}. Alone, the teacher has r = "
        f"{teacher.correlation:.3f} and the base {base.correlation:.3f}. The pseudo-labels only pass on what the "
        "teacher knows."
    ]


def _meaning(summary: ModelSummary) -> list[str]:
    direction = f"It was not told which end of {summary.trait} is good."
    if summary.better:
        direction = f"{summary.better.title()} {summary.trait} is better."
    return [f"It predicts {PREDICTS[summary.predicts]}", direction]


def _whole_herd(summary: ModelSummary) -> list[str]:
    if summary.pedigree is None:
        return []
    herd = f"{summary.pedigree.animals:,} animals"
    if not summary.markers:
        plain = (
            " Its plain form tames no outlying records and has no helper trait." if "gblup" in summary.rivals else ""
        )
        return [f"This is pedigree BLUP of {herd}. It cannot tell young full sibs apart.{plain}"]
    return [
        f"This is a single-step evaluation of {herd}, {summary.animals.genotyped:,} of them genotyped at "
        f"{summary.markers:,} markers. Every record counts, and so it does in the GBLUP named here."
    ]


def _base(request: dict[str, Any]) -> list[str]:
    base = request.get("base") or {}
    words = {"sex": "of sex", "born": "born in", "breed": "of breed", "herd": "in herd"}
    stated = [f"{words[name]} {base[name]}" for name in words if base.get(name) is not None]
    return [f"0 is the mean GEBV of the animals {', '.join(stated)}."] if stated else []


def _forward(validation: Validation | None) -> list[str]:
    if validation is None or validation.lr is None:
        return []
    lr = validation.lr
    level = "too high" if lr.bias > 0 else "too low"
    spread = "too far apart" if lr.dispersion < 1 else "too close together"
    return [
        f"The LR method compares the GEBVs of {lr.animals:,} animals from {validation.cutoff} on, before and after "
        f"the later records came in. Bias: the early ones were {abs(lr.bias):,.{decimals_for([lr.bias])}f} {level}, or "
        f"{abs(lr.bias_in_genetic_sd):.2f} genetic standard deviations. Dispersion: {lr.dispersion:.2f}, ideally 1"
        f"{'' if abs(lr.dispersion - 1) <= USUAL_DISPERSION else f', so the early ones were {spread}'}. "
        f"Correlation: {lr.correlation:.2f}, which is their early accuracy as a share of the later."
    ]


def _correlation(validation: Validation) -> str:
    low, high = validation.judged.interval
    sentence = (
        "For animals whose records it did not see, predictions and records correlate at "
        f"r = {validation.judged.correlation:.2f} (95% interval {low:.2f} to {high:.2f})"
    )
    if validation.within_populations:
        overall = f"Over all, which counts telling them apart, r = {validation.correlation:.2f}."
        return f"{sentence} within populations. {overall}"
    return f"{sentence}."


def _ceiling(summary: ModelSummary, validation: Validation, request: dict[str, Any]) -> str:
    """True breeding values correlate with single, unweighted records at the square root of the heritability.

    With several populations the heritability counts their differences too, and so sets no ceiling within one.
    """
    ceiling = summary.heritability**0.5
    single = summary.records == summary.animals.phenotyped
    plain = single and not (request["weight"] or request["random"] or validation.within_populations)
    if plain and validation.correlation < ceiling:
        return f" Records are noisy: even true breeding values would reach only about {ceiling:.2f}."
    return ""


def _tenths(tenths: tuple[float, float]) -> str:
    lowest, highest = (f"{value:+,.{decimals_for(tenths)}f}" for value in tenths)
    return (
        f"The tenth that it predicted highest turned out {highest} from the average, in the trait's units, and the "
        f"tenth that it predicted lowest {lowest}."
    )


def _beside_gblup(summary: ModelSummary) -> str:
    gblup = summary.rivals.get("gblup")
    if gblup is None:
        return ""
    name = summary.rival_name("gblup")
    low, high = gblup.gain_interval
    if low > 0:
        return f", better than {name}"
    if high < 0:
        return f", and {name} does better"
    return f", about as well as {name}"


def _slope(accuracy: Accuracy) -> list[str]:
    low, high = accuracy.slope_interval
    if low <= 1 <= high:
        return []
    size, pull = ("larger", "much") if high < 1 else ("smaller", "little")
    return [
        f"Differences between GEBVs are {size} than those that followed in the records (slope "
        f"{accuracy.slope:.2f}, ideally 1). The order is unharmed, but in an index the trait counts too {pull}."
    ]
