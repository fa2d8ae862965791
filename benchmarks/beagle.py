"""Phasing and imputation by Beagle 5, with settings for livestock: its defaults are for humans."""

import gzip
import json
import resource
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from app.core.genotypes import packed
from app.core.genotypes.sets import Genotypes
from app.core.kernels.parallel import N_CORES

SETTINGS = ["ne=100", "window=250", f"nthreads={N_CORES}"]
CELLS = np.array([b"\t0/0", b"\t0/1", b"\t1/1", b"\t./."])


@dataclass(frozen=True)
class Result:
    path: Path
    seconds: float
    cpu_seconds: float

    def codes(self, names: np.ndarray) -> np.ndarray:
        """Return the calls at the named markers, as (n_animals, n_markers)."""
        columns = {}
        with gzip.open(self.path) as lines:
            for line in lines:
                if not line.startswith(b"#"):
                    cells = line.split(b"\t")
                    columns[cells[2].decode()] = [cell[0] + cell[2] - 2 * ord("0") for cell in cells[9:]]
        return np.array([columns[name] for name in names], np.uint8).T


def beagle(stem: Path, genotypes: Genotypes, reference: Result | None = None) -> Result:
    """Phase the genotypes, and impute them if there is a reference. A result already at `stem` is reused."""
    times = stem.with_suffix(".json")
    if not times.exists():
        given = stem.with_suffix(".given.vcf")
        _write_vcf(genotypes, given)
        command = ["beagle", f"gt={given}", f"out={stem}", *SETTINGS]
        if reference:
            command.append(f"ref={reference.path}")
        start, cpu_start = time.perf_counter(), _cpu_seconds()
        subprocess.run(command, check=True, stdout=subprocess.DEVNULL)
        times.write_text(json.dumps([time.perf_counter() - start, _cpu_seconds() - cpu_start]))
        given.unlink()
    return Result(stem.with_suffix(".vcf.gz"), *json.loads(times.read_text()))


def _cpu_seconds() -> float:
    usage = resource.getrusage(resource.RUSAGE_CHILDREN)
    return usage.ru_utime + usage.ru_stime


def _write_vcf(genotypes: Genotypes, path: Path) -> None:
    markers = genotypes.markers
    codes = packed.unpack(genotypes.calls, len(markers))
    header = ["#CHROM", "POS", "ID", "REF", "ALT", "QUAL", "FILTER", "INFO", "FORMAT", *genotypes.animals]
    with path.open("wb") as file:
        file.write(("##fileformat=VCFv4.2\n" + "\t".join(header) + "\n").encode())
        for k, name in enumerate(markers.names):
            file.write(f"{markers.chromosomes[k]}\t{markers.positions[k]}\t{name}\tA\tG\t.\t.\t.\tGT".encode())
            file.write(CELLS[codes[:, k]].tobytes() + b"\n")
