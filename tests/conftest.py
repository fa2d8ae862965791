import contextlib
import os
from pathlib import Path

import pytest

from app.settings import set_kernel_cache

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
