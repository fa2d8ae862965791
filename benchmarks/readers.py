"""Time genotype uploads over HTTP beside `pandas.read_csv` and `bcftools view`, which only read the same files.

    python -m benchmarks.readers [--animals 1000] [--markers 50000] [--formats finalreport vcf table]

Each file is also uploaded at a tenth of its rows, to show that time grows in proportion. The full FinalReport takes
2.2 GB of disk, and as much again while it is uploaded; pandas needs several GB of memory for it. The VCF case
needs bcftools on the path.
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np

from app.core.genotypes.packed import unpack
from app.core.simulation import simulate_herd
from benchmarks.measure import measured
from benchmarks.trials import post_files
from tests.harness import Server, ok

REPORT_HEADER = (
    "[Header]\nGSGT Version\t2.0.4\n[Data]\nSNP Name\tSample ID\tAllele1 - Forward\tAllele2 - Forward\t"
    "Allele1 - Top\tAllele2 - Top\tAllele1 - AB\tAllele2 - AB\tGC Score\n"
)
VCF_HEADER = (
    '##fileformat=VCFv4.2\n##contig=<ID=1>\n##FORMAT=<ID=GT,Number=1,Type=String,Description="Genotype">\n'
    "#CHROM\tPOS\tID\tREF\tALT\tQUAL\tFILTER\tINFO\tFORMAT"
)


def marker_names(n_markers: int) -> list[str]:
    return [f"BFGL-NGS-{k}" for k in np.random.default_rng(0).permutation(3 * n_markers)[:n_markers]]


def write_finalreport(path: Path, calls: np.ndarray) -> None:
    names = np.array(marker_names(calls.shape[1]), "S")
    spellings = np.array(["\t".join(letters) for letters in ("TTAAAA", "TCAGAB", "CCGGBB", "------")], "S")
    scores = np.array([f"\t{k / 10_000:.4f}\n" for k in range(10_000)], "S")
    rng = np.random.default_rng(0)
    with path.open("wb") as file:
        file.write(REPORT_HEADER.encode())
        for i, row in enumerate(calls):
            lines = names + f"\tcalf{i}\t".encode() + spellings[row] + rng.choice(scores, len(row))
            file.write(lines.tobytes().replace(b"\0", b""))


def write_vcf(path: Path, calls: np.ndarray) -> None:
    spellings = np.array(["\t0/0", "\t0/1", "\t1/1", "\t./."], "S")
    with path.open("wb") as file:
        file.write((VCF_HEADER + "".join(f"\tcalf{i}" for i in range(len(calls))) + "\n").encode())
        for k, name in enumerate(marker_names(calls.shape[1])):
            file.write(f"1\t{k + 1}\t{name}\tA\tG\t.\tPASS\t.\tGT".encode() + spellings[calls[:, k]].tobytes() + b"\n")


def write_table(path: Path, calls: np.ndarray) -> None:
    spellings = np.array([",0", ",1", ",2", ",NA"], "S")
    with path.open("wb") as file:
        file.write(",".join(["id", *marker_names(calls.shape[1])]).encode() + b"\n")
        for i, row in enumerate(calls):
            file.write(f"calf{i}".encode() + spellings[row].tobytes().replace(b"\0", b"") + b"\n")


def pandas_seconds(path: Path, options: str = "") -> float:
    """Time the call alone, without the start of Python or the import."""
    script = f"import sys, time, pandas; t = time.perf_counter(); d = pandas.read_csv(sys.argv[1], {options})"
    return float(subprocess.check_output([sys.executable, "-c", f"{script}; print(time.perf_counter() - t)", path]))


def bcftools_seconds(path: Path) -> float:
    """Uncompressed BCF is bcftools' cheapest output, so this is nearly all parsing."""
    start = time.perf_counter()
    subprocess.run(["bcftools", "view", "-Ou", path], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - start


# The writer, the axis of the calls along which the file's rows grow, and the peer.
CASES: dict[str, tuple[Callable[[Path, np.ndarray], None], int, str, Callable[[Path], float]]] = {
    "finalreport": (write_finalreport, 0, "pandas", lambda path: pandas_seconds(path, "sep='\\t', skiprows=3")),
    "vcf": (write_vcf, 1, "bcftools", bcftools_seconds),
    "table": (write_table, 0, "pandas", pandas_seconds),
}


def upload(server: Server, path: Path, shape: tuple[int, ...]) -> tuple[float, int]:
    """Return the seconds until the set is stored, and the service's peak resident bytes."""
    os.sync()  # Or the disk is still busy with the file just written.
    with measured(server.process.pid) as run:
        stored = ok(post_files(server, "/v1/genotypes", [path]))
    assert (stored["animals"], stored["markers"]) == shape
    return run.seconds, run.peak


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--animals", type=int, default=1000)
    parser.add_argument("--markers", type=int, default=50_000)
    parser.add_argument("--formats", nargs="+", choices=list(CASES), default=list(CASES))
    arguments = parser.parse_args()
    calls = unpack(simulate_herd(arguments.animals, arguments.markers, missing=0.01).genotypes.calls, arguments.markers)
    print("| format | size, MB | upload, s | service's peak, MB | peer, s | times faster | time over a tenth's |")
    print("| --- " * 7 + "|")
    with tempfile.TemporaryDirectory() as directory, Server(Path(directory, "data")) as server:
        path = Path(directory, "genotypes.txt")
        for name in arguments.formats:
            write, axis, peer, peer_seconds = CASES[name]
            tenth = calls.take(range(calls.shape[axis] // 10), axis)
            write(path, tenth)
            upload(server, path, tenth.shape)  # Loads the compiled code.
            small, _ = upload(server, path, tenth.shape)
            write(path, calls)
            (seconds, peak), theirs = upload(server, path, calls.shape), peer_seconds(path)
            print(
                f"| {name} | {path.stat().st_size / 1e6:,.0f} | {seconds:.2f} | {peak / 1e6:,.0f} | "
                f"{peer} {theirs:.2f} | {theirs / seconds:.1f} | {seconds / small:.1f} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
