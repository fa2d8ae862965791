"""The whole job in Swagger UI, in a real browser that can reach nothing but the service."""

import json
import shutil

import pytest
from playwright.sync_api import sync_playwright

from tests.harness import genotypes_csv, phenotypes_csv

CHROMIUM = shutil.which("chromium")


@pytest.mark.skipif(not CHROMIUM, reason="chromium is not installed")
def test_the_whole_job_can_be_done_on_the_docs_page(server, herd):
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

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=CHROMIUM).new_page()
        outside = []
        page.route(lambda url: not url.startswith(server.url), lambda route: (outside.append(route), route.abort()))
        page.goto(f"{server.url}/docs")
        genotypes = execute("genotypes-upload_genotypes", content=genotypes_csv(herd.genotypes))
        phenotypes = execute("phenotypes-upload_phenotypes", content=phenotypes_csv(herd))
        accepted = execute("models-train_model", edit=paste)
        server.client.get(f"/v1/jobs/{accepted['job_id']}", params={"wait": 300})
        assert execute("jobs-read_job", id=accepted["job_id"])["status"] == "succeeded"
        calves = genotypes_csv(herd.genotypes, slice(-3, None))
        assert len(execute("predictions-predict", id=accepted["id"], content=calves)["predictions"]) == 3
    assert (genotypes["name"], genotypes["animals"], outside) == ("herd.csv", 160, [])
