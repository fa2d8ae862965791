import csv
import io
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest

from app.contracts.roles import Role
from app.contracts.spreadsheets import to_csv
from app.core.genotypes import packed
from app.core.simulation.programme import simulate_programme
from app.features.all_tables import TABLES
from app.features.herdbooks.loading import load_ledger
from app.features.herdbooks.service import read_herdbook
from app.features.keys.service import create_key
from app.formats.genotypes.plink_writer import write_plink
from app.runtime.settings import Settings
from app.runtime.store.backup import back_up, restore
from app.runtime.store.store import Store
from app.runtime.store.upkeep import sweep
from tests.harness import calls_of, finish, gebvs, genotypes_csv, in_process, ok, refusal, train, upload
from tests.mixed_up import pairs_between_families, swapped, with_errors, with_x

BOOK = "/v1/herdbooks/farm"
REQUEST = {"herdbook": "farm", "trait": "y", "fixed": ["herd_year"], "better": "higher"}
QUICK = {"validation": {"scheme": "none"}}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    """A herd in which all are genotyped. The calves are its last 40."""
    programme = simulate_programme(480, 480, 1200, seed=3, h2=0.6, missing=0.005)
    genotypes = with_errors(with_x(programme), 0.005)
    genotypes = genotypes.take(np.argsort(genotypes.animals))
    known = programme.pedigree
    columns = [known.animals, known.parent_ids(np.arange(len(known))), known.sex, known.born, known.herd]
    pedigree = [
        dict(zip(["id", "sire", "dam", "sex", "born", "herd"], row, strict=True))
        for row in np.column_stack(columns).tolist()
    ]
    directory = tmp_path_factory.mktemp("plink")
    return SimpleNamespace(
        known=known,
        genotypes=genotypes,
        cows=genotypes.take(np.arange(440)),
        calves=genotypes.take(np.arange(440, 480)),
        pedigree=pedigree,
        records=[row | {"lactation": 1} for row in programme.records.rows()],
        plink=lambda some: [("file", (path.name, path.read_bytes())) for path in write_plink(some, directory / "lab")],
    )


def post(client, kind, content, book=BOOK):
    if isinstance(content, list) and isinstance(content[0], dict):
        content = to_csv(content)
    files = content if isinstance(content, list) else {"file": (f"{kind}.csv", content)}
    return client.post(f"{book}/{kind}", files=files)


def add(client, kind, content, book=BOOK):
    response = post(client, kind, content, book)
    assert response.status_code == 201, response.text
    return response.json()


def counts(batch):
    return batch["new"], batch["changed"], batch["unchanged"]


def found(batch, code, where="doubts"):
    return {item["animal_id"]: item["others"] for item in batch[where] if item["code"] == code}


def animal(client, id):
    return ok(client.get(f"{BOOK}/animals/{id}"))


def evaluation(client, model):
    text = client.get(f"/v1/models/{model}/evaluation", headers={"Accept": "text/csv"}).text
    return {row["animal_id"]: float(row["gebv"]) for row in csv.DictReader(io.StringIO(text.lstrip("\ufeff")))}


@pytest.fixture
def book(client):
    ok(client.put(BOOK, json={"record_key": ["lactation"]}))
    return client


@pytest.fixture
def stocked(book, data):
    """With all but the calves."""
    add(book, "pedigrees", data.pedigree[:440])
    add(book, "phenotypes", data.records)
    assert add(book, "genotypes", data.plink(data.cows))["doubts"] == []
    return book


def release(client, **fields):
    model = train(client, REQUEST, **QUICK | fields)
    ok(client.put("/v1/releases/milk", json={"model": model}))
    return model


def divided(rng, n_rows):
    return np.split(rng.permutation(n_rows), np.sort(rng.choice(np.arange(1, n_rows), rng.integers(1, 5), False)))


