"""0.1.0's data through migration 0002. Its directory is also what its `herdcast backup` wrote."""

import contextlib
import json
import shutil
import sqlite3

import pytest

from app.features.all_tables import TABLES
from app.runtime.settings import Settings
from app.runtime.store.backup import restore
from app.runtime.store.store import Store
from tests.harness import ok, refusal
from tests.runtime.store_directory import DIRECTORIES

SENTENCES = {
    "The heritability is 0.004: this model cannot rank animals. Do not select on its GEBVs.": "cannot_rank",
    "The validation correlation, -0.02, cannot be told from 0: nothing shows that this model can rank animals.": (
        "cannot_rank"
    ),
    "The sampler's chains have not converged (R-hat 1.31, GEBVs of the chains correlate 0.912); train again with more "
    "`iterations`.": "not_converged",
    "2 animals were left out for a low call rate: cannot rank animals, A7.": "other",
}


@pytest.fixture
def old(tmp_path):
    shutil.unpack_archive(DIRECTORIES / "0.1.0.zip", tmp_path / "old")
    return tmp_path / "old"


def change(directory, statement, *values):
    with contextlib.closing(sqlite3.connect(directory / "herdcast.db")) as db, db:
        return db.execute(statement, values).fetchall()


def opened(make_client, old, **settings):
    client = make_client(**settings)
    client.headers["Authorization"] = f"Bearer {json.loads((old / 'expected.json').read_text())['key']}"
    return client


def test_an_old_backup_restores_with_its_sentences_as_notices(old, tmp_path, make_client, database_url):
    ((model,),) = change(old, "SELECT min(id) FROM models")
    rewrite = "UPDATE models SET summary = json_set(summary, '$.warnings', json(?)) WHERE id = ?"
    change(old, rewrite, json.dumps(list(SENTENCES)), model)
    with contextlib.closing(Store(Settings(data_dir=tmp_path / "data", database_url=database_url), TABLES)) as store:
        restore(old, store)
    client = opened(make_client, old, database_url=database_url)

    notices = ok(client.get(f"/v1/models/{model}"))["notices"]
    assert {item["text"]: item["code"] for item in notices if item["text"] in SENTENCES} == SENTENCES
    assert [item["code"] for item in notices if item["role"] != "predict"] == ["other"]
    assert "`force`" in refusal(client.put("/v1/releases/new", json={"model": model}), 409)
    for found in ok(client.get("/v1/models"))["items"]:
        codes = [item["code"] for item in found["notices"]]
        assert ("not_validated" in codes) == (found["validation"] is None)
        assert found["method"] == "gblup" or found["reliability_method"] == "approximate"
    for kind in ("models", "studies"):
        newest = ok(client.get(f"/v1/{kind}"))["items"][0]["id"]
        assert client.get(f"/v1/{kind}/{newest}/report").status_code == 200


def test_an_old_set_is_trusted_unless_a_predict_key_could_have_sent_it_and_nobody_trained_on_it(old, make_client):
    change(old, "INSERT INTO keys VALUES ('key_1', '2001-01-01 00:00:00.000000', 'lab', 'predict', 'hash', NULL)")
    for name, year in (("before", 2000), ("after", 2002)):
        values = f"gen_{name}", f"{year}-01-01 00:00:00.000000", name
        change(old, "INSERT INTO genotypes VALUES (?, ?, ?, 'table', 1, 1, '[]', 'hash')", *values)
    listed = ok(opened(make_client, old, data_dir=old).get("/v1/genotypes"))["items"]
    assert {item["name"]: item["trusted"] for item in listed} == {"before": True, "after": False, "genotypes.csv": True}
