"""What a study's results mean, in a breeder's words."""

from typing import Any

from app.contracts.summaries import RIVAL_NAMES, StudyRow, StudySummary
from app.web.reports.verdicts import PREDICTS, Verdict, about_validation, against

Judgement = tuple[bool, str, list[str]]  # Whether the result is clear, the headline, and the findings.


def study_verdict(summary: StudySummary, request: dict[str, Any]) -> Verdict:
    rows = summary.results
    kind = request["kind"]
    judge = {"comparison": _comparison, "learning_curve": _learning_curve, "self_training": _self_training}[kind]
    clear, headline, findings = judge(summary)
    on_scheme, scheme_cautions = about_validation(request)
    findings += on_scheme
    cautions = [notice.text for notice in summary.notices] + scheme_cautions
    if kind != "learning_curve" and len(rows) > 2:
        cautions.append(f"The best of {len(rows)} results is flattered by chance; the intervals do not allow for that.")
    if all(row.correlation_low <= 0 for row in rows):
        return Verdict("bad", f"No result for {summary.trait} can be told from chance.", findings, cautions)
    return Verdict("good" if clear else "unsure", headline, findings, cautions)


def _comparison(summary: StudySummary) -> Judgement:
    rows = summary.results
    findings = [f"GBLUP reaches r = {rows[0].gblup_correlation:.2f} on these folds."]
    findings += [
        f"{row.method} is {_gain(RIVAL_NAMES['gblup'], row)}." for row in rows if row.method != "gblup" or row.gain
    ]
    for kind, meaning in PREDICTS.items():
        if names := [str(row.method) for row in rows if row.predicts == kind]:
            findings.append(f"{', '.join(names)} {'predict' if names[1:] else 'predicts'} {meaning}")
    if winners := [row for row in rows if row.gain_low > 0]:
        best = max(winners, key=lambda row: row.correlation)
        return True, f"{best.method} beats GBLUP beyond noise, with r = {best.correlation:.2f}.", findings
    return False, "No method beats GBLUP by more than noise.", findings


def _learning_curve(summary: StudySummary) -> Judgement:
    last = max(summary.results, key=lambda row: row.size or 0)
    findings = [
        f"With {last.size:,} measured animals r is {last.correlation:.2f} (95% interval "
        f"{last.correlation_low:.2f} to {last.correlation_high:.2f})."
    ]
    if last.gain:
        findings.append(f"There the method is {_gain(RIVAL_NAMES['gblup'], last)}.")
    if all(row.size == last.size for row in summary.results):
        return False, "One size cannot show whether measuring more would help.", findings
    growth = summary.growth
    if growth is None:
        return False, "Run this study again for a verdict: herdcast 0.1.0 did not compare its sizes in pairs.", findings
    low, high = growth.interval
    findings.append(
        f"Going from {growth.smaller:,} to {growth.larger:,} animals changed r by {growth.change:+.3f} (95% interval "
        f"{low:+.3f} to {high:+.3f}). Each further animal usually adds less than the one before."
    )
    if low > 0:
        return True, f"Accuracy is still rising at {growth.larger:,} measured animals, so more should help.", findings
    return False, f"The study cannot tell whether measuring more than {growth.smaller:,} animals helps.", findings


def _self_training(summary: StudySummary) -> Judgement:
    rows = summary.results
    base = RIVAL_NAMES["base"] + (f", {summary.base}" if summary.base else "")
    findings = []
    for best in summary.best or []:
        # A study from 0.1.0 has no `base`, and its range of ratios meant something else.
        alike = (
            f"; ratios of {best.ratio_low:.2f} to {best.ratio_high:.2f} did as well within noise"
            if summary.base
            else ""
        )
        findings.append(
            f"With {best.size:,} measured animals, {best.pseudo_labelled:,} pseudo-labelled ones did best, a ratio of "
            f"{best.ratio:.2f}, with r = {best.correlation:.2f}{alike}. "
            f"That is {_gain(base, best)}."
        )
    if n := sum(row.gain_low > 0 for row in rows):
        return 2 * n > len(rows), f"Animals without records help beyond noise in {n} of {len(rows)} settings.", findings
    return False, "Animals without records do not help by more than noise.", findings


def _gain(name: str, row: StudyRow) -> str:
    return against(name, row.gain, row.gain_low, row.gain_high)