def test_any_division_into_batches_gives_the_gebvs_of_one_upload(client, data):
    plain = {
        "genotypes": [ok(client.post("/v1/genotypes", files=data.plink(data.genotypes)))["id"]],
        "phenotypes": upload(client, "phenotypes", to_csv(data.records)),
        "pedigree": upload(client, "pedigrees", to_csv(data.pedigree)),
    }
    expected = evaluation(client, train(client, REQUEST | plain | {"herdbook": None}))
    for seed in range(4):
        rng = np.random.default_rng(seed)
        path = f"/v1/herdbooks/book{seed}"
        ok(client.put(path, json={"record_key": ["lactation"]}))
        records, pedigree = list(data.records), list(data.pedigree)
        slips, misled = rng.choice(len(records), 5, False), rng.choice(np.arange(300, 480), 5, False)
        for k, row in zip(slips, misled, strict=True):
            records[k] = records[k] | {"y": 3.5}
            pedigree[row] = pedigree[row] | {"sire": data.pedigree[150]["sire"], "herd": "elsewhere"}
        batches = [("genotypes", data.plink(data.genotypes.take(rows))) for rows in divided(rng, 480)]
        batches += [("phenotypes", [records[k] for k in rows]) for rows in divided(rng, len(records))]
        batches += [("pedigrees", [pedigree[k] for k in rows]) for rows in divided(rng, 480)]
        batches += [batches[k] for k in rng.choice(len(batches), 2)]
        batches.append(("genotypes", data.plink(data.genotypes.take(rng.choice(480, 7, False)))))
        for k in rng.permutation(len(batches)):
            add(client, *batches[k], path)
        mistake = add(client, "phenotypes", [row | {"y": 0.5} for row in data.records[:50]], path)
        add(client, "phenotypes", [data.records[k] for k in slips], path)
        add(client, "pedigrees", [data.pedigree[k] for k in misled], path)
        ok(client.post(f"{path}/batches/{mistake['id']}/withdraw"))
        assert ok(client.get(path))["records"] == len(records)
        assert evaluation(client, train(client, REQUEST, herdbook=f"book{seed}")) == pytest.approx(expected, abs=1e-9)


KILLED = """
import itertools, os, shutil, sys
from pathlib import Path
from sqlalchemy import event
from sqlalchemy.orm import Session
from app.features.all_tables import TABLES
from app.features.datasets.schemas import GenotypesForm
from app.features.herdbooks.service import add_files
from app.runtime.settings import Settings
from app.runtime.store.store import Store

def append(directory, fatal):
    steps = itertools.count()
    def step(*_):
        if next(steps) == fatal:
            os._exit(9)
    store = Store(Settings(data_dir=directory), TABLES)
    store.open()
    sys.addaudithook(lambda name, _: name in ("os.rename", "os.remove", "os.utime") and step())
    for name in ("before_flush", "after_flush", "before_commit", "after_commit"):
        event.listen(Session, name, step)
    add_files(store, "farm", "genotypes", [("calves.csv", Path(sys.argv[2]))], GenotypesForm())
    store.close()

append(shutil.copytree(sys.argv[1], f"{sys.argv[1]}-whole"), None)  # So that no child has kernels to load.
for fatal in itertools.count():
    shutil.copytree(sys.argv[1], copy := f"{sys.argv[1]}-{fatal}")
    if not os.fork():
        append(copy, fatal)
        os._exit(0)
    if (code := os.waitstatus_to_exitcode(os.wait()[1])) != 9:
        sys.exit(code)
"""


@pytest.mark.skipif(sys.platform == "win32", reason="needs fork")
def test_an_append_that_is_killed_at_any_step_is_whole_or_absent(tmp_path, herd):
    with in_process(data_dir=tmp_path / "data") as client:
        ok(client.put(BOOK, json={}))
        add(client, "genotypes", genotypes_csv(herd.genotypes, slice(20)))
    (tmp_path / "calves.csv").write_bytes(genotypes_csv(herd.genotypes, slice(20, 25)))
    subprocess.run([sys.executable, "-c", KILLED, tmp_path / "data", tmp_path / "calves.csv"], check=True)
    outcomes = []
    for directory in tmp_path.glob("data-*"):
        store = Store(Settings(data_dir=directory), TABLES)
        store.open()
        sweep(store)
        n_batches = read_herdbook(store, "farm")["batches"]
        outcomes.append((n_batches, len(load_ledger(store, "farm").samples), len(store.files.stored())))
        store.close()
    assert set(outcomes) == {(1, 20, 2), (2, 25, 4)} and len(outcomes) > 10


