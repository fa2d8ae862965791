"""Upload, train by default, predict and report, on a real server. `make lowest` runs this with no test tools."""

import tempfile
from pathlib import Path

import numpy as np

from app.core.simulation import simulate_herd
from tests.harness import Server, gebvs, genotypes_csv, ok, train, upload_herd


def main():
    herd = simulate_herd(400, 600, seed=1, h2=0.7, missing=0.01, n_genes=40)
    measured, calves = slice(0, 300), slice(300, None)
    with tempfile.TemporaryDirectory() as directory, Server(Path(directory) / "data") as server:
        client = server.client
        try:
            model = train(client, upload_herd(client, herd, measured), method="auto")
            files = {"file": ("calves.csv", genotypes_csv(herd.genotypes, calves))}
            predicted = gebvs(client.post(f"/v1/models/{model}/predictions", files=files))
            client.get(f"/v1/models/{model}/report").raise_for_status()
            ok(client.get("/openapi.json"))
            assert server.stop() == 0
        except Exception:
            print(server.log.read_text())
            raise
    r = np.corrcoef([predicted[animal] for animal in herd.genotypes.animals[calves]], herd.phenotypes[calves])[0, 1]
    assert r > 0.3, r
    print(f"The main job works: r = {r:.2f} for {len(predicted)} calves.")


if __name__ == "__main__":
    main()
