"""Phasing and imputation, beside Beagle in the same run.

python -m benchmarks.imputation beagle               a simulated herd: accuracy, and speed as a ratio
python -m benchmarks.imputation beagle --mice DIR    the same on the public mice, which takes Beagle far longer
python -m benchmarks.imputation calves               1,000 calves from 8,000 to 42,000 markers
python -m benchmarks.imputation scale                phasing 12,500, 25,000 and 50,000 animals × 50,000 markers
"""

import argparse
import os
import tempfile
import time
from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeVar

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.sets import Genotypes
from app.core.imputation.filling import BATCH, phase_pool
from app.core.imputation.imputing import Imputer
from app.core.imputation.phasing import phase
from app.core.imputation.pool import Pool
from app.core.kernels.parallel import spans
from app.core.names import index_of
from app.core.phenotypes.table import Table
from app.core.scoring.model import Model
from app.core.simulation import simulate_herd
from app.core.training.plan import make_plan
from app.core.training.spec import ModelSpec
from app.core.training.train import train
from benchmarks.beagle import beagle
from benchmarks.measure import measured
from tests.core.herds import load, r, unmapped

T = TypeVar("T")


@dataclass(frozen=True)
class Case:
    """`true` is the calls without errors, and `values` the true breeding values where they are known."""

    name: str
    genotypes: Genotypes
    true: np.ndarray
    records: np.ndarray
    values: np.ndarray | None
    reference: np.ndarray
    calves: np.ndarray

    def part(self, rows: np.ndarray, markers: np.ndarray | None = None) -> Genotypes:
        return part(self.genotypes, rows, markers)

    def filled(self, rows: np.ndarray, codes: np.ndarray) -> Genotypes:
        return replace(self.part(rows), calls=packed.pack(codes))

    def model(self, sets: list[Genotypes], method: str = "gblup") -> Model:
        return model_of(sets, self.genotypes.animals[self.reference], self.records[self.reference], method)


def part(genotypes: Genotypes, rows: np.ndarray, markers: np.ndarray | None = None) -> Genotypes:
    markers = np.arange(len(genotypes.markers)) if markers is None else markers
    calls = packed.take(genotypes.calls, rows, markers)
    return Genotypes(genotypes.animals[rows], genotypes.markers.take(markers), calls)


def model_of(sets: list[Genotypes], animals: np.ndarray, records: np.ndarray, method: str = "gblup") -> Model:
    spec = ModelSpec.model_validate({"trait": "y", "method": method, "validation": {"scheme": "none"}})
    return Model(train(make_plan(spec, sets, Table.from_columns(animals, {"y": records}))).state)


def half_sib_herd(rng: np.random.Generator) -> Case:
    """Four chromosomes of 1,000 markers, with 0.5% of the calls wrong. The last generation are the calves."""
    herd = simulate_herd(1500, 20_000, seed=1, litter_size=1)
    genotypes = part(herd.genotypes, np.arange(1500), np.arange(4000))
    true = packed.unpack(genotypes.calls, 4000)
    wrong = rng.random(true.shape) < 0.005
    codes = np.where(wrong, (true + rng.integers(1, 3, true.shape)) % 3, true)
    trait = np.random.default_rng(1)
    effects = trait.normal(size=4000) * (trait.random(4000) < 0.1)
    effects[trait.choice(np.flatnonzero(true.std(axis=0) > 0.6), 5)] = 7  # About half of the genetic variance.
    values = true @ effects
    records = values + trait.normal(size=1500) * values.std() * 1.5**0.5
    genotypes = replace(genotypes, calls=packed.pack(codes))
    return Case("herd", genotypes, true, records, values, np.arange(1200), np.arange(1200, 1500))


