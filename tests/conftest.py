import contextlib
import os
import shutil
from pathlib import Path

import pytest

from app.runtime.settings import set_kernel_cache

ROOT = Path(__file__).parents[1]

# Before numba is imported, so that the tests and the servers that they start share compiled code.
set_kernel_cache(ROOT / "models_store")
for name in [name for name in os.environ if name.startswith("HERDCAST_")]:
    del os.environ[name]
pytest.register_assert_rewrite("tests.harness")


@pytest.fixture(scope="session")
def shared_data():
    """Public reference data, which is not part of the project."""
    directory = ROOT.parent / "shared" / "data"
    if not directory.is_dir():
        pytest.skip(f"{directory} is not there")
    return directory


@pytest.fixture(scope="session")
def herd():
    from app.core.simulation import simulate_herd

    return simulate_herd(160, 400, seed=1, h2=0.6, missing=0.01, n_genes=40)


@pytest.fixture
def stack():
    """Shared by fixtures, so that an application stops before its database is dropped."""
    with contextlib.ExitStack() as stack:
        yield stack


@pytest.fixture
def make_client(tmp_path, stack):
    """`make_client(**settings)` starts an application with no worker; `harness.train` runs its jobs in place."""
    from tests.harness import in_process

    return lambda **settings: stack.enter_context(in_process(**{"data_dir": tmp_path / "data"} | settings))


@pytest.fixture
def client(make_client):
    return make_client()


@pytest.fixture(scope="session")
def server(tmp_path_factory):
    """A real `herdcast serve` with no key, shared by the session. For one of your own, use `harness.Server`."""
    from tests.harness import Server

    with Server(tmp_path_factory.mktemp("server") / "data") as running:
        yield running


@pytest.fixture
def postgres_url(stack):
    from tests.harness import new_database

    if "TEST_POSTGRES_URL" not in os.environ:
        pytest.skip("TEST_POSTGRES_URL is not set")
    return stack.enter_context(new_database(os.environ["TEST_POSTGRES_URL"]))


@pytest.fixture(params=["sqlite", "postgresql"])
def database_url(request):
    return None if request.param == "sqlite" else request.getfixturevalue("postgres_url")


@pytest.fixture(scope="session")
def calves(herd):
    """Thirty calves, the first with odd IDs and the last with no calls."""
    from tests.farm import N_COWS, ODD_IDS, table_of

    return table_of(herd.genotypes, slice(N_COWS, None), ODD_IDS, blank=[-1])


@pytest.fixture(scope="session")
def odd_ids():
    from tests.farm import ODD_IDS

    return ODD_IDS


@pytest.fixture(scope="session")
def odd_herd(herd):
    """A genotype file in which the cows with odd IDs fail quality control."""
    from tests.farm import failing_table

    return failing_table(herd)


@pytest.fixture
def released(client, herd, calves):
    from tests.farm import release_two
    from tests.harness import upload

    found = release_two(client, herd)
    found.calves = upload(client, "genotypes", calves)
    return found


@pytest.fixture(scope="session")
def farm(tmp_path_factory, herd, calves):
    """One real service, with a key, two releases and a file of calves."""
    from tests.farm import running_farm

    with running_farm(tmp_path_factory.mktemp("farm"), herd, calves) as running:
        yield running


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session: Playwright holds the thread's event loop, which other tests need."""
    from playwright.sync_api import sync_playwright

    if not (chromium := shutil.which("chromium")):
        pytest.skip("chromium is not installed")
    offline = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=offline)