def test_a_file_sent_twice_counts_once_even_after_its_correction(book):
    first = add(book, "phenotypes", "id,lactation,y\na,1,10\na,2,11\nb,1,12\n")
    fixed = add(book, "phenotypes", "ID,Lactation,Y\na,2.0,13\nb,1,12.0\nc,1,9\n")
    again = add(book, "phenotypes", "id,lactation,y\na,1,10\na,2,11\nb,1,12\n")
    assert (counts(first), counts(fixed), counts(again)) == ((3, 0, 0), (1, 1, 1), (0, 0, 3))
    assert "y was 11, is 13" in fixed["changes"][0]["text"]
    assert again["repeat"] and again["id"] == first["id"] and len(ok(book.get("/v1/phenotypes"))["items"]) == 2
    assert [row["values"]["y"] for row in animal(book, "a")["records"]] == [10, 13]
    add(book, "phenotypes", "id,lactation,fat\na,1,4\n")
    assert animal(book, "a")["records"][0]["values"] == {"lactation": 1, "y": 10, "fat": 4}
    ok(book.post(f"{BOOK}/batches/{fixed['id']}/withdraw"))
    assert [row["values"]["y"] for row in animal(book, "a")["records"]] == [10, 11]
    assert "no animal 'c'" in refusal(book.get(f"{BOOK}/animals/c"), 404)


def test_without_a_key_only_rows_that_repeat_an_earlier_batch_are_dropped(client):
    ok(client.put(BOOK, json={}))
    add(client, "phenotypes", "id,y\na,1\na,1\nb,2\n")
    assert counts(add(client, "phenotypes", "id,y\nb,2\nb,3\na,1\na,1\na,1\n")) == (2, 0, 3)
    assert ok(client.get(BOOK))["records"] == 5
    assert ok(client.put(BOOK, json={"record_key": []}))["records"] == 2
    assert ok(client.put(BOOK, json={}))["record_key"] == []


def test_a_key_that_does_not_tell_records_apart_is_refused(book):
    assert "no column 'lactation'" in refusal(post(book, "phenotypes", "id,y\na,1\n"), 422)
    test_days = [{"id": f"c{cow}", "lactation": 1, "y": cow + day} for cow in range(20) for day in range(3)]
    assert "would overwrite" in refusal(post(book, "phenotypes", test_days), 422)
    assert list(found(add(book, "phenotypes", test_days[:2]), "same_key")) == ["c0"]
    assert "no column 'date'" in refusal(book.put(BOOK, json={"record_key": ["date"]}), 422)
    assert len(ok(book.get("/v1/phenotypes"))["items"]) == 1


def test_a_later_pedigree_row_corrects_the_earlier(book):
    add(book, "pedigrees", "id,sire,dam,sex,born\nbull,s0,d0,M,2018-03-01\nx/1,bull,cow,F,2021-02-03\n")
    later = add(book, "pedigrees", "id,sire,dam,born\nbull,0,0,2018\nx/1,other,cow,\nnew,bull,0,2022\n")
    assert counts(later) == (1, 1, 1) and later["changes"][0]["text"] == "x/1: sire was bull, is other."
    assert animal(book, "x/1")["pedigree"].items() >= {"sire": "other", "sex": "F", "born": "2021-02-03"}.items()
    assert animal(book, "bull")["pedigree"].items() >= {"sire": "s0", "born": "2018-03-01", "progeny": ["new"]}.items()
    across = add(book, "pedigrees", "id,sire,dam\nlast,x/1,cow\n")
    assert list(found(across, "wrong_sex")) == ["last"]


def test_a_swap_is_named_whether_the_pedigree_comes_before_or_after(stocked, data):
    a, b = data.calves.animals[pairs_between_families(data.known, data.calves.animals, 1)[0]].tolist()
    pair = np.flatnonzero(np.isin(data.calves.animals, [a, b]))
    samples = add(stocked, "genotypes", data.plink(swapped(data.calves, [pair])))
    truth = {row["id"]: row for row in data.pedigree}
    assert samples["doubts"] == [] and len(found(samples, "parent_found", "parents_found")) == 40
    rows = add(stocked, "pedigrees", data.pedigree[440:])
    ok(stocked.post(f"{BOOK}/batches/{samples['id']}/withdraw"))
    samples = add(stocked, "genotypes", data.plink(swapped(data.calves, [pair])))
    for batch in rows, samples:
        assert found(batch, "swap") == {a: [b], b: [a]} and batch["doubtful"] == 2
        fits = {item["others"][0] for item in batch["parents_found"] if item["animal_id"] == a}
        assert fits == {truth[b]["sire"], truth[b]["dam"]}
    assert found(animal(stocked, a), "swap") == {a: [b]}
    assert {item["animal_id"] for item in ok(stocked.get(f"{BOOK}/doubts"))["items"]} == {a, b}
    as_csv = csv.DictReader(io.StringIO(stocked.get(f"{BOOK}/doubts", headers={"Accept": "text/csv"}).text))
    assert {row["animal_id"]: row["others"] for row in as_csv if row["code"] == "swap"} == {a: b, b: a}


