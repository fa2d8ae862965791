import csv
import io
import json

import numpy as np
import pytest
from python_calamine import CalamineWorkbook

from app.contracts.spreadsheets import XLSX
from tests.harness import gebvs, genotypes_csv, ok, refusal, train, upload


def rank(client, released, accept="application/json", **fields):
    return client.post("/v1/rankings", json={"genotypes": released.calves} | fields, headers={"Accept": accept})


def predictions(client, name, genotypes):
    return gebvs(client.post(f"/v1/releases/{name}/predictions", json={"genotypes": genotypes}))


def test_an_index_is_the_weighted_sum_of_gebvs_with_percentiles_against_the_reference(client, released, calves):
    weights = {"gain": 2.5, "cost": -1}
    found = ok(rank(client, released, weights=weights))
    gain, cost = (predictions(client, name, released.calves) for name in weights)
    herd_gain, herd_cost = (
        np.array([*predictions(client, n, released.data["genotypes"][0]).values()]) for n in weights
    )
    index = {animal: 2.5 * gain[animal] - cost[animal] for animal in gain}

    assert [row["animal_id"] for row in found["ranking"]] == sorted(index, key=index.get, reverse=True)
    for place, row in enumerate(found["ranking"], 1):
        animal = row["animal_id"]
        assert (row["rank"], row["index"]) == (place, pytest.approx(index[animal]))
        assert row["gebvs"] == pytest.approx({"gain": gain[animal], "cost": cost[animal]})
        beaten = {"gain": np.mean(herd_gain[:130] < gain[animal]), "cost": np.mean(herd_cost[50:130] > cost[animal])}
        assert row["percentiles"] == pytest.approx({name: 100 * share for name, share in beaten.items()})
        # These calves are in the reference set too, so each may or may not beat itself by rounding.
        assert row["percentile"] == pytest.approx(100 * np.mean(2.5 * herd_gain - herd_cost < index[animal]), abs=0.7)
    assert "2.5 * gain - 1 * cost. It favours higher gain, lower cost." in found["direction"]
    assert [term["model"] for term in found["releases"]] == [released.gain, released.cost]
    assert not any("Check the sign" in warning for warning in found["warnings"])

    top = ok(
        client.post("/v1/rankings", files={"file": ("c.csv", calves)}, data={"weights": json.dumps(weights), "top": 4})
    )
    assert (top["ranking"], top["animals"], top["rejected"]) == (found["ranking"][:4], 29, found["rejected"])
    assert len(found["rejected"]) == 1


def test_a_single_trait_obeys_better_or_asks_for_it(client, released):
    def order(**fields):
        found = ok(rank(client, released, **fields))
        values = [next(iter(row["gebvs"].values())) for row in found["ranking"]]
        assert values == sorted(values, reverse=found["direction"].startswith("Highest"))
        assert found["ranking"][0]["percentile"] > found["ranking"][-1]["percentile"]
        return found["direction"], any("Check the sign" in warning for warning in found["warnings"])

    assert order(release="gain") == ("Highest gain first.", False)
    assert order(release="cost") == order(weights={"cost": -3}) == ("Lowest cost first.", False)
    assert order(release="cost", better="higher") == order(weights={"cost": 1}) == ("Highest cost first.", True)
    ok(client.put("/v1/releases/open", json={"model": train(client, released.data)}))
    assert "Give `better`" in refusal(rank(client, released, release="open"), 422)
    assert order(release="open", better="lower") == ("Lowest gain first.", False)

    for fields, words in [
        ({}, "either `release`"),
        ({"release": "gain", "weights": {"gain": 1}}, "either `release`"),
        ({"weights": {"gain": 0}}, "Every weight is 0"),
        ({"weights": {"gain": 1e308}}, "weights.gain"),
        ({"weights": {"gain": 1}, "better": "lower"}, "leave `better` out"),
        ({"weights": {"gian": 1}}, "The releases are: cost, gain, open."),
        ({"release": "gain", "top": 0}, "top"),
    ]:
        assert words in refusal(rank(client, released, **fields), 422)


