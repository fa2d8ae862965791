"""Time pedigree uploads over HTTP, with checks and inbreeding, beside `pandas.read_csv`, which only reads the file.

    python -m benchmarks.pedigrees [--animals 250000 500000 1000000 2000000] [--years 40] [--calves-a-sire 200]

The pedigree is of a closed dairy population with overlapping generations, 15-digit IDs, dates, breeds and herds, and
its rows are shuffled. The last line is the refusal of a file past the limit of rows.
"""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

from app.formats.limits import Limits
from benchmarks.measure import measured
from tests.harness import Server


def write_pedigree(path: Path, n_animals: int, n_years: int, calves_a_sire: int) -> None:
    """Even rows are bulls and odd rows cows. Parents are two to six years older than their calves."""
    rng = np.random.default_rng(0)
    a_year = n_animals // n_years // 2 * 2
    years = np.arange(n_animals) // a_year
    parent_years = years[:, None] - rng.integers(2, 7, (n_animals, 2))
    sires = 2 * rng.integers(max(a_year // calves_a_sire, 1), size=n_animals)
    dams = 2 * rng.integers(a_year // 2, size=n_animals) + 1
    ids = 276_000_800_000_000 + rng.permutation(n_animals)
    parents = ids[np.maximum(parent_years, 0) * a_year + np.column_stack([sires, dams])]
    parents[(parent_years < 0) | (rng.random(parents.shape) < 0.03)] = 0
    new_years = (2025 - n_years - 1970 + years).astype("datetime64[Y]").astype("datetime64[D]")
    columns = {
        "animal": ids,
        "sire": parents[:, 0],
        "dam": parents[:, 1],
        "sex": np.where(np.arange(n_animals) % 2, "F", "M"),
        "born": new_years + rng.integers(365, size=n_animals),
        "breed": "HOL",
        "herd": rng.integers(n_animals // 500 + 1, size=n_animals),
    }
    pd.DataFrame(columns).sample(frac=1, random_state=0).to_csv(path, index=False)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--animals", type=int, nargs="+", default=[250_000, 500_000, 1_000_000, 2_000_000])
    parser.add_argument("--years", type=int, default=40)
    parser.add_argument("--calves-a-sire", type=int, default=200)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as directory, Server(Path(directory) / "data") as server:
        path = Path(directory) / "pedigree.csv"

        def upload(status: int) -> None:
            with path.open("rb") as file:
                response = server.client.post("/v1/pedigrees", files={"file": file})
            assert response.status_code == status, response.text

        write_pedigree(path, 1000, 10, 10)
        upload(201)  # Compiles the kernels.
        print("animals    seconds  µs an animal  peak GB  times pandas")
        for n_animals in options.animals:
            write_pedigree(path, n_animals, options.years, options.calves_a_sire)
            start = time.perf_counter()
            pd.read_csv(path, dtype=str)
            pandas_seconds = time.perf_counter() - start
            with measured(server.process.pid) as run:
                upload(201)
            print(
                f"{n_animals:9,}  {run.seconds:7.1f}  {1e6 * run.seconds / n_animals:12.1f}  {run.peak / 1e9:7.2f}  "
                f"{run.seconds / pandas_seconds:12.1f}"
            )
        n_animals = Limits().max_pedigree_rows + 1000
        write_pedigree(path, n_animals, options.years, options.calves_a_sire)
        with measured(server.process.pid) as run:
            upload(422)
        print(f"{n_animals:9,}  {run.seconds:7.1f}  refused")


if __name__ == "__main__":
    main()
