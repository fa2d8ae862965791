"""Whatever an operator copies where, herdcast loses no file and serves no half of one."""

import contextlib
import shutil
import sqlite3

import numpy as np
import psutil
import pytest

from app.contracts.errors import StorageError
from app.features.all_tables import TABLES
from app.runtime.jobs.attempts import Attempt
from app.runtime.jobs.child import Interruption, explain
from app.runtime.settings import Settings
from app.runtime.store import backup
from app.runtime.store.states import FileChangedError, map_state, write_state
from app.runtime.store.store import Store
from tests.harness import finish, gebvs, in_process, new_database, ok, refusal, train, upload, upload_herd


def copy_database(source, target):
    with contextlib.closing(sqlite3.connect(source)) as old, contextlib.closing(sqlite3.connect(target)) as new:
        old.backup(new)


def restore(source, **settings):
    with contextlib.closing(Store(Settings(**settings), TABLES)) as store:
        return backup.restore(source, store)


def test_an_older_database_costs_no_file(tmp_path, herd, caplog):
    directory, database = tmp_path / "data", tmp_path / "data" / "herdcast.db"
    with in_process(data_dir=directory) as client:
        accepted = ok(client.post("/v1/models", json=upload_herd(client, herd) | {"method": "gblup"}))
        copy_database(database, tmp_path / "older.db")
        finish(client, accepted["job_id"])
        newer = upload(client, "genotypes", b"id,a\nx,1\n")
    model = directory / "models" / f"{accepted['id']}.joblib"
    model.write_bytes(b"as another version trained it")
    copy_database(database, tmp_path / "newer.db")
    copy_database(tmp_path / "older.db", database)

    with in_process(data_dir=directory) as client:
        [warning] = [record for record in caplog.records if "put the newer database back" in record.message]
        assert warning.fields["files"] == [f"genotypes/{newer}.joblib", f"models/{model.name}"]
        assert finish(client, accepted["job_id"])["status"] == "succeeded"
    assert b"as another version trained it" in [path.read_bytes() for path in model.parent.iterdir()]

    copy_database(tmp_path / "newer.db", database)
    with in_process(data_dir=directory) as client:
        assert ok(client.get(f"/v1/genotypes/{newer}/quality"))["animals"][0]["animal_id"] == "x"


def test_a_users_own_scratch_folder_is_left_alone(tmp_path, make_client):
    paths = [tmp_path / "data" / "scratch" / name for name in ("a.txt", "trial/b.txt", "0123456789abcdef/c.txt")]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("mine")
    make_client()
    assert [path.read_text() for path in paths] == ["mine"] * 3


