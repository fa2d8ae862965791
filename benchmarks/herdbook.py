"""What adding a week's calves costs in a large herd book, and whether an animal's page slows as the book grows.

    python -m benchmarks.herdbook                    # 100,000 animals in 300 batches, 50,000 markers
    python -m benchmarks.herdbook --markers 10000    # Quicker, and harder: the checks cost the same at any width

The calves' samples and pedigree rows are added to the book, with all checks. The yardstick is a plain upload of the
same two files, and a prediction of the stored samples by a model of plain data sets.
"""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import psutil

from app.contracts.spreadsheets import columns_to_csv, to_csv
from app.core.names import index_of
from app.core.phenotypes.batches import take_rows
from app.core.simulation.programme import simulate_programme
from app.formats.genotypes.plink_writer import write_plink
from tests.harness import Server, ok, train, upload
from tests.mixed_up import pairs_between_families, swapped

BOOK = "/v1/herdbooks/herd"
N_CALVES = 500
N_WEEKS = 5
N_TRAINED = 2000
N_LOOK_UPS = 30


class Herd:
    """A programme's animals as the files that a lab and a recording scheme send."""

    def __init__(self, n_animals, n_markers, directory):
        self.programme = simulate_programme(n_animals, n_animals, n_markers, n_sires=50, missing=0.005)
        self.pedigree = self.programme.pedigree
        self.sample_rows = index_of(self.pedigree.animals, self.programme.genotypes.animals)
        self.record_owners = index_of(self.programme.records.animals, self.pedigree.animals)
        self.stem = directory / "lab"

    def samples(self, rows, n_swaps=0):
        genotypes = self.programme.genotypes.take(self.sample_rows[rows])
        if n_swaps:
            genotypes = swapped(genotypes, pairs_between_families(self.pedigree, genotypes.animals, n_swaps))
        return [("file", (path.name, path.read_bytes())) for path in write_plink(genotypes, self.stem)]

    def pedigree_rows(self, rows):
        known = self.pedigree
        sires, dams = known.parent_ids(rows).T
        columns = {"id": known.animals[rows], "sire": sires, "dam": dams, "sex": known.sex[rows]}
        columns |= {"born": known.born[rows]}
        text = columns_to_csv({name: values.tolist() for name, values in columns.items()}, header=True)
        return {"file": ("pedigree.csv", text)}

    def records(self, rows):
        return to_csv(take_rows(self.programme.records, np.flatnonzero(np.isin(self.record_owners, rows))).rows())


class Clock:
    """Seconds of waiting, and of the server's processor."""

    def __init__(self, server):
        self.client = server.client
        self.process = psutil.Process(server.process.pid)

    def __call__(self, work, *arguments):
        used, start = sum(self.process.cpu_times()[:2]), time.perf_counter()
        work(self.client, *arguments)
        return time.perf_counter() - start, sum(self.process.cpu_times()[:2]) - used


def append(client, pedigree, samples, n_swapped=0):
    ok(client.post(f"{BOOK}/pedigrees", files=pedigree))
    batch = ok(client.post(f"{BOOK}/genotypes", files=samples))
    assert sum(item["code"] == "swap" for item in batch["doubts"]) >= n_swapped, batch["doubts"]


def upload_and_predict(client, pedigree, samples, model):
    ok(client.post("/v1/pedigrees", files=pedigree))
    stored = ok(client.post("/v1/genotypes", files=samples))
    ok(client.post(f"/v1/models/{model}/predictions", json={"genotypes": stored["id"]}))


def look_up(client, animals):
    for animal in animals:
        assert ok(client.get(f"{BOOK}/animals/{animal}"))["gebvs"]["y"]["gebv"] is not None


def page_seconds(clock, animals):
    clock(look_up, animals[:1])
    return statistics.median(clock(look_up, [animal])[0] for animal in animals)


def run(server, herd, n_animals, n_batches):
    client, clock = server.client, Clock(server)
    first = np.arange(N_TRAINED)
    request = {"trait": "y", "validation": {"scheme": "none"}}
    genotypes = ok(client.post("/v1/genotypes", files=herd.samples(first)))["id"]
    phenotypes = upload(client, "phenotypes", herd.records(first))
    plain = train(client, request | {"genotypes": [genotypes], "phenotypes": phenotypes})

    ok(client.put(BOOK, json={}))
    append(client, herd.pedigree_rows(first), herd.samples(first))
    ok(client.post(f"{BOOK}/phenotypes", json={"id": phenotypes}))
    ok(client.put("/v1/releases/y", json={"model": train(client, request | {"herdbook": "herd"}), "force": True}))
    shown = herd.pedigree.animals[:N_LOOK_UPS].tolist()
    pages = {N_TRAINED: page_seconds(clock, shown)}
    batches = np.array_split(np.arange(N_TRAINED, n_animals), n_batches - 1)
    for rows in np.array_split(np.arange(N_TRAINED, n_animals), 10):
        ok(client.post(f"{BOOK}/pedigrees", files=herd.pedigree_rows(rows)))
        if np.isin(herd.record_owners, rows).any():
            ok(client.post(f"{BOOK}/phenotypes", files={"file": ("records.csv", herd.records(rows))}))
    for rows in batches:
        ok(client.post(f"{BOOK}/genotypes", files=herd.samples(rows)))
    pages[n_animals] = page_seconds(clock, shown)

    appended, yardstick = [], []
    for rows in np.split(np.arange(n_animals, n_animals + N_WEEKS * N_CALVES), N_WEEKS):
        files = herd.pedigree_rows(rows), herd.samples(rows, n_swaps=2)
        appended.append(clock(append, *files, 4))
        yardstick.append(clock(upload_and_predict, *files, plain))
    server.stop()
    server.start()
    cold, _ = Clock(server)(look_up, shown[:1])

    (ours, our_cpu), (theirs, their_cpu) = np.median(appended, axis=0), np.median(yardstick, axis=0)
    print(
        f"{N_CALVES} calves added to {n_animals:,} animals in {n_batches} batches: {ours:.3f} s ({our_cpu:.2f} CPU s)"
    )
    print(f"Plain upload and prediction: {theirs:.3f} s ({their_cpu:.2f} CPU s). Ratio {ours / theirs:.2f}; at most 3.")
    print("An animal's page: " + "; ".join(f"{1000 * s:.1f} ms at {n:,} animals" for n, s in pages.items()))
    print(f"The first page after a restart: {cold:.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--animals", type=int, default=100_000)
    parser.add_argument("--batches", type=int, default=300)
    parser.add_argument("--markers", type=int, default=50_000)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        herd = Herd(options.animals + N_WEEKS * N_CALVES, options.markers, Path(name))
        with Server(Path(name) / "data") as server:
            run(server, herd, options.animals, options.batches)


if __name__ == "__main__":
    main()
