import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.harness import gebvs, ok, refusal, train, upload, wait_until


def put(client, model, name="gain"):
    return client.put(f"/v1/releases/{name}", json={"model": model})


def test_history_rollback_and_what_may_be_deleted(client, released):
    first, second, third = released.gain, *(train(client, released.data, better="higher", seed=k) for k in (1, 2))
    assert "no earlier model" in refusal(client.post("/v1/releases/gain/rollback"), 409)
    for model in (second, third, third):
        release = ok(put(client, model))
    assert [switch["model"] for switch in release["history"]] == [first, second, third]
    for kept in (second, third):
        assert "release gain" in refusal(client.delete(f"/v1/models/{kept}"), 409)
    assert client.delete(f"/v1/models/{first}").status_code == 204

    retried = [ok(client.post("/v1/releases/gain/rollback", headers={"Idempotency-Key": "once"})) for _ in range(2)]
    assert retried[0] == retried[1] == ok(client.get("/v1/releases/gain"))
    assert (retried[0]["model"], retried[0]["history"][-1]["action"]) == (second, "rollback")
    assert ok(client.post("/v1/releases/gain/predictions", json={"genotypes": released.calves}))["model"] == second
    assert f"{first}, has been deleted" in refusal(client.post("/v1/releases/gain/rollback"), 409)

    assert [item["name"] for item in ok(client.get("/v1/releases"))["items"]] == ["gain", "cost"]
    assert client.delete("/v1/releases/gain").status_code == client.delete(f"/v1/models/{second}").status_code == 204
    assert "no release 'gain'" in refusal(client.post("/v1/releases/gain/predictions", json={}), 404)


def test_a_release_never_moves_to_a_model_that_cannot_serve(client, released):
    queued = ok(client.post("/v1/models", json=released.data))["id"]
    assert "its status is queued" in refusal(put(client, queued), 409)
    assert "no model 'mod_x'" in refusal(put(client, "mod_x"), 422)
    for name in ("two words", "-x", "x" * 65, released.gain, "mod_2", "stu_d"):
        assert "cannot name a release" in refusal(put(client, released.gain, name), 422)

    switched = ok(put(client, released.cost))
    assert "`trait` was gain and is cost" in switched["warnings"][0] and "`better`" in switched["warnings"][1]
    (client.app.state.store.files.root / "models" / f"{released.gain}.joblib").unlink()
    for response in (put(client, released.gain), client.post("/v1/releases/gain/rollback")):
        assert "missing or damaged" in refusal(response, 500)
    assert ok(client.get("/v1/releases/gain")) == switched


def test_predictions_during_switches_all_succeed_and_name_their_model(farm, calves):
    client, done, seen = farm.server.client, threading.Event(), []
    body = {"genotypes": upload(client, "genotypes", calves)}
    expected = {id: gebvs(client.post(f"/v1/models/{id}/predictions", json=body)) for id in (farm.gain, farm.cost)}
    assert expected[farm.gain] != expected[farm.cost]
    ok(put(client, farm.gain, "moving"))

    def predict():
        while not done.is_set():
            seen.append(client.post("/v1/releases/moving/predictions", json=body))

    with ThreadPoolExecutor(4) as pool:
        callers = [pool.submit(predict) for _ in range(4)]
        try:
            for turn in range(12):
                ok(client.post("/v1/releases/moving/rollback") if turn % 2 else put(client, farm.cost, "moving"))
                wait_until(lambda n=len(seen): len(seen) > n + 4, 30)  # noqa: B008
        finally:
            done.set()
    client.delete("/v1/releases/moving")
    assert [caller.result() for caller in callers] == [None] * 4
    assert {ok(response)["model"] for response in seen} == set(expected)
    for response in seen:
        assert gebvs(response) == pytest.approx(expected[response.json()["model"]], abs=1e-6)


def test_a_comparison_matches_a_hand_calculation(client, released):
    body = {"genotypes": released.calves}
    other = train(client, released.data, better="higher", qc={"min_maf": 0.3})
    old, new = (gebvs(client.post(f"/v1/models/{id}/predictions", json=body)) for id in (released.gain, other))
    found = ok(client.post("/v1/comparisons", json=body | {"old": "gain", "new": other, "movers": 3}))

    before, after = (sorted(values, key=values.get, reverse=True) for values in (old, new))
    moves = {animal: abs(before.index(animal) - after.index(animal)) for animal in old}
    assert (found["animals"], len(found["rejected"]), found["old"]["model"]) == (29, 1, released.gain)
    assert found["rank_correlation"] == pytest.approx(1 - 6 * sum(d * d for d in moves.values()) / (29**3 - 29))
    assert found["top_overlap"] == pytest.approx(len({*before[:3]} & {*after[:3]}) / 3)
    assert found["mean_shift"] == pytest.approx(np.mean([new[animal] - old[animal] for animal in old]))
    assert found["spread_ratio"] == pytest.approx(np.std([*new.values()]) / np.std([*old.values()]))
    assert [moves[mover["animal_id"]] for mover in found["movers"]] == sorted(moves.values())[:-4:-1]
    assert all(before[mover["old_rank"] - 1] == mover["animal_id"] for mover in found["movers"])

    same = ok(client.post("/v1/comparisons", json=body | {"old": "cost", "new": "cost"}))
    assert (same["top_overlap"], same["movers"], same["direction"]) == (1, [], "Rank 1 has the lowest GEBV.")
