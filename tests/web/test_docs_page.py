"""The whole job in Swagger UI, in a real browser that can reach nothing but the service."""

import json
import re

from playwright.sync_api import expect

from app.cli.example import write_example
from tests.harness import genotypes_csv, ok, phenotypes_csv, upload
from tests.web.chromium import watched_page


def test_the_whole_job_can_be_done_on_the_docs_page(browser, server, herd):
    def execute(operation, *, content=None, id=None, edit=None):
        block = page.locator(f"#operations-{operation}")
        block.locator(".opblock-summary-control").click()
        if id:
            block.locator("tr[data-param-name=id] input").fill(id)
        if content:
            file = {"name": "herd.csv", "mimeType": "text/csv", "buffer": content}
            block.locator("input[type=file]").first.set_input_files(file)
        if edit:
            body = block.locator("textarea.body-param__text")
            body.fill(edit(body.input_value()))
        with page.expect_response("**/v1/**") as answer:
            block.locator("button.execute").click()
        assert answer.value.ok, answer.value.text()
        return answer.value.json()

    def paste(example):
        for blank, value in {"PASTE THE GENOTYPES ID": genotypes, "PASTE THE PHENOTYPES ID": phenotypes}.items():
            example = example.replace(blank, value["id"])
        return json.dumps(json.loads(example.replace("COLUMN NAME", "gain")) | {"method": "gblup"})

    with watched_page(browser, server.url) as page:
        page.set_viewport_size({"width": 1100, "height": 800})
        page.goto(f"{server.url}/docs")
        genotypes = execute("genotypes-upload_genotypes", content=genotypes_csv(herd.genotypes))
        phenotypes = execute("phenotypes-upload_phenotypes", content=phenotypes_csv(herd))
        accepted = execute("models-train_model", edit=paste)
        server.client.get(f"/v1/jobs/{accepted['job_id']}", params={"wait": 300})
        assert execute("jobs-read_job", id=accepted["job_id"])["status"] == "succeeded"
        calves = genotypes_csv(herd.genotypes, slice(-3, None))
        assert len(execute("predictions-predict", id=accepted["id"], content=calves)["predictions"]) == 3

        block = page.locator("#operations-predictions-predict")
        block.get_by_label("Request content type").select_option("application/json")
        body = block.locator("textarea.body-param__text")
        expect(body).to_have_value(re.compile("PASTE THE GENOTYPES ID"))
        body.fill(body.input_value().replace("PASTE THE GENOTYPES ID", genotypes["id"]))
        with page.expect_response("**/predictions") as answer:
            block.locator("button.execute").click()
        assert len(answer.value.json()["predictions"]) == 160
        block.get_by_label("Request content type").select_option("multipart/form-data")
        block.locator(".opblock-summary-control").click()
        assert len(execute("predictions-predict", content=calves)["predictions"]) == 3
    assert (genotypes["name"], genotypes["animals"]) == ("herd.csv", 160)


def test_the_examples_are_accepted_on_the_demos_files(client, tmp_path):
    write_example(example := tmp_path / "example")
    plink = [("file", (path.name, path.read_bytes())) for path in example.glob("herd.*")]
    ids = {
        "PASTE THE GENOTYPES ID": ok(client.post("/v1/genotypes", files=plink))["id"],
        "PASTE THE PHENOTYPES ID": upload(client, "phenotypes", (example / "records.csv").read_bytes()),
        "PASTE THE PEDIGREE ID": upload(client, "pedigrees", (example / "pedigree.csv").read_bytes()),
        "COLUMN NAME": "gain",
    }
    paths = ok(client.get("/openapi.json"))["paths"]

    def examples(path):
        text = json.dumps(paths[path]["post"]["requestBody"]["content"]["application/json"]["examples"])
        for blank, id in ids.items():
            text = text.replace(blank, id)
        return [item["value"] for item in json.loads(text).values() if "herdbook" not in item["value"]]

    for path in ("/v1/models", "/v1/studies"):
        for body in examples(path):
            assert body["better"] == "higher" and ok(client.post(path, json=body))["job_id"]
    weekly = upload(client, "phenotypes", (example / "weekly_feed.csv").read_bytes())
    for body in examples("/v1/phenotypes/{id}/residual-feed-intake"):
        assert "rfi" in ok(client.post(f"/v1/phenotypes/{weekly}/residual-feed-intake", json=body))["columns"]
