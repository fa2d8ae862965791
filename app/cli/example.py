"""The simulated herd of the demo, the README and the tutorial, as the files that a breeder would have."""

from pathlib import Path
from typing import Any

import numpy as np

from app.contracts.errors import ConflictError
from app.contracts.spreadsheets import to_csv
from app.core.feed.simulation import simulate_feed_records, simulate_helper
from app.core.genotypes import packed
from app.core.genotypes.sets import Genotypes
from app.core.names import index_of
from app.core.phenotypes.table import Table
from app.core.population.population import Population
from app.core.simulation import simulate_programme
from app.formats.genotypes.plink_writer import write_plink

N_ANIMALS = 4800
N_GENOTYPED = 1000
N_CALVES = 100
N_FED = 400
N_MARKERS = 3000
N_RFI_GENES = 300  # Simulated as further markers, and left off the chip.
N_SPARE = 400  # Genotyped too, so that there are enough of each kind to choose from.
YEARS_LATER = 3  # Than the simulator's own calendar.
GAIN_MEAN = 900
GAIN_SD = 100
RFI_H2 = 0.45
SPECTRUM_H2 = 0.5
SPECTRUM_CORRELATION = 0.8  # Genetic, with RFI.
ABOUT = f"""A simulated herd, written by herdcast. No animal here is real.

pedigree.csv           {N_ANIMALS:,} animals of twelve years, bred for gain, with their parents, sexes, births and herds
records.csv            the cows' daily gain in grams, with their birth dates and their herd and year
herd.bed, .bim, .fam   {N_GENOTYPED:,} of the later cows and bulls at {N_MARKERS:,} markers, as PLINK files
weekly_feed.csv        weekly feed and milk records of {N_FED} of those cows, and a cheap predictor of RFI for them all
calves.csv             genotypes of {N_CALVES} of the last year's calves, as a table of nucleotides
true_values.csv        those calves' true breeding values, which only a simulation can know
"""


def write_example(directory: Path) -> None:
    about = directory / "ABOUT.txt"
    directory.mkdir(parents=True, exist_ok=True)
    if any(directory.iterdir()) and not (about.is_file() and about.read_bytes().startswith(ABOUT[:30].encode())):
        raise ConflictError(f"{directory} holds other files, which might be overwritten. Name a new directory.")
    about.write_text(ABOUT)

    rng = np.random.default_rng(0)
    programme = simulate_programme(
        N_ANIMALS, N_GENOTYPED + N_SPARE, N_MARKERS + N_RFI_GENES, h2=0.5, n_sires=20, group_sd=0.4, missing=0.005
    )
    pedigree = programme.pedigree
    born = (pedigree.birth_dates.astype("datetime64[Y]") + YEARS_LATER).astype("datetime64[D]")
    born = (born + rng.integers(365, size=N_ANIMALS)).astype(str)
    _write_pedigree(directory / "pedigree.csv", pedigree, born)

    cows = index_of(programme.records.animals, pedigree.animals)
    records = {
        "birth_date": born[cows],
        "herd_year": pedigree.herd[cows] + "-" + born[cows].astype("U4"),
        "gain": np.rint(GAIN_MEAN + GAIN_SD * programme.records.numbers("y")).astype(int),
    }
    _write(directory / "records.csv", pedigree.animals[cows], records)

    genotyped = index_of(programme.genotypes.animals, pedigree.animals)
    years = pedigree.birth_years[genotyped]
    herd = _some(np.flatnonzero(years < years.max()), N_GENOTYPED, rng)
    calves = _some(np.flatnonzero(years == years.max()), N_CALVES, rng)
    chip, rfi = _with_feed_efficiency(programme.genotypes, rng)
    parents = pedigree.parent_ids(genotyped[herd])
    write_plink(Genotypes(chip.animals[herd], chip.markers, chip.calls[herd], parents), directory / "herd")
    letters = np.array(["AA", "AG", "GG", "--"])[packed.unpack(chip.calls[calves], N_MARKERS)]
    _write(directory / "calves.csv", chip.animals[calves], dict(zip(chip.markers.names, letters.T, strict=True)))

    milked = herd[np.isin(genotyped[herd], cows)]
    fed = _some(milked, N_FED, rng)
    weekly = simulate_feed_records(chip.animals[fed], rfi[fed] + rng.normal(0, np.sqrt(1 - RFI_H2), N_FED))
    spectra = simulate_helper(chip, rfi, h2=SPECTRUM_H2, correlation=SPECTRUM_CORRELATION)
    _write_feed(directory / "weekly_feed.csv", weekly, dict(zip(chip.animals[milked], spectra[milked], strict=True)))

    gain = GAIN_SD * (programme.breeding_values - programme.breeding_values[cows].mean())
    truth = {"gain": gain[genotyped[calves]].round(1), "rfi": (rfi[calves] - rfi[fed].mean()).round(3)}
    _write(directory / "true_values.csv", chip.animals[calves], truth)


def _with_feed_efficiency(genotypes: Genotypes, rng: np.random.Generator) -> tuple[Genotypes, np.ndarray]:
    """Make some markers the genes of RFI. Return the calls at the others, and the animals' breeding values."""
    counts = packed.unpack(genotypes.calls, len(genotypes.markers))
    kept = _some(np.arange(len(genotypes.markers)), N_MARKERS, rng)
    genes = np.delete(counts, kept, axis=1)
    values = np.where(genes == packed.MISSING, 1, genes) @ rng.normal(size=N_RFI_GENES)
    values = np.sqrt(RFI_H2) * (values - values.mean()) / values.std()
    return Genotypes(genotypes.animals, genotypes.markers.take(kept), packed.pack(counts[:, kept])), values


def _some(rows: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    return np.sort(rng.choice(rows, count, replace=False))


def _write_pedigree(path: Path, pedigree: Population, born: np.ndarray) -> None:
    sires, dams = pedigree.parent_ids(np.arange(len(pedigree))).T
    columns = {"sire": sires, "dam": dams, "sex": pedigree.sex, "birth_date": born, "herd": pedigree.herd}
    _write(path, pedigree.animals, columns)


def _write_feed(path: Path, weekly: Table, spectra: dict[str, float]) -> None:
    """Every cow has a `milk_spectrum`. One that was not fed has a single row, which holds nothing else."""
    # The birth dates follow from the calvings, and would contradict the pedigree.
    columns = ["animal_id", *(name for name in weekly.columns if name != "birth_date"), "milk_spectrum"]
    unfed = [
        dict.fromkeys(columns) | {"animal_id": cow} for cow in np.setdiff1d(list(spectra), weekly.animals).tolist()
    ]
    rows = [row | {"milk_spectrum": round(float(spectra[row["animal_id"]]), 2)} for row in weekly.rows() + unfed]
    path.write_bytes(to_csv(rows, columns).encode())


def _write(path: Path, animals: np.ndarray, columns: dict[str, Any]) -> None:
    cells = np.column_stack([animals, *(values.astype(str) for values in columns.values())]).tolist()
    path.write_bytes("".join(",".join(row) + "\n" for row in [["animal_id", *columns], *cells]).encode())
