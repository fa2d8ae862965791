"""Files and releases of the breeder's routine, for the fixtures in conftest.py."""

import contextlib
import csv
import io
from dataclasses import replace
from types import SimpleNamespace

import numpy as np

from app.client import Client
from app.core.genotypes import packed
from app.core.genotypes.sets import Genotypes
from app.formats.genotypes.plink_writer import write_plink
from tests.harness import Server, calls_of, ok, train, upload, upload_herd

N_COWS = 130
KEY = "the-farm's-key"
ODD_IDS = [
    "<script>window.broken=1</script>",
    '"><img src=x onerror=window.broken=1>',
    "=HYPERLINK(A1)",
    "007",
    "{{ 7*7 }} [bold]&amp;",
    "Ærø-牛",
    "long" * 20,
]


def table_of(genotypes, rows, ids=(), blank=()):
    """A CSV file whose first animals have these `ids`, and whose `blank` ones have no calls."""
    cells = np.array(["0", "1", "2", "NA"])[calls_of(genotypes)[rows]]
    cells[list(blank)] = "NA"
    animals = [*ids, *genotypes.animals[rows][len(ids) :]]
    text = io.StringIO()
    csv.writer(text).writerows([["animal_id", *genotypes.markers.names], *np.column_stack([animals, cells]).tolist()])
    return text.getvalue().encode()


def release_two(client, herd):
    """Release `gain`, where higher is better, and `cost`, trained on other cows, where lower is."""
    data = upload_herd(client, herd, slice(N_COWS))
    lines = [f"{animal},{-value:.4f}" for animal, value in zip(herd.genotypes.animals, herd.phenotypes, strict=True)]
    costs = upload(client, "phenotypes", "\n".join(["animal_id,cost", *lines[50:N_COWS]]).encode())
    models = {
        "gain": train(client, data, better="higher"),
        "cost": train(client, data | {"phenotypes": costs, "trait": "cost"}, better="lower"),
    }
    for name, model in models.items():
        ok(client.put(f"/v1/releases/{name}", json={"model": model}))
    return SimpleNamespace(data=data, **models)


@contextlib.contextmanager
def running_farm(directory, herd, calves):
    (directory / "calves.csv").write_bytes(calves)
    rows, everyone = np.arange(N_COWS), herd.genotypes
    write_plink(Genotypes(everyone.animals[rows], everyone.markers, everyone.calls[rows]), directory / "herd")
    with Server(directory / "data", api_key=KEY) as server, Client(server.url, KEY) as api:
        found = vars(release_two(server.client, herd))
        yield SimpleNamespace(server=server, url=server.url, key=KEY, api=api, directory=directory, **found)


def failing_table(herd):
    calls = calls_of(herd.genotypes)
    odd = calls[: len(ODD_IDS)]
    odd[np.random.default_rng(0).random(odd.shape) < 0.5] = packed.MISSING  # The same gaps in all would be a chip.
    return table_of(replace(herd.genotypes, calls=packed.pack(calls)), slice(None), ODD_IDS)
