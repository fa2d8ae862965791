"""The simulated herd of the demo, the README and the tutorial, as the files that a breeder would have."""

from pathlib import Path
from typing import Any

import numpy as np

from app.contracts.errors import ConflictError
from app.contracts.spreadsheets import to_csv
from app.core.feed.simulation import simulate_feed_records
from app.core.genotypes import packed
from app.core.genotypes.sets import Genotypes
from app.core.simulation import simulate_herd
from app.formats.genotypes.plink_writer import write_plink

N_COWS, N_CALVES, N_FED, N_MARKERS = 1000, 100, 400, 3000
N_GENERATIONS = 5  # The last is the calves'.
GAIN_MEAN, GAIN_SD = 900, 100
ABOUT = f"""A simulated herd, written by herdcast. No animal here is real.

herd.bed, .bim, .fam   {N_COWS:,} cows at {N_MARKERS:,} markers, as PLINK files
records.csv            their birth dates, and their daily gain in grams
weekly_feed.csv        weekly feed and milk records of {N_FED} of them
calves.csv             genotypes of {N_CALVES} calves of the next generation, as a table of nucleotides
true_values.csv        the calves' true breeding values, which only a simulation can know
"""


def write_example(directory: Path) -> None:
    about = directory / "ABOUT.txt"
    directory.mkdir(parents=True, exist_ok=True)
    if any(directory.iterdir()) and not (about.is_file() and about.read_bytes().startswith(ABOUT[:30].encode())):
        raise ConflictError(f"{directory} holds other files, which might be overwritten. Name a new directory.")
    about.write_text(ABOUT)

    # One seed gives the same animals, and another number of genes another trait.
    n_animals = N_COWS * N_GENERATIONS // (N_GENERATIONS - 1)
    gain, rfi = (
        simulate_herd(n_animals, N_MARKERS, missing=0.005, n_generations=N_GENERATIONS, **trait)  # type: ignore[arg-type]
        for trait in ({"h2": 0.4, "n_genes": 500, "major": 0.25}, {"h2": 0.35, "n_genes": 300})
    )
    rng = np.random.default_rng(0)
    everyone = gain.genotypes
    cows = np.arange(N_COWS)
    calves = N_COWS + np.sort(rng.choice(n_animals - N_COWS, N_CALVES, replace=False))
    parents = None if everyone.parents is None else everyone.parents[cows]
    herd = Genotypes(everyone.animals[cows], everyone.markers, packed.take_rows(everyone.calls, cows), parents)
    write_plink(herd, directory / "herd")

    born = np.datetime64("2015-01-01") + 730 * gain.generations[cows] + rng.integers(365, size=N_COWS)
    records = {"birth_date": born.astype(str), "gain": np.rint(GAIN_MEAN + GAIN_SD * gain.phenotypes[cows]).astype(int)}
    _write(directory / "records.csv", herd.animals, records)
    fed = np.sort(rng.choice(cows, N_FED, replace=False))
    weekly = simulate_feed_records(herd.animals[fed], rfi.phenotypes[fed]).rows()
    # Those birth dates follow from the calvings, and would contradict records.csv.
    (directory / "weekly_feed.csv").write_bytes(to_csv(weekly, [c for c in weekly[0] if c != "birth_date"]).encode())

    letters = np.array(["AA", "AG", "GG", "--"])[packed.unpack(everyone.calls[calves], N_MARKERS)]
    _write(
        directory / "calves.csv", everyone.animals[calves], dict(zip(everyone.markers.names, letters.T, strict=True))
    )
    truth = {"gain": (GAIN_SD * gain.breeding_values[calves]).round(1), "rfi": rfi.breeding_values[calves].round(3)}
    _write(directory / "true_values.csv", everyone.animals[calves], truth)


def _write(path: Path, animals: np.ndarray, columns: dict[str, Any]) -> None:
    cells = np.column_stack([animals, *(values.astype(str) for values in columns.values())]).tolist()
    path.write_bytes("".join(",".join(row) + "\n" for row in [["animal_id", *columns], *cells]).encode())
