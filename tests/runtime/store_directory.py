"""Write the present version's data directory to tests/service/directories, with the answers that it gives.

    python -m tests.runtime.store_directory

Never remake one after its version is released.
"""

import json
import tempfile
import zipfile
from pathlib import Path
from unittest import mock

import numpy as np

from app.contracts.roles import Role
from app.core.methods.predictor import KINDS
from app.core.methods.registry import METHODS
from app.core.simulation import simulate_herd, simulate_programme
from app.features.keys.service import create_key
from app.runtime.store.states import read_state
from app.runtime.store.upgrade import VERSION
from tests.harness import genotypes_csv, in_process, inline_json, ok, train, upload, upload_programme

DIRECTORIES = Path(__file__).parents[1] / "service" / "directories"
N_MEASURED = 50


def records_csv(herd):
    noise = np.random.default_rng(0).normal(size=N_MEASURED)
    rows = enumerate(zip(herd.genotypes.animals, herd.phenotypes, noise, strict=False))
    lines = [f"{animal},{gain:.4f},{gain + e:.4f},{'FM'[i % 2]},pen{i % 7}\n" for i, (animal, gain, e) in rows]
    return "".join(["animal_id,gain,size,sex,pen\n", *lines]).encode()


def train_every_kind(client, data):
    """Every method, then effects, a helper trait, and the marker space that large herds are solved in."""
    data = data | {"validation": {"scheme": "none"}}
    models = [train(client, data, method=method) for method in METHODS]
    models.append(train(client, data, method="auto", options={"additive_only": False}))
    models.append(train(client, data, fixed=["sex"], random=["pen"], validation={"scheme": "kfold", "folds": 2}))
    models.append(train(client, data, helper_traits=["size"]))
    with mock.patch("app.core.training.plan.MAX_GRAM_ANIMALS", N_MEASURED - 1):
        models.append(train(client, data))
    states = [read_state(path) for path in client.app.state.store.files.root.glob("models/*")]
    # Linear parts are merged into marker effects before a model is stored.
    assert {kind for state in states for kind, _ in state["predictor"]["parts"]} == KINDS.keys() - {"relatives"}
    assert {"markers" in state["reliability"] for state in states} == {True, False}
    return models


def fill_herdbook(client):
    """A batch of each kind, with single-step and pedigree BLUP. Return the paths that show them."""
    data = upload_programme(client, simulate_programme(240, 70, 120, n_years=6, n_sires=3, cow_share=0.6, h2=0.6))
    book = "/v1/herdbooks/farm"
    ok(client.put(book, json={}))
    sets = {"pedigrees": data["pedigree"], "phenotypes": data["phenotypes"], "genotypes": data["genotypes"][0]}
    for kind, id in sets.items():
        ok(client.post(f"{book}/{kind}", json={"id": id}))
    single_step = train(client, {"herdbook": "farm", "trait": "y", "fixed": ["herd_year"]}, base={"born": 2012})
    pedigree_blup = train(client, data, genotypes=[])
    paths = [book, f"{book}/batches", f"{book}/animals/A0000200", f"/v1/pedigrees/{data['pedigree']}/animals"]
    return single_step, paths + [f"/v1/models/{model}/evaluation" for model in (single_step, pedigree_blup)]


def fill(client):
    herd = simulate_herd(70, 120, h2=0.7, missing=0.01, n_genes=20)
    data = {
        "genotypes": [upload(client, "genotypes", genotypes_csv(herd.genotypes))],
        "phenotypes": upload(client, "phenotypes", records_csv(herd)),
        "trait": "gain",
    }
    models = train_every_kind(client, data)
    train(client, data, "/v1/studies", kind="comparison", methods=["gblup", "krr"])
    for model in models[:2]:
        ok(client.put("/v1/releases/gain", json={"model": model}))
    single_step, of_herdbook = fill_herdbook(client)
    models.append(single_step)
    calves = inline_json(herd.genotypes, range(64, 70))
    calves["animals"][0]["calls"][::2] = [None] * 60  # A second chip.
    paths = [f"/v1/{kind}" for kind in ("genotypes", "phenotypes", "models", "studies", "jobs", "releases")]
    paths += ["/v1/pedigrees", *of_herdbook]
    scoring = ["/v1/releases/gain/predictions", *(f"/v1/models/{model}/predictions" for model in models)]
    return {
        "data": data,
        "calves": calves,
        "answers": {path: ok(client.get(path)) for path in [*paths, f"/v1/phenotypes/{data['phenotypes']}/records"]},
        "predictions": {path: ok(client.post(path, json=calves)) for path in scoring},
        "key": create_key(client.app.state.store, name="test", role=Role.ADMIN)[1],
    }


def main():
    with tempfile.TemporaryDirectory() as name:
        data_dir = Path(name)
        with in_process(data_dir=data_dir) as client:
            expected = fill(client)
        with zipfile.ZipFile(DIRECTORIES / f"{VERSION}.zip", "w", zipfile.ZIP_LZMA) as archive:
            archive.writestr("expected.json", json.dumps(expected))
            for path in sorted(set(data_dir.rglob("*")) - {data_dir / "reserve"}):
                archive.write(path, path.relative_to(data_dir))


if __name__ == "__main__":
    main()
