"""The phased reference in the service: made once, when needed, with progress to show."""

import threading
from concurrent.futures import ThreadPoolExecutor

import pytest

from app.features.models import phasing
from app.formats.genotypes.plink_writer import write_plink
from tests.core.herds import subset
from tests.core.imputation.chips import CALVES, CHIP, HERD, RECORDS, REFERENCE
from tests.harness import gebvs, inline_json, ok, train, upload, wait_until

DENSE = REFERENCE[-120:]
SPARSE_CALF = inline_json(subset(HERD, CALVES, CHIP), [0])


def upload_plink(client, folder, genotypes):
    files = [("file", (path.name, path.read_bytes())) for path in write_plink(genotypes, folder / "herd")]
    return ok(client.post("/v1/genotypes", files=files))["id"]


@pytest.fixture
def data(client, tmp_path):
    lines = [f"{HERD.animals[row]},{RECORDS[row]:.4f}" for row in REFERENCE]
    return {
        "genotypes": [upload_plink(client, tmp_path, subset(HERD, DENSE))],
        "phenotypes": upload(client, "phenotypes", "\n".join(["animal_id,gain", *lines]).encode()),
        "trait": "gain",
        "validation": {"scheme": "none"},
    }


@pytest.fixture
def phased(monkeypatch):
    """The digests of the pools that were phased."""
    digests, phase_pool = [], phasing.phase_pool

    def counted(pool, progress):
        digests.append(pool.digest)
        return phase_pool(pool, progress)

    monkeypatch.setattr(phasing, "phase_pool", counted)
    return digests


def predict(client, model, body=SPARSE_CALF):
    return client.post(f"/v1/models/{model}/predictions", json=body)


def test_the_reference_is_phased_once_when_first_needed_and_goes_with_its_set(client, data, phased, tmp_path):
    models = [train(client, data), train(client, data, seed=5)]
    ok(predict(client, models[0], inline_json(HERD, CALVES[:2])))
    assert phased == []

    answer = ok(predict(client, models[0]))
    assert {"imputed", "low_coverage"} <= set(answer["predictions"][0]["flags"])
    assert answer["imputation"][0]["method"] == "haplotypes"
    assert "imputed by haplotypes" in answer["warnings"][-1]
    ok(predict(client, models[1]))
    sparse = upload_plink(client, tmp_path, subset(HERD, REFERENCE[:10], CHIP))
    models.append(train(client, data, genotypes=[*data["genotypes"], sparse]))
    assert len(phased) == 1
    assert ok(client.get(f"/v1/models/{models[2]}"))["imputation"][0]["animals"] == 10
    assert 'id="imputation"' in client.get(f"/v1/models/{models[2]}/report").text

    for model in models:
        client.delete(f"/v1/models/{model}").raise_for_status()
    [kept] = client.app.state.store.derived.directory.iterdir()
    client.delete(f"/v1/genotypes/{data['genotypes'][0]}").raise_for_status()
    assert not kept.exists()


def test_a_damaged_phasing_is_made_again_in_a_process_of_its_own_and_gives_the_same_gebv(client, data, monkeypatch):
    first, second = train(client, data), train(client, data)
    expected = gebvs(predict(client, first))
    [kept] = client.app.state.store.derived.directory.iterdir()
    content = kept.read_bytes()
    kept.write_bytes(content[:30_000] + bytes(1000) + content[31_000:])
    monkeypatch.setattr(phasing, "APART_CALLS", 0)
    assert gebvs(predict(client, second)) == expected
    assert kept.read_bytes()[30_000:31_000] == content[30_000:31_000]


def test_requests_that_wait_for_phasing_show_progress_and_hold_up_no_others(client, data, monkeypatch):
    model, go_on, phase_pool = train(client, data), threading.Event(), phasing.phase_pool

    def slow(pool, progress):
        progress(0.25)
        go_on.wait(120)
        return phase_pool(pool, progress)

    monkeypatch.setattr(phasing, "phase_pool", slow)
    with ThreadPoolExecutor(4) as callers:
        try:
            waiting = [callers.submit(predict, client, model) for _ in range(4)]
            wait_until(lambda: ok(client.get("/v1/phasings"))["items"] == [{"model": model, "progress": 0.25}])
            assert 'data-progress="25%"' in client.get("/").text
            ok(predict(client, model, inline_json(HERD, CALVES[:1])))
            assert not any(request.done() for request in waiting)
        finally:
            go_on.set()
    assert len({tuple(gebvs(request.result()).values()) for request in waiting}) == 1
    assert ok(client.get("/v1/phasings"))["items"] == []