def test_regenotyped_animals_are_merged_or_set_aside_by_name(stocked, data):
    same, other = data.cows.animals[[200, 201]].tolist()
    again = replace(with_errors(data.cows.take(np.array([200, 300])), 0.005, 1), animals=np.array([same, other]))
    batch = add(stocked, "genotypes", data.plink(again))
    assert counts(batch) == (0, 2, 0) and list(found(batch, "regenotyped", "changes")) == [same]
    assert list(found(batch, "samples_disagree")) == [other]
    assert found(batch, "duplicate") == {other: [data.cows.animals[300]]}
    assert [sample["status"] for sample in animal(stocked, other)["samples"]] == ["set_aside"] * 2
    excluded = ok(stocked.get(f"/v1/models/{train(stocked, REQUEST, **QUICK)}/excluded"))["excluded"]
    assert [(row["name"], row["reason"]) for row in excluded if row["kind"] == "animal"] == [
        (other, "samples_disagree")
    ]


def test_a_second_chip_is_checked_too_and_another_species_is_refused(stocked, data, tmp_path):
    add(stocked, "pedigrees", data.pedigree[440:])
    pair = pairs_between_families(data.known, data.calves.animals, 1)
    calves, columns = swapped(data.calves, pair), np.arange(0, 1400, 3)
    sparse = replace(calves, markers=calves.markers.take(columns), calls=packed.pack(calls_of(calves)[:, columns]))
    assert set(found(add(stocked, "genotypes", data.plink(sparse)), "swap")) == set(calves.animals[pair[0]])
    with in_process(data_dir=stocked.app.state.store.files.root) as restarted:
        assert ok(restarted.get(f"{BOOK}/doubts")) == ok(stocked.get(f"{BOOK}/doubts"))
    assert "no marker name in common" in refusal(post(stocked, "genotypes", "id,m1,m2\na,0,1\nb,2,1\n"), 422)


@pytest.mark.parametrize("source", ["herdbook", "sets"])
def test_predictions_flag_swaps_and_show_a_predict_key_no_other_animal(stocked, data, source):
    if source == "herdbook":
        release(stocked)
        add(stocked, "pedigrees", data.pedigree[440:])
    else:
        sets = {batch["kind"]: batch["set_id"] for batch in ok(stocked.get(f"{BOOK}/batches"))["items"]}
        sets = {"genotypes": [sets["genotypes"]], "phenotypes": sets["phenotypes"], "herdbook": None}
        release(stocked, **sets, pedigree=upload(stocked, "pedigrees", to_csv(data.pedigree)))
    pairs = pairs_between_families(data.known, data.calves.animals, 20)
    pair = next(pair for pair in pairs if len(set(data.known.sex[440 + pair])) == 2)
    mixed = swapped(data.calves, [pair])
    path = "/v1/releases/milk/predictions"
    answer = ok(stocked.post(path, files=data.plink(mixed)))
    flagged = {row["animal_id"]: row["flags"] for row in answer["predictions"] if row["flags"]}
    assert flagged == {id: ["parent_conflict", "sex_conflict"] for id in mixed.animals[pair].tolist()}
    assert any("swapped" in text for text in answer["warnings"]) and found(answer, "parent_found", "sample_checks")
    (alone,) = ok(stocked.post(path, files=data.plink(mixed.take(pair[:1]))))["predictions"]
    assert (
        alone["gebv"] == pytest.approx(answer["predictions"][pair[0]]["gebv"]) and "parent_conflict" in alone["flags"]
    )

    stocked.headers["Authorization"] = (
        f"Bearer {create_key(stocked.app.state.store, name='feed', role=Role.PREDICT)[1]}"
    )
    limited = stocked.post(path, files=data.plink(mixed))
    assert ok(limited)["predictions"] == answer["predictions"]
    assert not any(cow in limited.text for cow in data.cows.animals.tolist())
    for address in BOOK, f"{BOOK}/animals/{mixed.animals[0]}", f"{BOOK}/batches":
        assert "train" in refusal(stocked.get(address), 403)
    assert "train" in refusal(
        stocked.post("/v1/comparisons", json={"old": "milk", "new": "milk", "herdbook": "farm"}), 403
    )


