"""Data directories written by each released version must open whole and predict the same.

To add the present version's: python -m tests.service.test_stored_directory
Never remake one after its version is released.
"""

import json
import shutil
import tempfile
import zipfile
from pathlib import Path

import pytest

from app.core.simulation import simulate_herd
from app.store.upgrade import VERSION
from tests.harness import Server, inline_json, ok, run_command, train, upload_herd

DIRECTORIES = Path(__file__).with_name("directories")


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


def assert_kept(before, now, place):
    """Later versions may add fields and reword a prediction's notes, but not drop or change a value."""
    if isinstance(before, dict):
        for name in before.keys() - {"flags", "reason"}:
            assert_kept(before[name], now[name], f"{place}.{name}")
    elif isinstance(before, list):
        for index, pair in enumerate(zip(before, now, strict=True)):
            assert_kept(*pair, f"{place}[{index}]")
    else:
        assert now == (pytest.approx(before, abs=1e-4) if isinstance(before, float) else before), place


def fill(client):
    herd = simulate_herd(70, 120, h2=0.7, missing=0.01, n_genes=20)
    data = upload_herd(client, herd, slice(0, 50))
    described = ok(client.get("/openapi.json"))["components"]["schemas"]["ModelCreate"]["properties"]["method"]
    models = [train(client, data, method=method, validation={"scheme": "none"}) for method in described["enum"]]
    train(client, data, "/v1/studies", kind="comparison", methods=["gblup", "krr"])
    ok(client.put("/v1/releases/gain", json={"model": models[0]}))
    calves = inline_json(herd.genotypes, range(64, 70))
    calves["animals"][0]["calls"][::2] = [None] * 60  # A second chip.
    paths = [f"/v1/{kind}" for kind in ("genotypes", "phenotypes", "models", "studies", "jobs", "releases")]
    scoring = ["/v1/releases/gain/predictions", *(f"/v1/models/{model}/predictions" for model in models)]
    return {
        "data": data,
        "calves": calves,
        "answers": {path: ok(client.get(path)) for path in [*paths, f"/v1/phenotypes/{data['phenotypes']}/records"]},
        "predictions": {path: ok(client.post(path, json=calves)) for path in scoring},
    }


def main():
    DIRECTORIES.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as name:
        data_dir = Path(name) / "data"
        with Server(data_dir) as server:
            expected = fill(server.client)
            server.stop()
        expected["key"] = run_command("keys", "create", "test", "--role", "admin", data_dir=data_dir).stdout.strip()
        with zipfile.ZipFile(DIRECTORIES / f"{VERSION}.zip", "w", zipfile.ZIP_LZMA) as archive:
            archive.writestr("expected.json", json.dumps(expected))
            for path in sorted(set(data_dir.rglob("*")) - {data_dir / "reserve"}):
                archive.write(path, path.relative_to(data_dir))


if __name__ == "__main__":
    main()
