import csv
import gzip
import io

import pytest

from app.contracts.spreadsheets import to_csv
from tests.harness import genotypes_csv, ok, refusal, train, upload, upload_herd, weekly_csv

CSV = {"Accept": "text/csv"}
TABLE = b"id,a,b,c\n007,0,1,2\n=1+1,2,1,0\n"


def stored_files(client):
    return [path for path in client.app.state.store.files.root.glob("*/**/*") if path.is_file()]


def test_a_set_is_stored_listed_read_and_deleted(client, herd):
    files = {"file": ("herd.csv.gz", gzip.compress(genotypes_csv(herd.genotypes)))}
    response = client.post("/v1/genotypes", files=files, data={"name": "Herd é", "format": ""})
    created = ok(response)
    assert (response.status_code, created["animals"], created["markers"], created["name"]) == (201, 160, 400, "Herd é")
    assert ok(client.get("/v1/genotypes")) == {"items": [created], "next": None}
    assert ok(client.get(f"/v1/genotypes/{created['id']}")) == created
    assert client.delete(f"/v1/genotypes/{created['id']}").status_code == 204
    assert created["id"] in refusal(client.get(f"/v1/genotypes/{created['id']}"), 404)
    assert stored_files(client) == []


def test_pages_hold_each_item_once_newest_first(client):
    ids = [upload(client, "genotypes", TABLE) for _ in range(4)]
    first = ok(client.get("/v1/genotypes?limit=2"))
    second = ok(client.get("/v1/genotypes", params={"limit": 2, "cursor": first["next"]}))
    assert [item["id"] for item in first["items"] + second["items"]] == ids[::-1]
    assert second["next"] is None


@pytest.mark.parametrize(
    ("request_parts", "words"),
    [
        ({"files": {"file": ("g.csv", b"id,a,b\nx,0,1\ny,7,1\n")}}, "line 3"),
        ({"files": {"file": ("g.csv", b"")}}, "g.csv"),
        ({"files": {"upload": ("g.csv", TABLE)}}, "as `file`"),
        ({"files": {"file": (None, "g.csv")}}, "-F file=@"),
        ({"files": {"file": ("g.csv", TABLE)}, "data": {"fromat": "table"}}, "fromat: unknown field"),
        ({"json": {"file": "g.csv"}}, "multipart/form-data"),
        ({"content": b"junk", "headers": {"Content-Type": "multipart/form-data"}}, "malformed"),
    ],
)
def test_a_bad_upload_is_refused_and_leaves_nothing(client, request_parts, words):
    assert words in refusal(client.post("/v1/genotypes", **request_parts), 422)
    assert ok(client.get("/v1/genotypes"))["items"] == stored_files(client) == []


def test_a_body_that_ends_early_is_not_taken_for_a_shorter_file(client):
    body = b'--x\r\nContent-Disposition: form-data; name="file"; filename="g.csv"\r\n\r\n' + TABLE
    headers = {"Content-Type": "multipart/form-data; boundary=x"}
    assert "cut short" in refusal(client.post("/v1/genotypes", content=body, headers=headers), 422)
    assert client.post("/v1/genotypes", content=body + b"\r\n--x--\r\n", headers=headers).status_code == 201


def test_a_file_name_is_only_a_label(client):
    created = ok(client.post("/v1/genotypes", files={"file": ("../../herd.csv", TABLE)}))
    assert created["name"] == "herd.csv"
    assert [path.stem for path in stored_files(client)] == [created["id"]]


def test_records_come_back_as_understood(client):
    id = upload(client, "phenotypes", b"Tag;gain\n007;1,5\n=1+1;-999\n", id_column="Tag", missing="-999,-9999")
    records = ok(client.get(f"/v1/phenotypes/{id}/records"))["records"]
    assert records == [{"animal_id": "007", "gain": 1.5}, {"animal_id": "=1+1", "gain": None}]
    assert client.get(f"/v1/phenotypes/{id}/records", headers=CSV).text == "animal_id,gain\r\n007,1.5\r\n'=1+1,\r\n"


def test_a_missing_code_with_a_decimal_comma_is_not_split(client):
    response = client.post("/v1/phenotypes", files={"file": ("p.csv", b"id;y\na;0\n")}, data={"missing": "-99,0"})
    assert "decimal point" in refusal(response, 422)


def test_csv_keeps_formulas_as_text_and_numbers_as_numbers():
    values = ["=1+1", " @x", "-2+3", "\tx", "-5", -0.25, float("nan"), ["a", "b"], 'a,"b"']
    read = list(csv.reader(io.StringIO(to_csv([{"=h": value, "n": 1} for value in values]))))
    assert [row[0] for row in read] == ["'=h", "'=1+1", "' @x", "'-2+3", "'\tx", "-5", "-0.25", "", "a; b", 'a,"b"']


@pytest.mark.parametrize(
    ("accept", "kind"),
    [("*/*", "json"), ("text/csv, */*", "csv"), ("text/csv;q=0.5, application/json", "json"), ("text/csv;q=0", "json")],
)
def test_the_quality_report_follows_accept(client, accept, kind):
    response = client.get(f"/v1/genotypes/{upload(client, 'genotypes', TABLE)}/quality", headers={"Accept": accept})
    assert kind in response.headers["content-type"]


def test_the_quality_report_finds_a_sample_sent_twice(client, herd):
    table = genotypes_csv(herd.genotypes)
    first, calls = table.splitlines()[1].split(b",", 1)
    report = ok(client.get(f"/v1/genotypes/{upload(client, 'genotypes', table + b'again,' + calls)}/quality"))
    assert len(report["animals"]) == 161
    assert {"animal_ids": [first.decode(), "again"], "concordance": 1.0} in report["duplicates"]


def test_a_set_that_a_model_needs_cannot_be_deleted(client, herd):
    data = upload_herd(client, herd)
    model = train(client, data)
    assert model in refusal(client.delete(f"/v1/genotypes/{data['genotypes'][0]}"), 409)
    assert model in refusal(client.delete(f"/v1/phenotypes/{data['phenotypes']}"), 409)
    for path in (f"models/{model}", f"genotypes/{data['genotypes'][0]}", f"phenotypes/{data['phenotypes']}"):
        assert client.delete(f"/v1/{path}").status_code == 204
    assert stored_files(client) == []


def test_a_retried_upload_is_stored_once(client):
    def post(content):
        return client.post("/v1/genotypes", files={"file": ("g.csv", content)}, headers={"Idempotency-Key": "k"})

    first, again = post(TABLE), post(TABLE)
    assert (again.status_code, again.json(), again.headers["idempotent-replayed"]) == (201, first.json(), "true")
    assert "different request" in refusal(post(TABLE.replace(b"007", b"008")), 422)
    assert len(stored_files(client)) == 1


def test_weekly_records_become_a_set_with_rfi(client):
    weekly = upload(client, "phenotypes", weekly_csv())
    path = f"/v1/phenotypes/{weekly}/residual-feed-intake"
    assert "intake" in refusal(client.post(path, json={}), 422)
    derived = ok(client.post(path, json={"intake": "dmi"}))
    assert (derived["animals"], derived["records"], sum(derived["left_out"].values())) == (40, 40, 40)
    assert "rfi" in derived["columns"]