def test_an_animal_has_one_gebv_by_every_route(stocked, data):
    model = release(stocked)
    add(stocked, "pedigrees", data.pedigree[440:])
    add(stocked, "genotypes", data.plink(data.calves.take(np.arange(39))))
    expected = evaluation(stocked, model) | gebvs(
        stocked.post("/v1/releases/milk/predictions", files=data.plink(data.calves))
    )
    last = data.pedigree[-1]
    expected[last["id"]] = (expected[last["sire"]] + expected[last["dam"]]) / 2
    for row, source in (200, "evaluation"), (450, "genotypes"), (479, "parents"):
        shown = animal(stocked, data.pedigree[row]["id"])["gebvs"]["milk"]
        assert (shown["source"], shown["gebv"]) == (source, pytest.approx(expected[data.pedigree[row]["id"]], abs=1e-4))
    ranking = ok(stocked.post("/v1/rankings", json={"herdbook": "farm", "release": "milk"}))["ranking"]
    assert {row["animal_id"]: row["gebvs"]["milk"] for row in ranking} == pytest.approx(expected, abs=1e-4)


def test_retraining_takes_the_book_as_it_is_and_leaves_the_release(stocked, data):
    old = release(stocked, polygenic_share=0.3)
    seen = ok(stocked.get(f"/v1/models/{old}"))["request"]
    batch = add(stocked, "phenotypes", [row | {"y": -row["y"]} for row in data.records[-30:]])
    response = stocked.post("/v1/releases/milk/retrain")
    assert response.status_code == 202 and finish(stocked, ok(response)["job_id"])["status"] == "succeeded"
    new = ok(response)["id"]
    assert ok(stocked.get(f"/v1/models/{new}"))["request"] == seen | {"batches": [*seen["batches"], batch["id"]]}
    assert ok(stocked.get("/v1/releases/milk"))["model"] == old
    compared = ok(stocked.post("/v1/comparisons", json={"old": "milk", "new": new}))
    assert compared["animals"] == 146 and 0.3 < compared["rank_correlation"] < 0.999
    assert evaluation(stocked, train(stocked, seen)) == evaluation(stocked, old)
    (started,) = ok(stocked.post(f"{BOOK}/retrain"))["items"]
    assert started["release"] == "milk" and started["error"] is None
    assert "is needed by model" in refusal(stocked.delete(BOOK), 409)
    assert "is needed by batch" in refusal(stocked.delete(f"/v1/phenotypes/{batch['set_id']}"), 409)


def test_a_study_runs_on_a_herd_book(stocked):
    study = train(stocked, REQUEST, "/v1/studies", kind="comparison", methods=["gblup"])
    assert len(ok(stocked.get(f"/v1/studies/{study}"))["request"]["batches"]) == 3


def test_refusals_name_their_cause(book, released):
    assert "cannot name a herd book" in refusal(book.put("/v1/herdbooks/a b", json={}), 422)
    assert "herd books are: farm" in refusal(post(book, "phenotypes", "id,y\na,1\n", "/v1/herdbooks/frm"), 404)
    assert "would start with phe_" in refusal(book.post(f"{BOOK}/phenotypes", json={"id": released.calves}), 422)
    assert "no records" in refusal(book.post("/v1/models", json=REQUEST), 422)
    assert "in place of" in refusal(book.post("/v1/models", json=REQUEST | released.data), 422)
    assert "no herd book" in refusal(book.post("/v1/models", json=REQUEST | {"herdbook": "frm"}), 422)
    assert "trained on data sets" in refusal(book.post("/v1/releases/gain/retrain"), 409)
    assert "no batch" in refusal(book.post(f"{BOOK}/batches/bat_1/withdraw"), 404)


