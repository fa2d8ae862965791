"""Fixtures of the breeder's routine. `farm` is one real service, with a key, two releases and a file of calves."""

import csv
import io
import shutil
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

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


@pytest.fixture(scope="session")
def calves(herd):
    """Thirty calves, the first with odd IDs and the last with no calls."""
    return table_of(herd.genotypes, slice(N_COWS, None), ODD_IDS, blank=[-1])


@pytest.fixture(scope="session")
def odd_ids():
    return ODD_IDS


@pytest.fixture
def released(client, herd, calves):
    found = release_two(client, herd)
    found.calves = upload(client, "genotypes", calves)
    return found


@pytest.fixture(scope="session")
def farm(tmp_path_factory, herd, calves):
    directory = tmp_path_factory.mktemp("farm")
    (directory / "calves.csv").write_bytes(calves)
    rows, everyone = np.arange(N_COWS), herd.genotypes
    write_plink(Genotypes(everyone.animals[rows], everyone.markers, everyone.calls[rows]), directory / "herd")
    with Server(directory / "data", api_key=KEY) as server, Client(server.url, KEY) as api:
        found = vars(release_two(server.client, herd))
        yield SimpleNamespace(server=server, url=server.url, key=KEY, api=api, directory=directory, **found)


@pytest.fixture(scope="session")
def odd_herd(herd):
    """A genotype file in which the cows with odd IDs fail quality control."""
    calls = calls_of(herd.genotypes)
    calls[: len(ODD_IDS), ::2] = packed.MISSING
    return table_of(replace(herd.genotypes, calls=packed.pack(calls)), slice(None), ODD_IDS)


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: Playwright holds the thread's event loop, which other tests need."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)
