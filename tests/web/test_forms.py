"""The pages' forms without a browser: what they send to the services, and how refusals read."""

import html
import re

import pytest

from app.contracts.roles import Role
from app.core.errors import InputError
from app.features.keys.service import create_key
from app.web.training import read_request
from app.web.wording import for_people
from tests.harness import ok, refusal, train

BROWSER = {"Accept": "text/html"}


def alert(response):
    return html.unescape(re.search(r'<p role="alert">(.*?)</p>', response.text)[1])


def test_the_training_form_becomes_the_apis_request():
    fields = {"trait": "gain", "role:a:b": "fixed", "role:pen": "random", "role:n": "weight", "base.born": "2020"}
    fields |= {"scheme": "forward", "forward.cutoff": "2022", "column.column": "pen", "further": '{"seed": 3}'}
    assert read_request(fields) == {
        "trait": "gain",
        "fixed": ["a:b"],
        "random": ["pen"],
        "weight": "n",
        "base": {"born": "2020"},
        "validation": {"scheme": "forward", "cutoff": "2022"},
        "seed": 3,
    }
    for wrong, words in [({"role:m": "weight"}, "Only one column"), ({"further": "[1]"}, "as JSON")]:
        with pytest.raises(InputError, match=words):
            read_request(fields | wrong)


def test_refusals_name_the_pages_fields():
    assert for_people("Set `day_first` to true or false.") == "Choose the “Order of dates”."
    assert for_people("top: Input should be 1. seed: odd.") == "“Keep the best”: it should be 1. seed: odd."


def test_a_herd_book_without_genotypes_from_its_record_key_to_its_ranking(client, society):
    def post(path, **fields):
        return client.post(f"/herdbooks{path}", headers=BROWSER, **fields)

    post("", data={"name": "b"})
    assert "already" in alert(post("", data={"name": "b"}))
    assert "no records yet" in client.get("/herdbooks/b/train").text
    assert alert(post("/b/add/pedigrees", files={"name": (None, "x")})) == "Choose a file first."
    for kind, file in {"pedigrees": society.pedigree, "phenotypes": society.records}.items():
        assert post(f"/b/add/{kind}", files={"file": file.read_bytes()}).is_success
    assert "no column 'day'" in alert(post("/b/record-key", data={"records": "keyed", "record_key": "day"}))
    post("/b/record-key", data={"records": "keyed", "record_key": " herd_year, "})
    assert ok(client.get("/v1/herdbooks/b"))["record_key"] == ["herd_year"]
    assert client.get("/herdbooks/b/animal?id=nobody", headers=BROWSER).status_code == 404

    model = train(client, {"herdbook": "b", "trait": "gain"}, validation={"scheme": "none"})
    assert "List its animals" in client.post(f"/models/{model}/release", data={"name": "g"}).text + client.get("/").text
    assert "Choose “Which end is good”" in alert(client.get("/herdbooks/b/ranking?release=g"))
    assert "None of the 700 animals passes" in client.get("/herdbooks/b/ranking?weight:g=1&herd=nowhere").text
    assert "700 animals ranked" in client.get("/herdbooks/b/ranking?release=g&better=lower").text
    assert client.get(f"/models/{model}/animals?view=csv").text.count("\n") == 701
    assert 'id="jobs"' in post("/b/retrain").text

    _, secret = create_key(client.app.state.store, name="lab", role=Role.PREDICT)
    client.headers["Authorization"] = f"Bearer {secret}"
    assert "train key" in refusal(client.post("/v1/rankings", json={"herdbook": "b", "weights": {"g": 1}}), 403)
    for path in ("/", "/releases/g", f"/models/{model}"):
        page = client.get(path)
        assert page.is_success and "/herdbooks" not in page.text and not any(id in page.text for id in society.animals)
