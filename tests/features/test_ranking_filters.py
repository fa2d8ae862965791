"""What a ranking says of each animal beside its index: pedigree, reliability and digits."""

import csv
import io
import re
from types import SimpleNamespace

import numpy as np
import pytest

from app.contracts.roles import Role
from app.core.simulation import simulate_programme
from app.features.keys.service import create_key
from app.features.scoring.rankings import index_reliability
from tests.harness import genotypes_csv, in_process, ok, refusal, train, upload, upload_programme

PARTICULARS = ("sex", "born", "herd", "sire", "dam")


@pytest.fixture(scope="module")
def book(tmp_path_factory):
    programme = simulate_programme(600, 150, 300)
    with in_process(data_dir=tmp_path_factory.mktemp("filters") / "data", api_key="secret") as client:
        client.headers["Authorization"] = "Bearer secret"
        data = upload_programme(client, programme)
        model = train(client, data, better="higher", validation={"scheme": "none"})
        header, *lines = genotypes_csv(programme.genotypes).decode().splitlines()
        lines[0] = "stranger," + lines[0].partition(",")[2]
        calves = upload(client, "genotypes", "\n".join([header, *lines]).encode())
        known = programme.pedigree
        columns = known.sex, known.born, known.herd, *known.parent_ids(np.arange(len(known))).T
        truth = {
            animal: {name: value or None for name, value in zip(PARTICULARS, values, strict=True)}
            for animal, *values in np.column_stack([known.animals, *columns]).tolist()
        }
        truth["stranger"] = dict.fromkeys(PARTICULARS)
        yield SimpleNamespace(client=client, model=model, calves=calves, truth=truth)


def rank(book, headers=None, **fields):
    body = {"genotypes": book.calves, "release": book.model} | fields
    return book.client.post("/v1/rankings", json=body, headers=headers)


def test_rankings_and_evaluations_carry_the_pedigree_and_filter_by_it(book):
    everyone = ok(rank(book))["ranking"]
    assert all({name: row[name] for name in PARTICULARS} == book.truth[row["animal_id"]] for row in everyone)
    one = next(row for row in everyone if row["sire"] and row["dam"])
    year = one["born"][:4]
    for filters, passes in [
        ({"sex": "F", "herd": one["herd"]}, lambda row: (row["sex"], row["herd"]) == ("F", one["herd"])),
        ({"sire": one["sire"]}, lambda row: row["sire"] == one["sire"]),
        ({"dam": one["dam"]}, lambda row: row["dam"] == one["dam"]),
        ({"born_from": f"{year}-01-01", "born_to": int(year)}, lambda row: (row["born"] or "")[:4] == year),
    ]:
        expected = [row["animal_id"] for row in everyone if passes(row)]
        found = ok(rank(book, top=3, **filters))
        assert [(row["rank"], row["animal_id"]) for row in found["ranking"]] == list(enumerate(expected[:3], 1))
        assert found["animals"] == len(expected) > 0 and set(found["filters"]) == set(filters)
        assert any(text.startswith("The filter leaves out") for text in found["warnings"])
        evaluated = ok(book.client.get(f"/v1/models/{book.model}/evaluation", params=filters | {"limit": 1000}))
        assert {row["animal_id"] for row in evaluated["items"]} == {a for a, row in book.truth.items() if passes(row)}
    assert "None of the 150 animals passes the filters." in ok(rank(book, herd="nowhere"))["warnings"]
    assert "give a year" in refusal(rank(book, born_from="last spring"), 422)


def test_a_predict_key_learns_nothing_of_the_pedigree_from_a_ranking(book):
    _, secret = create_key(book.client.app.state.store, name="lab", role=Role.PREDICT)
    headers = {"Authorization": f"Bearer {secret}"}
    assert not any(row[name] for row in ok(rank(book, headers))["ranking"] for name in PARTICULARS)
    assert "train key" in refusal(rank(book, headers, sex="M"), 403)


def test_files_round_what_json_gives_in_full(book):
    as_csv = {"Accept": "text/csv"}
    evaluation = book.client.get(f"/v1/models/{book.model}/evaluation", headers=as_csv).text
    ranking = rank(book, as_csv).text
    assert not re.search(r"\d\.\d{6}", evaluation + ranking)
    exact = ok(rank(book))["ranking"]
    for row, printed in zip(exact, csv.DictReader(io.StringIO(ranking)), strict=True):
        assert float(printed["index"]) == pytest.approx(row["index"], abs=5e-5)
        assert float(printed["reliability"]) == round(row["reliabilities"][book.model], 4)
        assert {name: printed[name] or None for name in PARTICULARS} == book.truth[row["animal_id"]]


def test_an_index_reliability_is_its_squared_correlation_with_the_goal():
    rng = np.random.default_rng(0)
    sds, weights, reliabilities = np.array([60, 0.5, 3]), np.array([0.5, -40, 0]), np.array([0.7, 0.2, 0.9])
    gebvs = rng.normal(size=(200_000, 3)) * sds * np.sqrt(reliabilities)
    true = gebvs + rng.normal(size=gebvs.shape) * sds * np.sqrt(1 - reliabilities)
    index = [(SimpleNamespace(summary=SimpleNamespace(genetic_sd=sd)), w) for sd, w in zip(sds, weights, strict=True)]
    realised = np.corrcoef(gebvs @ weights, true @ weights)[0, 1] ** 2
    assert index_reliability(index, reliabilities[:, None]) == pytest.approx([realised], abs=0.005)
