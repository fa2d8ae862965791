"""Migrations, backups, keys from the command line, and the tie between a database and its directory."""

import shutil

import pytest
from alembic.autogenerate import compare_metadata
from alembic.runtime.migration import MigrationContext
from sqlalchemy import text
from typer.testing import CliRunner

from app.cli import cli
from app.contracts.errors import NotFoundError, StorageError
from app.features.all_tables import TABLES
from app.features.datasets.tables import GenotypeSet
from app.runtime.settings import Settings
from app.runtime.store import backup
from app.runtime.store.store import Store
from app.runtime.store.tables import Base, Resource
from tests.harness import gebvs, ok, train, upload, upload_herd


def command(*arguments, **variables):
    return CliRunner().invoke(cli, [str(argument) for argument in arguments], env=variables, catch_exceptions=False)


def test_the_migrations_make_the_tables_and_can_run_again(tmp_path, database_url):
    store = Store(Settings(data_dir=tmp_path, database_url=database_url), TABLES)
    store.open()
    store.open()
    with store.engine.connect() as connection:
        assert compare_metadata(MigrationContext.configure(connection), Base.metadata) == []
    store.close()


def test_every_features_table_is_registered():
    declared = {mapper.class_ for mapper in Base.registry.mappers if issubclass(mapper.class_, Resource)}
    assert declared == set(TABLES)


def test_data_from_a_newer_version_is_refused_by_name(make_client, database_url):
    store = make_client(database_url=database_url).app.state.store
    with store.write() as db:
        db.execute(text("UPDATE alembic_version SET version_num = '0999'"))
        db.execute(text("UPDATE identity SET version = '7.1.0'"))
    with pytest.raises(StorageError, match=r"written by herdcast 7\.1\.0"):
        store.open()


def test_the_wrong_database_cannot_sweep_a_directory(client, herd, tmp_path, make_client):
    upload_herd(client, herd)
    make_client(data_dir=tmp_path / "other")
    for database in ("empty.db", "other/herdcast.db"):
        with pytest.raises(StorageError, match="do not belong together"):
            make_client(database_url=f"sqlite:///{tmp_path / database}")
    assert len(client.app.state.store.files.stored()) == 2


def test_keys_are_made_listed_and_revoked_while_serving(client, tmp_path):
    place = ("--data-dir", tmp_path / "data")
    headers = {"Authorization": f"Bearer {command('keys', 'create', 'barn', '--role', 'train', *place).stdout.strip()}"}
    ok(client.get("/v1/phenotypes", headers=headers))
    id, role, state, _, name = command("keys", "list", *place).stdout.split()
    assert (role, state, name) == ("train", "active", "barn")
    command("keys", "revoke", id, *place)
    assert client.get("/v1/phenotypes", headers=headers).status_code == 401


@pytest.mark.parametrize("arguments", [("keys", "list"), ("keys", "revoke", "key_1"), ("backup", "unmade")])
def test_a_mistyped_directory_is_named_and_not_made(tmp_path, arguments):
    with pytest.raises(StorageError, match="typo is not a herdcast data directory"):
        command(*arguments, "--data-dir", tmp_path / "typo")
    assert not (tmp_path / "typo").exists()


def test_a_backup_restores_to_either_database(client, herd, tmp_path, make_client, database_url):
    data = upload_herd(client, herd)
    predict = {"url": f"/v1/models/{train(client, data)}/predictions", "json": {"genotypes": data["genotypes"][0]}}
    waiting = ok(client.post("/v1/models", json=data | {"method": "gblup"}))
    variables = {"HERDCAST_DATABASE_URL": database_url}
    assert "3 files" in command("backup", tmp_path / "backup", "--data-dir", tmp_path / "data").stdout
    command("restore", tmp_path / "backup", "--data-dir", tmp_path / "new", **variables)
    command("backup", tmp_path / "again", "--data-dir", tmp_path / "new", **variables)

    for restored in (
        make_client(data_dir=tmp_path / "new", database_url=database_url),
        make_client(data_dir=tmp_path / "again"),
    ):
        assert restored.get("/v1/models").json() == client.get("/v1/models").json()
        assert gebvs(restored.post(**predict)) == gebvs(client.post(**predict))
        assert ok(restored.get(f"/v1/jobs/{waiting['job_id']}"))["status"] == "queued"
    with pytest.raises(StorageError, match="in use"):
        command("restore", tmp_path / "backup", "--data-dir", tmp_path / "new", **variables)


def test_a_backup_is_whole_when_sets_come_and_go_meanwhile(client, tmp_path, make_client, monkeypatch):
    ids = [upload(client, "genotypes", b"id,a\nx,1\n") for _ in range(3)]
    copy = shutil.copyfile

    def copy_and_meddle(source, target):
        copy(source, target)
        if len(ids) == 3:
            ids.append(upload(client, "genotypes", b"id,a\ny,2\n"))
            client.delete(f"/v1/genotypes/{ids[0]}")
            client.delete(f"/v1/genotypes/{ids[1]}")

    monkeypatch.setattr(shutil, "copyfile", copy_and_meddle)
    backup.back_up(client.app.state.store, tmp_path / "backup")
    assert {path.stem for path in (tmp_path / "backup").glob("genotypes/*")} == set(ids[2:])
    assert {item["id"] for item in ok(make_client(data_dir=tmp_path / "backup").get("/v1/genotypes"))["items"]} == set(
        ids[2:]
    )


def test_a_damaged_file_stops_a_backup(client, herd, tmp_path):
    data = upload_herd(client, herd)
    (tmp_path / "data" / "phenotypes" / f"{data['phenotypes']}.joblib").write_bytes(b"rot")
    with pytest.raises(StorageError, match=data["phenotypes"]):
        backup.back_up(client.app.state.store, tmp_path / "backup")
    assert not list(tmp_path.glob("backup*"))


@pytest.mark.parametrize(("max_cached_bytes", "n_loads"), [(10**9, 2), (1, 3)])
def test_loaded_files_are_cached_within_the_bound(make_client, max_cached_bytes, n_loads):
    client = make_client(max_cached_bytes=max_cached_bytes)
    store, loads = client.app.state.store, []
    first, second = (store.get(GenotypeSet, upload(client, "genotypes", b"id,a\nx,1\n")) for _ in range(2))
    for row in (first, first, second, first):
        store.load(row, loads.append)
    assert len(loads) == n_loads
    store.delete(GenotypeSet, first.id)
    with pytest.raises(NotFoundError):
        store.load(first, loads.append)