def test_a_withdrawn_batch_is_no_longer_what_others_must_fit(book, data):
    calls = calls_of(data.cows)
    mirrored = replace(data.cows, calls=packed.pack(np.where(calls == packed.MISSING, calls, 2 - calls)))
    wrong = add(book, "genotypes", genotypes_csv(mirrored, slice(300)))
    assert add(book, "genotypes", genotypes_csv(data.cows, slice(300, None)))["doubtful"] == 140
    ok(book.post(f"{BOOK}/batches/{wrong['id']}/withdraw"))
    right = add(book, "genotypes", genotypes_csv(data.calves))
    assert not found(right, "does_not_fit") and right["parents_found"]


def test_an_index_is_placed_among_the_evaluated_animals(stocked, data):
    models = {"milk": release(stocked), "other": train(stocked, REQUEST, **QUICK, polygenic_share=0.6)}
    ok(stocked.put("/v1/releases/other", json={"model": models["other"]}))
    milk, other = (evaluation(stocked, model) for model in models.values())
    herd = np.array([2 * milk[cow] + other[cow] for cow in data.cows.animals])
    sent = {"files": data.plink(data.calves), "data": {"weights": '{"milk": 2, "other": 1}'}}
    for row in ok(stocked.post("/v1/rankings", **sent))["ranking"]:
        assert row["percentile"] == pytest.approx(100 * np.mean(herd < row["index"]), abs=0.3)


def test_an_index_of_pedigree_blups_ranks_a_herd_book_without_percentiles(book, data):
    add(book, "pedigrees", data.pedigree)
    add(book, "phenotypes", data.records)
    ok(book.put("/v1/releases/other", json={"model": release(book)}))
    ranking = ok(book.post("/v1/rankings", json={"herdbook": "farm", "weights": {"milk": 2, "other": 1}}))["ranking"]
    assert len(ranking) == 480 and {row["percentile"] for row in ranking} == {None}


def test_a_ranking_says_when_a_model_is_not_of_the_herd_book(stocked, data):
    sets = {
        "genotypes": [upload(stocked, "genotypes", genotypes_csv(data.cows))],
        "phenotypes": upload(stocked, "phenotypes", to_csv(data.records)),
    }
    stranger = train(stocked, sets | {"trait": "y", "better": "higher"}, **QUICK)
    for model, is_warned in (stranger, True), (release(stocked), False):
        warnings = ok(stocked.post("/v1/rankings", json={"herdbook": "farm", "release": model}))["warnings"]
        assert any("its evaluation is not used" in warning for warning in warnings) == is_warned


def test_two_columns_that_a_herd_book_would_take_for_one_are_refused(book):
    records = [{"animal_id": "a", "lactation": 1, "Body Weight": 600, "body_weight": 45}]
    assert "'Body Weight' and 'body_weight'" in refusal(post(book, "phenotypes", records), 422)


def test_a_stored_set_joins_and_outlives_its_herd_book(book, herd):
    stored = upload(book, "genotypes", genotypes_csv(herd.genotypes))
    assert ok(book.post(f"{BOOK}/genotypes", json={"id": stored}))["set_id"] == stored
    assert add(book, "genotypes", genotypes_csv(herd.genotypes))["repeat"]
    assert book.delete(BOOK).status_code == 204
    assert ok(book.put(BOOK, json={}))["animals"] == 0
    assert book.delete(f"/v1/genotypes/{stored}").status_code == 204 and not book.app.state.store.files.stored()


def test_two_servers_append_at_once(make_client, database_url):
    servers = [make_client(database_url=database_url) for _ in range(2)]
    ok(servers[0].put(BOOK, json={}))
    with ThreadPoolExecutor(4) as pool:
        list(pool.map(lambda k: add(servers[k % 2], "phenotypes", f"id,y\na,{k // 2}\nb{k // 2},1\n"), range(12)))
    for server in servers:
        assert ok(server.get(BOOK)).items() >= {"batches": 6, "records": 12}.items()
        assert len(animal(server, "a")["records"]) == 6


def test_a_restored_backup_has_the_herd_book(stocked, data, tmp_path):
    release(stocked)
    back_up(stocked.app.state.store, tmp_path / "backup")
    store = Store(Settings(data_dir=tmp_path / "restored"), TABLES)
    restore(tmp_path / "backup", store)
    store.close()
    with in_process(data_dir=tmp_path / "restored") as restored:
        assert animal(restored, data.cows.animals[300]) == animal(stocked, data.cows.animals[300])
        assert counts(add(restored, "genotypes", data.plink(data.calves))) == (40, 0, 0)
