"""Compare the low-rank path with exact kernels on one simulated herd, and print a Markdown table.

    python -m benchmarks.low_rank [--animals 10000] [--markers 10000] [METHOD ...]

r is with the true breeding values of 2,000 younger animals. `benchmarks.speed national_kernels` has the largest size.
"""

import argparse
import time

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.centred import Centred
from app.core.methods.registry import METHODS
from app.core.phenotypes.records import Records
from app.core.relationships.reference import Reference
from app.core.simulation import simulate_herd
from tests.core.herds import r

N_CALVES = 2000
N_UNRECORDED = 1200


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("methods", nargs="*", default=["stacking", "self_training"], metavar="METHOD")
    parser.add_argument("--animals", type=int, default=10_000)
    parser.add_argument("--markers", type=int, default=10_000)
    arguments = parser.parse_args()

    n_cows = arguments.animals + N_UNRECORDED
    herd = simulate_herd(n_cows + N_CALVES, arguments.markers, missing=0.01)
    cows = np.arange(n_cows)
    calves = n_cows + np.arange(N_CALVES)
    counts = packed.column_counts(herd.genotypes.calls, arguments.markers, cows)[:, :3]
    z = Centred(herd.genotypes.calls, counts @ [0, 0.5, 1] / counts.sum(axis=1))
    unrecorded = np.random.default_rng(0).permutation(cows)[:N_UNRECORDED]
    measured = np.setdiff1d(cows, unrecorded)
    records = Records(measured, herd.phenotypes[measured], np.ones(len(measured)), unrecorded=unrecorded)

    print("| method | exact, r | CPU s | low rank, r | CPU s | r between them |\n" + "| --- " * 6 + "|")
    references = Reference(z, cows), Reference(z, cows[:0])
    for name in arguments.methods:
        cells = []
        gebvs = []
        for reference in references:
            start = time.process_time()
            predictor = METHODS[name]().fit(reference, records).predictor
            gebvs.append(predictor.collapsed(reference).of_rows(reference, calves))
            cells += [f"{r(gebvs[-1], herd.breeding_values[calves]):.3f}", f"{time.process_time() - start:.0f}"]
        print("| " + " | ".join([name, *cells, f"{r(*gebvs):.3f}"]) + " |", flush=True)


if __name__ == "__main__":
    main()