@pytest.mark.parametrize("name", ["identity", "reserve"])
def test_a_users_file_with_one_of_our_names_is_left_alone(tmp_path, make_client, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(StorageError, match=f"a file called {name}"):
        make_client(data_dir=tmp_path)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["mine"]


def test_a_start_on_the_wrong_database_does_not_lock_out_the_right_one(tmp_path, make_client):
    make_client()
    make_client(database_url=f"sqlite:///{tmp_path / 'other.db'}")
    ok(make_client().get("/v1/models"))


@pytest.mark.parametrize("pattern", ["phenotypes/*", "herdcast.db"])
def test_a_failed_restore_leaves_no_service_and_can_be_run_again(
    client, herd, tmp_path, make_client, database_url, pattern
):
    upload_herd(client, herd)
    backup.back_up(client.app.state.store, tmp_path / "backup")
    [path] = (tmp_path / "backup").glob(pattern)
    sound = path.read_bytes()
    path.write_bytes(b"rot" * 100)
    place = {"data_dir": tmp_path / "new", "database_url": database_url}
    with pytest.raises(StorageError, match=path.name):
        restore(tmp_path / "backup", **place)
    assert not list((tmp_path / "new").glob("*/*.joblib"))
    with pytest.raises(StorageError, match=r"restore .* has not finished"):
        make_client(**place)

    path.write_bytes(sound)
    assert restore(tmp_path / "backup", **place) == 2
    assert make_client(**place).get("/v1/genotypes").json() == client.get("/v1/genotypes").json()


def test_a_refused_restore_leaves_the_service_as_it_was(client, herd, tmp_path, make_client):
    backup.back_up(client.app.state.store, tmp_path / "backup")
    upload_herd(client, herd)
    for database_url in (None, f"sqlite:///{tmp_path / 'empty.db'}"):
        with pytest.raises(StorageError, match="in use"):
            restore(tmp_path / "backup", data_dir=tmp_path / "data", database_url=database_url)
    assert len(ok(make_client().get("/v1/genotypes"))["items"]) == 1


def test_files_can_be_copied_over_while_they_are_loaded(client, herd):
    data = upload_herd(client, herd)
    predict = {"url": f"/v1/models/{train(client, data)}/predictions", "json": {"genotypes": data["genotypes"][0]}}
    before = gebvs(client.post(**predict))
    sound = {path: path.read_bytes() for path in client.app.state.store.files.stored()}
    assert not {str(path) for path in sound} & {region.path for region in psutil.Process().memory_maps()}
    for path in sound:
        path.write_bytes(b"")  # As `cp` begins.
    assert "being copied now, try again" in refusal(client.post(**predict), 500)
    for path, content in sound.items():
        path.write_bytes(content)
    assert gebvs(client.post(**predict)) == before


def test_a_job_whose_file_is_copied_over_starts_again(client, herd, tmp_path):
    store = client.app.state.store
    job_id = ok(client.post("/v1/models", json=upload_herd(client, herd) | {"method": "gblup"}))["job_id"]
    work = Attempt.begin(client.app.state.queue, job_id).work(tmp_path)
    [path] = store.files.root.glob("genotypes/*")
    shutil.copyfile(path, tmp_path / "copy")
    with pytest.raises(FileChangedError) as raised:
        work(lambda *_: shutil.copyfile(tmp_path / "copy", path))
    assert isinstance(explain(raised.value), Interruption)
    assert finish(client, job_id)["status"] == "succeeded"


def test_a_job_does_not_copy_a_large_set(tmp_path):
    calls = map_state(write_state({"calls": np.ones(2**24, np.uint8)}, tmp_path / "large").path)["calls"]
    assert isinstance(calls.base, np.memmap) and calls.all()


def test_a_directory_from_a_newer_sqlite_starts(tmp_path, herd):
    with in_process(data_dir=tmp_path):
        pass
    with contextlib.closing(sqlite3.connect(tmp_path / "herdcast.db")) as database, database:
        database.execute("PRAGMA writable_schema = ON")
        defaults = ["strftime('%s','now')", "unixepoch('subsec')"]
        database.execute("UPDATE sqlite_master SET sql = replace(sql, ?, ?)", defaults)
        assert database.execute("SELECT 1 FROM sqlite_master WHERE sql LIKE '%subsec%'").fetchall()
    with in_process(data_dir=tmp_path, worker=True) as client:
        accepted = ok(client.post("/v1/models", json=upload_herd(client, herd) | {"method": "gblup"}))
        assert ok(client.get(f"/v1/jobs/{accepted['job_id']}?wait=120"))["status"] == "succeeded"


def test_postgresql_with_sql_ascii_keeps_any_text(tmp_path, herd, postgres_url):
    name = "Kühe h² 牛"
    with (
        new_database(postgres_url, "ENCODING 'SQL_ASCII' LOCALE 'C' TEMPLATE template0") as url,
        in_process(data_dir=tmp_path, database_url=url, worker=True) as client,
    ):
        accepted = ok(client.post("/v1/models", json=upload_herd(client, herd) | {"method": "gblup", "name": name}))
        assert ok(client.get(f"/v1/jobs/{accepted['job_id']}?wait=120"))["status"] == "succeeded"
        assert ok(client.get(f"/v1/models/{accepted['id']}"))["name"] == name
