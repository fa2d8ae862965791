"""Measure accuracy, and write the tables and plots of docs/accuracy.md.

    python -m benchmarks.accuracy DATA [SECTION ...]

DATA holds baselines.csv and the folders pine and mice, each with its genotypes and a phenotypes.csv. The mice have
more_traits.csv too, for the section `unseen`: choose nothing by its results, or it is unseen no more.
"""

import argparse
import csv
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from typing import Any

import numpy as np

from app.core.evaluation.validation import outcome_of
from app.core.genotypes.sets import Genotypes
from app.core.methods.learners import LEARNERS
from app.core.metrics import Z_95, over_folds
from app.core.phenotypes.table import Table
from app.core.training.plan import Plan, make_plan
from app.core.training.spec import StudySpec
from app.core.training.study import run_study
from app.formats.tables.phenotypes import read_phenotypes
from app.web.reports import study_plots
from benchmarks import known_values, taught
from tests.core.herds import NO_QC, load, r, subset, trained

PAGE = Path(__file__).parent.parent / "docs" / "accuracy.md"
GIVEN_FOLDS = {"scheme": "column", "column": "fold"}
COMBINED: dict[str, Any] = {
    "auto": "auto",
    "auto, not additive": {"method": "auto", "options": {"additive_only": False}},
    "stacking": "stacking",
}
PUBLISHED_STACK = {"stacking, as published": {"method": "stacking", "options": {"features": "relationships"}}}
SINGLE: dict[str, Any] = {name: name for name in LEARNERS} | PUBLISHED_STACK
HELPED = [
    ("mice", "hdl_adj", "cholesterol_adj", 200),
    ("mice", "hdl_adj", "cholesterol_adj", 300),
    ("mice", "hdl_adj", "cholesterol_adj", 500),
    ("mice", "hdl_adj", "shuffled", 300),
    ("pine", "height", "stem_diameter", 200),
    ("pine", "height", "shuffled", 200),
]
OTHER_TRAITS = [("pine", "stem_diameter"), ("pine", "wood_density"), ("mice", "cholesterol_adj")]
SELF_TRAINING = {
    "as published": {},
    "`pseudo_weight` 0.25": {"pseudo_weight": 0.25},
    "`selection` confident": {"selection": "confident"},
    "`teacher` gblup": {"teacher": "gblup"},
    "`teacher` rkhs": {"teacher": "rkhs"},
}
Results = dict[str, list[dict[str, Any]]]  # A study's rows for each trait.


