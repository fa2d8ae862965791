"""Time single-step over HTTP, and print a Markdown table.

    python -m benchmarks.single_step [CASE ...]

`peer` is 8,000 genotyped among 80,000, beside H⁻¹ formed in scipy. `national` is 50,000 among 1,000,000, with given
variances and by REML, beside our GBLUP on the genotyped alone. Our time covers uploading, training and reliabilities.
"""

import argparse
import os
import tempfile
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from app.core.names import index_of
from app.core.phenotypes.records import Effect
from app.core.population.pedigree import Pedigree
from app.core.simulation import Programme, simulate_programme
from app.formats.genotypes.plink_writer import write_plink
from benchmarks import textbook
from benchmarks.measure import Run, measured
from benchmarks.trials import Trial, post_files, service
from tests.harness import ok, train

N_MARKERS = 50_000
GIVEN = {"genetic": 0.3, "residual": 0.7}


class Files:
    """A programme as it is uploaded. The last two years' calves have no records; every other animal nearly has."""

    def __init__(self, root: Path, n_animals: int, n_genotyped: int, *, group_size: int) -> None:
        settings: dict[str, Any] = {"n_sires": n_animals // 2500, "cow_share": 0.95, "unknown_parents": 0.03}
        self.programme = simulate_programme(
            n_animals, n_genotyped, N_MARKERS, group_size=group_size, missing=0.01, **settings
        )
        known, table = self.programme.pedigree, self.programme.records
        self.root = root
        self.genotypes = write_plink(self.programme.genotypes, root / "herd")
        sires, dams = known.parent_ids(np.arange(n_animals)).T
        self.pedigree = self._csv("pedigree", id=known.animals, sire=sires, dam=dams, sex=known.sex, born=known.born)
        self.records = self._csv("records", id=table.animals, **table.cells)
        # For GBLUP, each genotyped animal gets a record with no effects in it, so that it works on all of them.
        ids = self.programme.genotypes.animals
        true = self.programme.breeding_values[index_of(ids, known.animals)]
        self.own_records = self._csv("own", id=ids, y=true + np.random.default_rng(0).normal(0, 0.84, len(ids)))

    def _csv(self, name: str, **columns: np.ndarray) -> Path:
        path = self.root / f"{name}.csv"
        pd.DataFrame(columns).to_csv(path, index=False)
        return path

    def job(self, *, single_step: bool, **request: Any) -> Run:
        with service(Trial(self.root, 0, 0)) as server, measured(server.process.pid) as run:
            data = {"genotypes": [ok(post_files(server, "/v1/genotypes", self.genotypes))["id"]], "trait": "y"}
            records = self.records if single_step else self.own_records
            data["phenotypes"] = ok(post_files(server, "/v1/phenotypes", [records]))["id"]
            if single_step:
                data["pedigree"] = ok(post_files(server, "/v1/pedigrees", [self.pedigree]))["id"]
                data["fixed"] = ["herd_year"]
            train(server.client, data, validation={"scheme": "none"}, **request)
        return run


def by_scipy(programme: Programme) -> Run:
    """From arrays in memory, with inbreeding given, to solutions without reliabilities."""
    pedigree, table, genotypes = Pedigree.of(programme.pedigree), programme.records, programme.genotypes
    genotyped, rows = (index_of(ids, programme.pedigree.animals) for ids in (genotypes.animals, table.animals))
    y, X = table.numbers("y"), Effect.of_classes("", "fixed", table.labels("herd_year")).design
    with measured(os.getpid()) as run:
        G = textbook.plain_g(genotypes.calls, N_MARKERS)
        textbook.single_step(pedigree, genotyped, G, rows, y, X, ratio=GIVEN["residual"] / GIVEN["genetic"])
    return run


def show(work: str, ours: Run, peer: str, theirs: Run) -> None:
    cells = [f"{value:.3g}" for run in (ours, theirs) for value in (run.seconds, run.peak / 1e9)]
    print(
        "| " + " | ".join([work, *cells[:2], peer, *cells[2:], f"{theirs.seconds / ours.seconds:.2f}"]) + " |",
        flush=True,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("cases", nargs="*", default=["peer", "national"], metavar="CASE")
    cases = parser.parse_args().cases
    print("| work | s | GB | peer | s | GB | times faster |\n" + "| --- " * 7 + "|")
    with tempfile.TemporaryDirectory() as root:
        if "peer" in cases:
            files = Files(Path(root), 80_000, 8000, group_size=25)
            show("8,000 among 80,000", files.job(single_step=True, variances=GIVEN), "scipy", by_scipy(files.programme))
        if "national" in cases:
            files = Files(Path(root), 1_000_000, 50_000, group_size=10)
            given = files.job(single_step=True, variances=GIVEN)
            show("50,000 among 1,000,000", given, "our GBLUP", files.job(single_step=False))
            show("the same by REML", files.job(single_step=True), "given variances", given)


if __name__ == "__main__":
    main()