def mice(folder: Path, rng: np.random.Generator) -> Case:
    genotypes, table = load(folder)
    calves, reference = (np.sort(rows) for rows in np.split(rng.permutation(len(genotypes.animals)), [300]))
    records = table.numbers("hdl_adj")[index_of(genotypes.animals, table.animals)]
    true = packed.unpack(genotypes.calls, len(genotypes.markers))
    positions = np.array(genotypes.markers.positions)
    for name in set(genotypes.markers.chromosomes):  # Beagle tells markers apart by position, and some share one.
        on = np.flatnonzero(genotypes.markers.chromosomes == name)
        positions[on] = np.maximum.accumulate(positions[on] - np.arange(len(on))) + np.arange(len(on))
    genotypes = replace(genotypes, markers=replace(genotypes.markers, positions=positions))
    return Case("mice", genotypes, true, records, None, reference, calves)


def timed(work: Callable[[], T]) -> tuple[T, float, float]:
    """Return the result, the seconds, and the CPU seconds."""
    start, cpu_start = time.perf_counter(), time.process_time()
    result = work()
    return result, time.perf_counter() - start, time.process_time() - cpu_start


def show(*cells: object) -> None:
    print(
        "| " + " | ".join(f"{cell:.4f}" if isinstance(cell, float) else str(cell) for cell in cells) + " |", flush=True
    )


