"""The page, the reports and Swagger UI in Chromium, at a phone's width, able to reach nothing but the service."""

import csv
import io
import json

import pytest
from playwright.sync_api import expect
from python_calamine import CalamineWorkbook

from tests.harness import ok, refusal, train, upload

PHONE = {"width": 375, "height": 700}
DROP = """(form, text) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], "<b>calves.csv"));
    form.dispatchEvent(new DragEvent("drop", {dataTransfer}));
}"""


@pytest.fixture
def page(browser, farm):
    page, faults = browser.new_page(viewport=PHONE), []
    page.route(
        lambda url: url.startswith("http") and not url.startswith(farm.url), lambda r: (faults.append(r), r.abort())
    )
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    yield page
    page.close()
    assert not faults


@pytest.fixture
def home(page, farm):
    page.goto(farm.url)
    page.get_by_label("Your key").fill(farm.key)
    page.get_by_role("button", name="Sign in").click()
    expect(page.locator("[data-release=gain]")).to_be_visible()
    return page


def assert_sound(page):
    """Nothing that a user wrote has become markup, and nothing sticks out of the screen."""
    assert page.evaluate("window.broken") is None and not page.locator("main script, img[src=x], main b").count()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def downloaded(page, name):
    with page.expect_download() as download:
        page.get_by_role("link", name=name).click()
    return download.value.path().read_bytes()


def test_a_dropped_file_is_ranked_and_can_be_downloaded(home, farm, calves, odd_ids):
    (cookie,) = home.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"], home.evaluate("document.cookie")) == (True, "Strict", "")
    expect(home.locator("[data-release=cost]")).to_contain_text("lower is better")
    assert_sound(home)
    home.locator("[data-release=cost]").evaluate(DROP, calves.decode())

    expect(home.locator("#direction")).to_have_text("Lowest cost first.", timeout=30_000)
    ranking = farm.api.rank("cost", farm.directory / "calves.csv")
    ids = [row["animal_id"] for row in ranking["ranking"]]
    assert home.locator("#ranking bdi").all_text_contents() == ids and set(odd_ids) < set(ids)
    expect(home.locator("#rejected")).to_contain_text(ranking["rejected"][0]["reason"])
    assert_sound(home)
    rows = list(csv.DictReader(io.StringIO(downloaded(home, "Download CSV").decode())))
    assert [row["animal_id"].removeprefix("'") for row in rows[:-1]] == ids
    sheet = CalamineWorkbook.from_filelike(io.BytesIO(downloaded(home, "Download Excel"))).get_sheet_by_index(
        0, load_merged_cells=False
    )
    assert [row[1] for row in sheet.to_python()[1:-1]] == ids


def test_weights_typed_key_by_key_with_a_decimal_comma_keep_their_value(home, calves):
    form = home.locator("#index")
    form.locator("[name='weight:gain']").press_sequentially("0,5")
    form.locator("[name='weight:cost']").press_sequentially("-40,5")
    form.evaluate(DROP, calves.decode())
    expect(home.locator("#direction")).to_contain_text("index = - 40.5 * cost + 0.5 * gain", timeout=30_000)


def test_an_index_from_picked_plink_files_then_a_refusal_then_signing_out(home, farm):
    form = home.locator("#index")
    form.locator("[name='weight:gain']").fill("2")
    form.get_by_text("If the file is not understood").click()
    form.get_by_label("Format").select_option("plink")
    form.locator("[name='weight:cost']").fill("0.5")
    form.get_by_label("Keep the best").fill("5")
    form.locator("[type=file]").set_input_files(sorted(farm.directory.glob("herd.???")))
    form.get_by_role("button", name="Rank").click()
    expect(home.locator("#ranking bdi")).to_have_count(5, timeout=30_000)
    expect(home.locator(".unsure")).to_contain_text("Lower cost is better, but this ranking favours higher")

    home.get_by_role("link", name="Rank another file").click()
    wrong = "animal_id,snp1\n<img src=x>,7.5\n"
    home.wait_for_load_state()
    home.locator("[data-release=gain]").evaluate(DROP, wrong)
    answer = farm.server.client.post(
        "/v1/rankings", data={"release": "gain"}, files={"file": ("<b>calves.csv", wrong.encode())}
    )
    expect(home.get_by_role("alert")).to_have_text(refusal(answer, 422))
    assert_sound(home)

    home.goto(farm.url)
    home.get_by_role("button", name="Sign out").click()
    home.get_by_label("Your key").fill("wrong")
    home.get_by_role("button", name="Sign in").click()
    expect(home.get_by_role("alert")).to_contain_text("The key is unknown")