def test_spreadsheets_keep_every_animal_as_text_and_state_the_direction(client, released, odd_ids):
    found = ok(rank(client, released, release="cost"))
    ids = [row["animal_id"] for row in found["ranking"] + found["rejected"]]
    assert set(odd_ids) < set(ids)
    text = list(csv.DictReader(io.StringIO(rank(client, released, "text/csv", release="cost").text)))
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(rank(client, released, XLSX, release="cost").content))
    header, *cells = workbook.get_sheet_by_name("Ranking", load_merged_cells=False).to_python()
    sheet = [dict(zip(header, row, strict=True)) for row in cells]

    assert [row["animal_id"] for row in sheet] == ids
    assert [row["animal_id"] for row in text] == [f"'{id}" if id.startswith("=") else id for id in ids]
    for rows in (text, sheet):
        assert 0.1 < found["releases"][0]["genetic_sd"] < 1  # Five digits of which are five decimals.
        assert [float(row["cost_gebv"]) for row in rows[:-1]] == [
            round(r["gebvs"]["cost"], 5) for r in found["ranking"]
        ]
        assert (rows[-1]["rank"], rows[-1]["reason"]) == ("", found["rejected"][0]["reason"])
        assert {row["direction"] for row in rows} == {"Lowest cost first."}
    assert (
        text[0]["models"]
        == workbook.get_sheet_by_name("Releases", load_merged_cells=False).to_python()[1][1]
        == released.cost
    )


def test_a_file_of_which_nothing_can_be_scored_gives_reasons(client, released):
    released.calves = upload(client, "genotypes", b"animal_id,snp1,snp2,snp3\na,0,1,2\nb,2,1,0\n")
    found = ok(rank(client, released, weights={"gain": 1, "cost": -1}))
    assert (found["ranking"], [row["animal_id"] for row in found["rejected"]]) == ([], ["a", "b"])
    compared = client.post("/v1/comparisons", json={"genotypes": released.calves, "old": "gain", "new": "cost"})
    assert "coverage under 5%" in refusal(compared, 422)


def test_a_warning_reaches_every_row_of_a_spreadsheet(client, released):
    rows = list(csv.DictReader(io.StringIO(rank(client, released, "text/csv", weights={"cost": 1}).text)))
    assert len(rows) == 30 and all("Check the sign" in row["warnings"] for row in rows)


def test_ties_are_flagged_and_a_cut_through_one_is_a_warning(client, released, herd):
    header, *calves = genotypes_csv(herd.genotypes, [140, 141, 140, 142, 140]).decode().splitlines()
    renamed = [f"{name},{line.partition(',')[2]}" for name, line in zip("cxbya", calves, strict=True)]
    released.calves = upload(client, "genotypes", "\n".join([header, *renamed]).encode())
    goal = {"weights": {"gain": 0.3, "cost": -0.7}}
    tied = [row for row in ok(rank(client, released, **goal))["ranking"] if "tied" in row["flags"]]
    assert [row["animal_id"] for row in tied] == ["c", "b", "a"]
    cuts = [" ".join(ok(rank(client, released, top=row["rank"], **goal))["warnings"]) for row in tied]
    assert "leaves out 2 just as good" in cuts[0] and "leaves out 1 " in cuts[1] and "in a tie" not in cuts[2]
    workbook = CalamineWorkbook.from_filelike(io.BytesIO(rank(client, released, XLSX, **goal).content))
    assert "3 flagged 'tied'." in str(workbook.get_sheet_by_name("Warnings", load_merged_cells=False).to_python())


def test_an_animal_that_one_release_rejects_is_not_ranked_on_the_others(client, released, herd):
    half = upload(client, "genotypes", genotypes_csv(herd.genotypes, columns=slice(200)))
    model = train(client, released.data | {"genotypes": [half]}, better="higher")
    ok(client.put("/v1/releases/half", json={"model": model}))
    header, *calves = genotypes_csv(herd.genotypes, slice(140, 143)).decode().splitlines()
    calves[1] = ",".join(["other-chip", *["NA"] * 200, *calves[1].split(",")[201:]])
    released.calves = upload(client, "genotypes", "\n".join([header, *calves]).encode())
    assert ok(rank(client, released, release="gain"))["animals"] == 3
    found = ok(rank(client, released, weights={"gain": 1, "half": 1}, top=1))
    assert found["animals"] == 2 and [row["animal_id"] for row in found["rejected"]] == ["other-chip"]
    assert found["rejected"][0]["reason"].startswith("half: ")


def test_an_index_percentile_is_the_same_when_the_herd_was_uploaded_twice(client, released, herd, monkeypatch):
    monkeypatch.setattr("app.features.scoring.percentiles.REFERENCE_SAMPLE", 100)
    again = train(client, released.data | {"genotypes": [upload(client, "genotypes", genotypes_csv(herd.genotypes))]})
    once, twice = (
        [row["percentile"] for row in ok(rank(client, released, weights={name: 1, "cost": -1}))["ranking"]]
        for name in ("gain", again)
    )
    assert once == twice and len(set(once)) > 10