def against_beagle(case: Case, rng: np.random.Generator, folder: Path) -> None:
    """Beagle's times include starting Java and its VCF files. Ours start from calls in memory, with kernels loaded."""
    n_markers = len(case.genotypes.markers)
    chip = np.sort(rng.permutation(n_markers)[: n_markers // 10])
    dense, sparse = (np.sort(rows) for rows in np.split(rng.permutation(case.reference), [len(case.reference) // 3]))
    show(case.name, "herdcast", "Beagle", "")
    show(*["---"] * 4)
    _sparse_calves(case, chip, folder)
    _sparse_training(case, chip, dense, sparse, folder)


def _sparse_calves(case: Case, chip: np.ndarray, folder: Path) -> None:
    reference, calves = case.part(case.reference), case.part(case.calves, chip)
    n_markers = len(reference.markers)
    their_phasing = beagle(folder / f"{case.name}0_ref", reference)
    their_imputing = beagle(folder / f"{case.name}0_imp", calves, their_phasing)
    theirs = their_imputing.codes(reference.markers.names)

    pool = Pool.of(reference.markers, reference.calls)
    off_chip = ~np.isin(np.arange(n_markers), chip)
    masked = pool.to_standard(packed.take(case.genotypes.calls, case.calves, np.where(off_chip, -1, range(n_markers))))
    haplotypes, *phasing = timed(lambda: phase_pool(pool, lambda share: None))
    imputer = Imputer(haplotypes, pool.calls)
    calls, *imputing = timed(lambda: [imputer.impute(masked[span]).calls for span in spans(len(masked), BATCH)])
    ours = packed.unpack(pool.from_standard(np.concatenate(calls)), n_markers)
    for work, own, peer in ("phasing", phasing, their_phasing), ("imputing", imputing, their_imputing):
        for unit, a, b in zip(["s", "CPU s"], own, [peer.seconds, peer.cpu_seconds], strict=True):
            show(f"{work}, {unit}", f"{a:.2f}", f"{b:.1f}", f"{b / a:.0f}×")
    show("concordance", *((codes == case.true[case.calves])[:, off_chip].mean() for codes in (ours, theirs)), "")

    for method in "gblup", "bayes_b":
        model = case.model([reference], method)
        full, imputed = model.predict(case.part(case.calves)), model.predict(calves)
        by_beagle = model.predict(case.filled(case.calves, theirs))
        projected = case.model([unmapped(reference)], method).predict(calves)
        note = f"projection {r(projected.gebv, full.gebv):.4f}; reported {imputed.chips[0].gebv_correlation}"
        show(f"{method}: r with the full chip", r(imputed.gebv, full.gebv), r(by_beagle.gebv, full.gebv), note)
        show(f"{method}: reliability", imputed.reliability.mean(), "", f"full chip {full.reliability.mean():.4f}")


def _sparse_training(case: Case, chip: np.ndarray, dense: np.ndarray, sparse: np.ndarray, folder: Path) -> None:
    calves = case.part(case.calves)
    their_phasing = beagle(folder / f"{case.name}1_ref", case.part(dense))
    theirs = beagle(folder / f"{case.name}1_imp", case.part(sparse, chip), their_phasing).codes(calves.markers.names)
    all_dense = case.model([case.part(case.reference)]).predict(calves)
    by_beagle = case.model([case.part(dense), case.filled(sparse, theirs)]).predict(calves)
    for label, rows in ("two thirds", sparse), ("30", sparse[:: len(sparse) // 30][:30]):
        found = case.model([case.part(np.setdiff1d(case.reference, rows)), case.part(rows, chip)]).predict(calves)
        peer = r(by_beagle.gebv, all_dense.gebv) if rows is sparse else ""
        show(f"{label} sparse: r with all dense", r(found.gebv, all_dense.gebv), peer, "")
        note = f"all dense {all_dense.reliability.mean():.4f}"
        if case.values is not None:
            note += f"; realised r² {r(found.gebv, case.values[case.calves]) ** 2:.4f}"
        show(f"{label} sparse: reliability", found.reliability.mean(), "", note)


def many_calves() -> None:
    herd = simulate_herd(6000, 42_000, litter_size=1, missing=0.005)
    reference = part(herd.genotypes, np.arange(5000))
    chip = np.sort(np.random.default_rng(0).permutation(42_000)[:8000])
    calves = part(herd.genotypes, np.arange(5000, 6000), chip)
    show("1,000 calves, 8,000 to 42,000 markers", "first time, s", "later, s", "later, CPU s", "r with the full chip")
    show(*["---"] * 5)
    for name, genotypes in ("haplotypes", reference), ("projection", unmapped(reference)):
        model = model_of([genotypes], reference.animals, herd.phenotypes[:5000])
        full = model.predict(part(herd.genotypes, np.arange(5000, 6000)))
        first = timed(lambda: model.predict(calves))[1]  # noqa: B023
        found, *later = timed(lambda: model.predict(calves))  # noqa: B023
        show(name, *(f"{seconds:.1f}" for seconds in (first, *later)), r(found.gebv, full.gebv))


def scale(sizes: list[int], n_markers: int) -> None:
    show("animals", "markers", "s", "CPU s", "CPU ms an animal", "peak GB")
    show(*["---"] * 6)
    for n_animals in sizes:
        genotypes = simulate_herd(n_animals, n_markers, litter_size=1, missing=0.005).genotypes
        with measured(os.getpid()) as run:
            cpu = timed(lambda: phase(genotypes.markers, genotypes.calls))[2]  # noqa: B023
        figures = run.seconds, cpu, 1000 * cpu / n_animals, run.peak / 1e9
        show(f"{n_animals:,}", f"{n_markers:,}", *(f"{figure:.1f}" for figure in figures))


def load_kernels() -> None:
    herd = simulate_herd(100, 1000)
    model = model_of([herd.genotypes], herd.genotypes.animals, herd.phenotypes)
    model.predict(part(herd.genotypes, np.arange(10), np.arange(0, 1000, 4)))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("what", choices=["beagle", "calves", "scale"])
    parser.add_argument("--mice", type=Path, help="The folder of the public mice.")
    parser.add_argument("--keep", type=Path, help="A folder that keeps Beagle's results and times for later runs.")
    parser.add_argument("--animals", type=int, nargs="+", default=[12_500, 25_000, 50_000])
    parser.add_argument("--markers", type=int, default=50_000)
    options = parser.parse_args()
    load_kernels()
    if options.what == "calves":
        many_calves()
    elif options.what == "scale":
        scale(options.animals, options.markers)
    else:
        rng = np.random.default_rng(0)
        with tempfile.TemporaryDirectory() as folder:
            case = mice(options.mice, rng) if options.mice else half_sib_herd(rng)
            against_beagle(case, rng, options.keep or Path(folder))


if __name__ == "__main__":
    main()