def test_a_running_job_is_listed_until_it_ends(home, farm):
    long = {"kind": "learning_curve", "sizes": list(range(40, 90)), "replicates": 100}
    job = farm.api.start("studies", **farm.data, **long)["job_id"]
    try:
        home.reload()
        expect(home.locator("#jobs progress")).to_have_count(1)
    finally:
        farm.api.cancel(job)
    expect(home.locator("#studies")).to_contain_text("cancelled", timeout=30_000)
    expect(home.locator("#jobs")).to_have_count(0)


def test_saved_reports_stand_alone(home, farm, herd, odd_herd, odd_ids, tmp_path):
    client, trait = farm.server.client, "<b>gain $x^$"
    rows = enumerate(zip(herd.genotypes.animals, herd.phenotypes, strict=True))
    records = f"animal_id,{trait},pen\n" + "".join(f"{a},{y:.3f},<b>$\\{k % 2}$\n" for k, (a, y) in rows)
    data = {"genotypes": [upload(client, "genotypes", odd_herd)], "trait": trait, "name": odd_ids[0]}
    data["phenotypes"] = upload(client, "phenotypes", records.encode())
    model = train(client, data, validation={"scheme": "column", "column": "pen"}, fixed=["pen"])
    study = train(client, data, "/v1/studies", kind="comparison", methods=["gblup"])
    home.reload()
    assert_sound(home)

    for id, n_plots in ((study, 2), (model, 6)):
        home.goto(farm.url)
        with home.expect_response("**/report") as answer:
            home.locator(f"a[href*={id}]").click()
        (tmp_path / f"{id}.html").write_bytes(answer.value.body())
        home.goto((tmp_path / f"{id}.html").as_uri())  # As a file, no content policy protects it.
        expect(home.locator("main > :first-child#verdict")).to_contain_text("overstate r for young animals")
        expect(home.locator("main")).to_contain_text(trait)
        assert home.evaluate("[...document.images].filter(image => image.naturalWidth > 0).length") == n_plots
        assert not home.locator("script, a, [src]:not([src^='data:']), link:not([href^='data:'])").count()
        assert_sound(home)
    assert home.locator("#excluded bdi").all_text_contents() == odd_ids


def test_swagger_ui_goes_on_from_a_model_to_a_ranking(page, farm, odd_ids):
    """tests/runtime/test_docs_page.py does the steps up to the model."""

    def execute(operation, paste=None, **fields):
        block = page.locator(f"#operations-{operation}")
        block.locator(".opblock-summary-control").click()
        for name, value in fields.items():
            row = block.locator(f"tr[data-param-name={name}], tr[data-property-name={name}]").locator("input").first
            row.set_input_files(value) if name == "file" else row.fill(value)
        for blank, value in (paste or {}).items():
            body = block.locator("textarea.body-param__text")
            body.fill(body.input_value().replace(blank, value))
        with page.expect_response("**/v1/**") as answer:
            block.locator("button.execute").click()
        assert answer.value.ok, answer.value.text()
        shown = block.locator(".live-responses-table .highlight-code pre").text_content()
        block.locator(".opblock-summary-control").click()
        return json.loads(shown)

    page.set_viewport_size({"width": 1100, "height": 800})
    page.goto(f"{farm.url}/docs")
    page.get_by_role("button", name="Authorize").click()
    page.locator(".auth-container input").fill(farm.key)
    page.get_by_role("button", name="Apply credentials").click()
    page.locator(".btn-done").click()

    paste = {
        "PASTE THE MODEL ID": farm.gain,
        "PASTE THE GENOTYPES ID": farm.data["genotypes"][0],
        "RELEASE NAME": "cost",
    }
    assert execute("releases-compare_models", paste)["animals"] == 160
    assert execute("releases-set_release", paste, name="tried")["model"] == farm.gain
    ranking = execute("rankings-rank_animals", file=farm.directory / "calves.csv", release="tried")
    assert set(odd_ids) < {row["animal_id"] for row in ranking["ranking"]} and page.evaluate("window.broken") is None
    assert ok(farm.server.client.get("/v1/releases/tried"))["history"][0]["key_id"] == "environment"
    farm.api.delete("releases", "tried")