class Sections:
    """Each public method returns the text of the section of that name."""

    def __init__(self, data: Path) -> None:
        self._load = cache(lambda name: _load(data, name))
        self._peers = {row["trait"]: row for row in csv.DictReader((data / "baselines.csv").read_text().splitlines())}
        self._traits = [(row["set"], trait) for trait, row in self._peers.items()]

    def unseen(self) -> str:
        traits = [("more mice", trait) for trait in self._load("more mice")[1].columns if trait != "fold"]
        return _by_trait(self._compare(traits, COMBINED, GIVEN_FOLDS))

    def design(self) -> str:
        return _by_trait(self._compare(self._traits + OTHER_TRAITS, COMBINED, GIVEN_FOLDS))

    def methods(self) -> str:
        results = self._compare(self._traits, SINGLE, GIVEN_FOLDS)
        peers = {
            name: [float(row[name]) for row in self._peers.values()] for name in ("rrblup", "bglr_bayes_b", "bglr_rkhs")
        }
        rows = [
            [f"peer: {name}", *(f"{value:.3f}" for value in values), _relative(values, peers["rrblup"]), ""]
            for name, values in peers.items()
        ]
        return _comparison(results, SINGLE, rows)

    def other_traits(self) -> str:
        return _comparison(self._compare(OTHER_TRAITS, SINGLE, GIVEN_FOLDS), SINGLE)

    def cages(self) -> str:
        mice = [pair for pair in self._traits if pair[0] == "mice"]
        return _comparison(self._compare(mice, SINGLE, {"scheme": "column", "column": "cage_fold"}), SINGLE)

    def stacking(self) -> str:
        methods: dict[str, Any] = {"gblup": "gblup"}
        for name in "svr", "krr", "elastic_net":
            methods[name] = {"method": name, "options": {"features": "relationships"}}
        methods |= {"bayes_b": "bayes_b", **PUBLISHED_STACK}
        return self._on_twenty_folds_of_pine(methods)

    def default_stack(self) -> str:
        return self._on_twenty_folds_of_pine({"stacking": "stacking"})

    def _on_twenty_folds_of_pine(self, methods: dict[str, Any]) -> str:
        pine = [pair for pair in self._traits if pair[0] == "pine"]
        return _comparison(self._compare(pine, methods, {"scheme": "kfold", "folds": 20}), methods)

    def learning_curve(self) -> str:
        study = {"kind": "learning_curve", "method": "svr", "sizes": list(range(20, 541, 20)), "replicates": 4}
        rows = run_study(self._plan("mice", "hdl_adj", **study)).results
        return _picture(study_plots.learning_curve(rows, name="SVR"), "learning-curve", "r against measured animals")

    def sweep(self) -> str:
        cells = run_study(self._plan("mice", "hdl_adj", kind="self_training", replicates=4)).results
        picture = _picture(study_plots.self_training(cells), "self-training", "Change in r against pseudo-labels")
        rows = [dict(cell) for cell in cells]
        counts = sorted({row["pseudo_labelled"] for row in rows})
        lines = [
            [str(size), *(_interval(row, "gain") for row in rows if row["size"] == size)] for size in (300, 400, 500)
        ]
        return picture + "\n\n" + _table(["measured", *(f"{count} pseudo-labelled" for count in counts)], *lines)

    def self_training(self) -> str:
        study, lines = {"kind": "self_training", "sizes": [300], "pseudo_labelled": [300], "replicates": 3}, []
        for name, options in SELF_TRAINING.items():
            rows = [_rows(self._plan(*pair, **study, options=options))[0] for pair in self._traits]
            lines.append(
                [name, *(_interval(row, "gain") for row in rows), f"{np.mean([row['gain'] for row in rows]):+.3f}"]
            )
        first = ["SVR alone, r", *(f"{row['base_correlation']:.3f}" for row in rows), ""]
        return _table(["change in r", *(trait for _, trait in self._traits), "mean"], first, *lines)

    def helpers(self) -> str:
        """The trait is recorded on a sample of each training fold, and the helper on all of it."""
        lines = []
        for name, trait, helper, size in HELPED:
            plan = self._plan(name, trait, kind="comparison", methods=["gblup"], helper_traits=[helper])
            kinship = plan.kinship()[0]
            rng = np.random.default_rng(size)
            scores = []
            for fold in plan.folds:
                train, test = fold.split(plan.records)
                fits = taught.fits(kinship, train.sample(size, rng))
                scores.append([outcome_of(fit, kinship, train, test).scores["correlation"] for fit in fits])
            base, *others, student = [over_folds(list(folds)) for folds in zip(*scores, strict=True)]
            gain = student - base
            cells = [f"{score.value:.3f}" for score in (base, *others, student)]
            lines.append([f"{trait}, {size}", helper, *cells, f"{gain.value:+.3f} ± {Z_95 * gain.error:.3f}"])
        return _table(["trait, records", "helper", *taught.HEADINGS], *lines)

    def feed_intake(self) -> str:
        return _table(*taught.simulated())

    def second_chip(self) -> str:
        (genotypes, table), rng, lines = self._load("mice"), np.random.default_rng(1), []
        outside, inside = (np.sort(rows) for rows in np.split(rng.permutation(len(genotypes.animals)), [300]))
        markers = np.arange(len(genotypes.markers))
        chips = [markers, *(rng.permutation(markers)[: len(markers) // 5] for _ in range(5))]
        for method in "gblup", "auto":
            found = []
            for trait in (trait for name, trait in self._traits if name == "mice"):
                model = trained(subset(genotypes, inside), {"y": table.numbers(trait)}, table.animals, method=method)[1]
                full, *cheap = (model.predict(subset(genotypes, outside, chip)).gebv for chip in chips)
                found += [[r(full, gebvs), np.polyfit(gebvs, full, 1)[0]] for gebvs in cheap]
            lines.append([method, *(f"{v.mean():.3f} ({v.min():.3f} to {v.max():.3f})" for v in np.transpose(found))])
            lines[-1].append(f"{sum(value >= 0.975 for value, _ in found)} of {len(found)}")
        return _table(
            ["method", "r with the full chip", "slope of the full chip's on it", "r of 0.975 or more"], *lines
        )

    def simulated(self) -> str:
        return _table(*known_values.methods())

    def effects(self) -> str:
        return _table(*known_values.effects())

    def reliability(self) -> str:
        return _table(*known_values.reliability())

    def _compare(self, traits: list[tuple[str, str]], methods: dict[str, Any], validation: dict[str, Any]) -> Results:
        study = {"kind": "comparison", "methods": list(methods.values()), "validation": validation}
        return {trait: _rows(self._plan(name, trait, **study)) for name, trait in traits}

    def _plan(self, name: str, trait: str, **request: Any) -> Plan:
        genotypes, table = self._load(name)
        rng, needed = np.random.default_rng(0), [trait, *request.get("helper_traits", [])]
        columns = {column: table.numbers(column) for column in needed if column != "shuffled"}
        columns |= {"fold": table.labels("fold"), "shuffled": rng.permutation(table.numbers(trait))}
        if name == "mice":
            cages, codes = np.unique(table.labels("cage"), return_inverse=True)
            columns["cage_fold"] = (rng.permutation(len(cages)) % 5)[codes].astype(str)
        spec = StudySpec(trait=trait, **{"qc": NO_QC, "validation": GIVEN_FOLDS} | request)
        return make_plan(spec, [genotypes], table.from_columns(table.animals, columns))


def _rows(plan: Plan) -> list[dict[str, Any]]:
    return [dict(row) for row in run_study(plan).results]


def _load(data: Path, name: str) -> tuple[Genotypes, Table]:
    if name != "more mice":
        return load(data / name)
    return load(data / "mice")[0], read_phenotypes("more_traits.csv", data / "mice" / "more_traits.csv").table


def _by_trait(results: Results) -> str:
    """A row for each trait, with GBLUP's r and each combined method's paired difference from it."""
    lines = []
    for trait, rows in results.items():
        cells = [f"{row['gain']:+.3f} ± {row['gain_high'] - row['gain']:.3f}" for row in rows]
        lines.append([trait, f"{rows[0]['gblup_correlation']:.3f}", *cells])
    gains = np.array([[row["gain"] for row in rows] for rows in results.values()])
    relative = gains / [[rows[0]["gblup_correlation"]] for rows in results.values()]
    lines.append(["**mean gain**", "", *(f"{value:+.1%}" for value in relative.mean(axis=0))])
    lines.append(["**median gain**", "", *(f"{value:+.1%}" for value in np.median(relative, axis=0))])
    lines.append(["**worst**", "", *(f"{value:+.3f}" for value in gains.min(axis=0))])
    return _table(["trait", "gblup, r", *COMBINED], *lines)


def _comparison(results: Results, methods: Iterable[str], more: Iterable[list[str]] = ()) -> str:
    lines, gblup = [], [rows[0]["gblup_correlation"] for rows in results.values()]
    for name, rows in zip(methods, zip(*results.values(), strict=True), strict=True):
        cells = [
            _interval(row, "correlation") + " ▲" * (row["gain_low"] > 0) + " ▼" * (row["gain_high"] < 0) for row in rows
        ]
        worst = min(row["gain"] for row in rows)
        lines.append([name, *cells, _relative([row["correlation"] for row in rows], gblup), f"{worst:+.3f}"])
    return _table(["method", *results, "mean gain", "worst"], *lines, *more)


def _relative(values: list[float], against: list[float]) -> str:
    return f"{np.mean(np.divide(values, against) - 1):+.1%}"


def _interval(row: dict[str, Any], name: str) -> str:
    return f"{row[name]:.3f} ± {row[f'{name}_high'] - row[name]:.3f}"


def _table(header: list[str], *rows: list[str]) -> str:
    return "\n".join("| " + " | ".join(row) + " |" for row in [header, ["---"] * len(header), *rows])


def _picture(figure: Any, name: str, description: str) -> str:
    figure.savefig(PAGE.with_name(f"{name}.png"), dpi=110)
    return f"![{description}]({name}.png)"


def main() -> None:
    names = [name for name in vars(Sections) if not name.startswith("_")]
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("sections", nargs="*", default=names, metavar="SECTION", help=", ".join(names))
    arguments = parser.parse_args()
    sections = Sections(arguments.data)
    for name in arguments.sections:
        text = getattr(sections, name)()
        print(text, end="\n\n", flush=True)
        before, after = re.split(f"<!-- {name} -->.*?<!-- end -->", PAGE.read_text("utf-8"), flags=re.DOTALL)
        PAGE.write_text(f"{before}<!-- {name} -->\n\n{text}\n\n<!-- end -->{after}", "utf-8")


if __name__ == "__main__":
    main()
