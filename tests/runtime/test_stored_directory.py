"""Data directories written by each released version must open whole and predict the same.

store_directory.py adds the present version's.
"""

import json
import shutil
from pathlib import Path

import pytest

from tests.harness import Server, finish, gebvs, ok, refusal, train
from tests.runtime.store_directory import DIRECTORIES


@pytest.mark.parametrize("archive", sorted(DIRECTORIES.glob("*.zip")), ids=lambda path: path.stem)
def test_a_stored_directory_opens_whole_and_predicts_the_same(archive, tmp_path, make_client):
    shutil.unpack_archive(archive, tmp_path / "data")
    expected = json.loads((tmp_path / "data" / "expected.json").read_text())
    client = make_client()
    assert client.get("/v1/models").status_code == 401
    client.headers["Authorization"] = f"Bearer {expected['key']}"
    for path, before in expected["answers"].items():
        assert_kept(before, ok(client.get(path)), path)
    for path, before in expected["predictions"].items():
        assert_kept(before, ok(client.post(path, json=expected["calves"])), path)
    train(client, expected["data"])
    if archive.stem == "0.1.0":
        model = expected["answers"]["/v1/models"]["items"][0]["id"]
        assert "Train it again" in refusal(client.get(f"/v1/models/{model}/evaluation"), 409)


def test_jobs_that_0_1_0_queued_are_run(tmp_path):
    """0.1.0, with no worker, trained a GBLUP on a simulated herd, then queued the same request and a study."""
    shutil.unpack_archive(Path(__file__).with_name("queued-by-0.1.0.zip"), tmp_path / "data")
    with Server(tmp_path / "data") as server:
        client = server.client
        jobs = [finish(client, job["id"]) for job in ok(client.get("/v1/jobs"))["items"]]
        assert [(job["status"], job["interruptions"]) for job in jobs] == [("succeeded", 0)] * 3
        new, old = ok(client.get("/v1/models"))["items"]
        body = {"genotypes": old["request"]["genotypes"][0]}
        now, before = (gebvs(client.post(f"/v1/models/{model['id']}/predictions", json=body)) for model in (new, old))
    assert now == pytest.approx(before, abs=1e-3)


def assert_kept(before, now, place):
    """Later versions may add fields and warnings and reword a prediction's notes, but not drop or change a value."""
    if isinstance(before, dict):
        for name in before.keys() - {"flags", "reason", "warnings", "reliability_method"}:
            assert_kept(before[name], now[name], f"{place}.{name}")
        if "warnings" in before:
            assert [text for text in now["warnings"] if text in before["warnings"]] == before["warnings"], place
        if "reliability_method" in before:  # 0.1.0 called them exact for every method.
            exact = before["method"] == "gblup" and before["reliability_method"] == "exact"
            assert now["reliability_method"] == ("exact" if exact else "approximate"), place
    elif isinstance(before, list):
        for index, pair in enumerate(zip(before, now, strict=True)):
            assert_kept(*pair, f"{place}[{index}]")
    else:
        assert now == (pytest.approx(before, abs=1e-4) if isinstance(before, float) else before), place
