import csv
import io

from tests.harness import ok, refusal, upload

PEDIGREE = b"Calf,Mother,Father,DOB,Farm\nx,b,a,31/03/2022,=1+1\na,d,s,2019,\nb,d,s,2020,\nloner,loner,0,,\n"
CSV = {"Accept": "text/csv"}


def csv_rows(response):
    assert response.is_success, response.text
    return list(csv.DictReader(io.StringIO(response.text)))


def test_a_pedigree_is_stored_as_understood(make_client, database_url):
    client = make_client(database_url=database_url)
    stored = ok(client.post("/v1/pedigrees", files={"file": ("herd.csv", PEDIGREE)}))
    assert (stored["animals"], stored["founders"], stored["links_cut"]) == (6, 3, 1)
    assert "Animal loner, line 5: it is its own dam." in stored["warnings"]
    path = f"/v1/pedigrees/{stored['id']}"
    assert ok(client.get("/v1/pedigrees"))["items"] == [ok(client.get(path))] == [stored]

    known = {"animal_id": "x", "sire": "a", "dam": "b", "sex": None, "born": "2022-03-31", "inbreeding": 0.25}
    assert ok(client.get(f"{path}/animals"))["items"][0] == known | {"breed": None, "herd": "=1+1"}
    assert csv_rows(client.get(f"{path}/animals", headers=CSV))[0]["herd"] == "'=1+1"
    [fault] = ok(client.get(f"{path}/faults"))["items"]
    assert (fault["animal_id"], fault["line"], fault["fault"]) == ("loner", 5, "own_parent")
    assert client.delete(path).status_code == 204
    assert "no pedigree" in refusal(client.get(f"{path}/animals"), 404)


def test_pages_and_csv_have_every_animal_once(client):
    lines = "".join(f"c{k} d{k} s{k % 7}\n" for k in range(2600))
    path = f"/v1/pedigrees/{upload(client, 'pedigrees', lines.encode(), columns='animal, dam, sire')}"
    whole = csv_rows(client.get(f"{path}/animals", headers=CSV, params={"limit": 5}))
    assert len(whole) == 5207
    paged = []
    cursor = ""
    while cursor is not None:
        page = ok(client.get(f"{path}/animals", params={"limit": 1000, "cursor": cursor}))
        paged += page["items"]
        cursor = page["next"]
    assert page["total"] == 5207
    assert [(row["animal_id"], row["sire"] or "") for row in paged] == [
        (row["animal_id"], row["sire"]) for row in whole
    ]
    assert "cursor" in refusal(client.get(f"{path}/animals", params={"cursor": "-1"}), 422)
    assert client.get(f"{path}/faults", headers=CSV).text == "animal_id,line,fault,detail\r\n"


def test_a_refused_pedigree_is_not_stored(client):
    swapped = b"id,sire,dam,sex\ns,,,M\nd,,,F\na,d,s,F\nb,d,s,F\n"
    assert "Animal a, line 4" in refusal(client.post("/v1/pedigrees", files={"file": ("p.csv", swapped)}), 422)
    assert ok(client.get("/v1/pedigrees"))["items"] == []
