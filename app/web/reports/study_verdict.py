"""What a study's results mean, in a breeder's words."""

from app.web.reports.verdicts import PREDICTS, Figures, Verdict, about_validation, against

Judgement = tuple[bool, str, list[str]]  # Whether the result is clear, the headline, and the findings.


def study_verdict(summary: Figures, request: Figures) -> Verdict:
    rows, kind = summary["results"], request["kind"]
    judge = {"comparison": _comparison, "learning_curve": _learning_curve, "self_training": _self_training}[kind]
    (clear, headline, findings), (notes, cautions) = judge(summary), about_validation(request)
    findings, cautions = findings + notes, summary["warnings"] + cautions
    if kind != "learning_curve" and len(rows) > 2:
        cautions.append(f"The best of {len(rows)} results is flattered by chance; the intervals do not allow for that.")
    if all(row["correlation_low"] <= 0 for row in rows):
        return Verdict("bad", f"No result for {summary['trait']} can be told from chance.", findings, cautions)
    return Verdict("good" if clear else "unsure", headline, findings, cautions)


def _comparison(summary: Figures) -> Judgement:
    rows = summary["results"]
    findings = [f"GBLUP reaches r = {rows[0]['gblup_correlation']:.2f} on these folds."]
    findings += [
        f"{row['method']} is {_gain('GBLUP', row)}." for row in rows if row["method"] != "gblup" or row["gain"]
    ]
    for kind, meaning in PREDICTS.items():
        if names := [row["method"] for row in rows if row["predicts"] == kind]:
            findings.append(f"{', '.join(names)} {'predict' if names[1:] else 'predicts'} {meaning}")
    if winners := [row for row in rows if row["gain_low"] > 0]:
        best = max(winners, key=lambda row: row["correlation"])
        return True, f"{best['method']} beats GBLUP beyond noise, with r = {best['correlation']:.2f}.", findings
    return False, "No method beats GBLUP by more than noise.", findings


def _learning_curve(summary: Figures) -> Judgement:
    rows = sorted(summary["results"], key=lambda row: row["size"])
    last, smaller = rows[-1], [row for row in rows if row["size"] < rows[-1]["size"]]
    findings = [
        f"With {last['size']:,} measured animals r is {last['correlation']:.2f} (95% interval "
        f"{last['correlation_low']:.2f} to {last['correlation_high']:.2f})."
    ]
    if last["gain"]:
        findings.append(f"There the method is {_gain('GBLUP', last)}.")
    if not smaller:
        return False, "One size cannot show whether measuring more would help.", findings
    # From about half the largest size: a single small step would show only noise.
    half = min(smaller, key=lambda row: abs(2 * row["size"] - last["size"]))
    findings.append(
        f"Going from {half['size']:,} to {last['size']:,} animals changed r by "
        f"{last['correlation'] - half['correlation']:+.3f}. Each further animal usually adds less than the one before."
    )
    if last["correlation_low"] > half["correlation"]:
        return True, f"Accuracy is still rising at {last['size']:,} measured animals, so more should help.", findings
    return False, f"The study shows no clear gain from measuring more than {half['size']:,} animals.", findings


def _self_training(summary: Figures) -> Judgement:
    rows = summary["results"]
    findings = [
        f"With {best['size']:,} measured animals, {best['pseudo_labelled']:,} pseudo-labelled ones did best, a ratio "
        f"of {best['ratio']:.1f} ({best['ratio_low']:.1f} to {best['ratio_high']:.1f} over replicates), with r = "
        f"{best['correlation']:.2f}. That is {_gain('the base learner', best)}."
        for best in summary["best"]
    ]
    if n := sum(row["gain_low"] > 0 for row in rows):
        return 2 * n > len(rows), f"Animals without records help beyond noise in {n} of {len(rows)} settings.", findings
    return False, "Animals without records do not help by more than noise.", findings


def _gain(name: str, row: Figures) -> str:
    return against(name, row["gain"], row["gain_low"], row["gain_high"])
