"""Accuracy with a pedigree, beside textbook single-step at the true variances. Prints Markdown tables.

python -m benchmarks.programmes [--seeds N] [--pine FOLDER]
"""

import argparse
from pathlib import Path
from typing import Any

import numpy as np
from scipy import sparse

from app.core.names import index_of
from app.core.phenotypes.records import Effect
from app.core.phenotypes.table import Table
from app.core.population.checks import check_pedigree
from app.core.population.order import generations
from app.core.population.pedigree import Pedigree
from app.core.scoring.model import Model
from app.core.simulation import Programme, simulate_programme
from app.core.training.plan import make_plan
from app.core.training.spec import ModelSpec
from app.core.training.train import train
from app.formats.pedigrees import read_pedigree
from benchmarks import textbook
from tests.core.herds import load, r, subset

H2 = 0.3
KINDS: dict[str, dict[str, Any]] = {
    "one breed": {},
    "a tenth of parents unknown": {"unknown_parents": 0.1},
    "two breeds and crosses": {"two_breeds": True},
}
COLUMNS = ["calves", "proven bulls", "ungenotyped cows", "trend found", "calves' slope", "promised / realised PEV"]
NO_VALIDATION = {"scheme": "none"}


def judged(programme: Programme, gebv: np.ndarray, promised: np.ndarray | None) -> list[float]:
    """Return the figures of COLUMNS. The last is over the three kinds of animal, each about its own mean error."""
    pedigree, true = programme.pedigree, programme.breeding_values
    years = pedigree.birth_years
    genotyped = index_of(pedigree.animals, programme.genotypes.animals) >= 0
    recorded = index_of(pedigree.animals, programme.records.animals) >= 0
    sires = pedigree.parents[recorded, 0]
    calves = genotyped & (years == years.max())
    kinds = [calves, np.bincount(sires[sires >= 0], minlength=len(true)) >= 20, recorded & ~genotyped]
    trend = np.polyfit(years, gebv, 1)[0] / np.polyfit(years, true, 1)[0]
    ratios = [np.nan] if promised is None else [promised[kind].mean() / np.var((gebv - true)[kind]) for kind in kinds]
    slope = np.polyfit(gebv[calves], true[calves], 1)[0]
    return [*(r(gebv[kind], true[kind]) for kind in kinds), trend, slope, *np.resize(ratios, 3)]


def ours(programme: Programme, **request: Any) -> list[float]:
    spec = ModelSpec(trait="y", fixed=["herd_year"], validation=NO_VALIDATION, **request)
    trained = train(make_plan(spec, [programme.genotypes], programme.records, Pedigree.of(programme.pedigree)))
    evaluation = trained.state.evaluation
    rows = evaluation.rows_of(programme.pedigree.animals)
    promised = (1 - evaluation.reliability) * (1 + evaluation.inbreeding) * trained.summary.variances.genetic
    return judged(programme, evaluation.gebv[rows], promised[rows])


def peer(programme: Programme) -> list[float]:
    """With two breeds it is given each animal's share of the second as a covariate, which joins its GEBV."""
    pedigree, table, genotypes = programme.pedigree, programme.records, programme.genotypes
    blood = 1.0 * (pedigree.breed == "B")
    for animal in np.flatnonzero((pedigree.parents >= 0).all(axis=1)):
        blood[animal] = blood[pedigree.parents[animal]].mean()
    rows = index_of(table.animals, pedigree.animals)
    X = sparse.hstack([Effect.of_classes("", "fixed", table.labels("herd_year")).design, blood[rows, None]])
    G = textbook.plain_g(genotypes.calls, len(genotypes.markers))
    genotyped = index_of(genotypes.animals, pedigree.animals)
    u, b = textbook.single_step(Pedigree.of(pedigree), genotyped, G, rows, table.numbers("y"), X, ratio=1 / H2 - 1)
    return judged(programme, u + b[-1] * blood, None)


def programmes(n_seeds: int, requests: dict[str, dict[str, Any]]) -> None:
    print("| programme | method | " + " | ".join(COLUMNS) + " |\n" + "| --- " * (2 + len(COLUMNS)) + "|")
    for kind, settings in KINDS.items():
        results: dict[str, list[list[float]]] = {}
        for seed in range(n_seeds):
            programme = simulate_programme(9200, 1840, 10_000, seed=seed, h2=H2, **settings)
            results.setdefault("textbook", []).append(peer(programme))
            for name, request in requests.items():
                results.setdefault(name, []).append(ours(programme, **request))
        for name, figures in results.items():
            *means, calves, bulls, cows = np.mean(figures, axis=0)
            promise = "" if np.isnan(calves) else f"{calves:.2f}, {bulls:.2f}, {cows:.2f}"
            print(f"| {kind} | {name} | " + " | ".join(f"{mean:.3f}" for mean in means) + f" | {promise} |", flush=True)


def pine(folder: Path, n_seeds: int) -> None:
    """In each of the given folds, two thirds of the training trees lose their genotypes."""
    genotypes, table = load(folder)
    unordered = check_pedigree(read_pedigree("pedigree.csv", folder / "pedigree.csv").rows).pedigree.population
    pedigree = Pedigree.of(unordered.take(np.argsort(generations(unordered.parents), kind="stable")))
    y, folds = table.numbers("height"), table.labels("fold")
    places = index_of(table.animals, genotypes.animals)
    results: dict[str, list[float]] = {}
    for seed, fold in ((seed, fold) for seed in range(n_seeds) for fold in np.unique(folds[~np.isnan(y)])):
        tested, training = ~np.isnan(y) & (folds == fold), ~np.isnan(y) & (folds != fold)
        kept = subset(genotypes, places[tested | training & (np.random.default_rng(seed).random(len(y)) < 1 / 3)])
        records = Table.from_columns(table.animals[training], {"y": y[training]})
        for name, method, given in (
            ("auto alone", "auto", None),
            ("gblup", "gblup", pedigree),
            ("auto", "auto", pedigree),
        ):
            trained = train(
                make_plan(ModelSpec(trait="y", method=method, validation=NO_VALIDATION), [kept], records, given)
            )
            gebv = Model(trained.state).predict(subset(genotypes, places[tested])).gebv
            results.setdefault(name, []).append(r(gebv, y[tested]))
            if name == "gblup":
                ratio = trained.summary.variances.residual / trained.summary.variances.genetic
        rows = index_of(table.animals, pedigree.population.animals)
        G, ones = textbook.plain_g(kept.calls, len(kept.markers)), sparse.csr_array(np.ones((training.sum(), 1)))
        genotyped = index_of(kept.animals, pedigree.population.animals)
        u = textbook.single_step(pedigree, genotyped, G, rows[training], y[training], ones, ratio=ratio)[0]
        results.setdefault("textbook", []).append(r(u[rows[tested]], y[tested]))
    print("\nPine height: " + ", ".join(f"{name} {np.mean(values):.3f}" for name, values in results.items()))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--seeds", type=int, default=6)
    parser.add_argument("--pine", type=Path)
    arguments = parser.parse_args()
    programmes(arguments.seeds, {"gblup": {"method": "gblup"}, "auto": {}})
    if arguments.pine:
        pine(arguments.pine, 3)


if __name__ == "__main__":
    main()
