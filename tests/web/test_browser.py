"""The page, the reports and Swagger UI in Chromium, at a phone's width, able to reach nothing but the service."""

import csv
import io
import json

import pytest
from playwright.sync_api import expect
from python_calamine import CalamineWorkbook

from app.contracts.roles import Role
from app.features.all_tables import TABLES
from app.features.keys.service import create_key, revoke_key
from app.runtime.settings import Settings
from app.runtime.store.store import Store
from tests.harness import ok, train, upload
from tests.web.chromium import assert_sound, downloaded, drop, sign_in, watched_page
from tests.web.proxy import tls_proxy


@pytest.fixture
def page(browser, farm):
    with watched_page(browser, farm.url) as page:
        yield page


@pytest.fixture
def home(page, farm):
    page.goto(farm.url)
    sign_in(page, farm.key)
    expect(page.locator("[data-release=gain]")).to_be_visible()
    return page


def test_a_dropped_file_is_ranked_and_can_be_downloaded(home, farm, calves, odd_ids):
    (cookie,) = home.context.cookies()
    assert (cookie["httpOnly"], cookie["sameSite"], home.evaluate("document.cookie")) == (True, "Strict", "")
    expect(home.locator("[data-release=cost]")).to_contain_text("lower is better")
    assert_sound(home)
    drop(home.locator("[data-release=cost]"), calves)

    expect(home.locator("#direction")).to_have_text("Lowest cost first.")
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


def test_back_from_a_report_finds_the_ranking_and_then_the_weights(home, calves):
    form = home.locator("#index")
    form.locator("[name='weight:gain']").press_sequentially("0,5")
    form.locator("[name='weight:cost']").press_sequentially("-40,5")
    drop(form, calves)
    expect(home.locator("#direction")).to_contain_text("index = - 40.5 * cost + 0.5 * gain")
    ranked = home.locator("#ranking").inner_text()
    assert home.locator("#ranking tr").nth(1).inner_text().count("rel. 0.") == 3  # The index's, and each trait's.
    expect(home.get_by_role("button", name="Sign out")).to_be_visible()
    home.go_back()
    expect(form.locator("[name='weight:cost']")).to_have_value("-40,5")
    home.go_forward()

    home.get_by_role("link", name="mod_").first.click()
    expect(home.locator("#verdict")).to_be_visible()
    home.go_back()
    assert home.locator("#ranking").inner_text() == ranked
    home.reload()
    assert home.locator("#ranking").inner_text() == ranked and downloaded(home, "Download CSV").startswith(b"rank,")
    home.go_back()
    expect(form).to_be_visible()


def test_the_index_card_waits_for_weights_and_keeps_them_through_refusals(home, farm):
    form = home.locator("#index")
    alert = form.get_by_role("alert")
    drop(form, b"animal_id,snp1\n<img src=x>,7.5\n")
    expect(form.locator("[name='weight:cost']")).to_be_focused()
    assert not form.get_by_role("status").count() and not alert.count()
    home.keyboard.type("1,500\n")
    expect(alert).to_contain_text("could be 1.5 or 1500")
    for _ in "00":
        home.keyboard.press("Backspace")
    home.keyboard.press("Tab")
    home.keyboard.type("2\n")
    expect(alert).to_contain_text("“Codes for missing”")
    expect(form.get_by_label("Codes for missing")).to_be_visible()
    assert "`" not in alert.inner_text()
    assert_sound(home)

    drop(form, b"animal_id,snp1,snp2,snp3\n" + b"".join(b"calf%d,0,1,2\n" % k for k in range(600)))
    expect(alert).to_contain_text("No animal in this file could be scored.")
    assert home.locator("main").inner_text().count("coverage under") == 1

    form.get_by_label("Format").select_option("plink")
    form.locator("[type=file]").set_input_files(sorted(farm.directory.glob("herd.???")))
    form.get_by_label("Keep the best").press_sequentially("5\n")
    expect(home.locator("#direction")).to_contain_text("index = 1.5 * cost + 2 * gain")
    expect(home.locator("#ranking bdi")).to_have_count(5)
    expect(home.locator(".unsure")).to_contain_text("Lower cost is better, but this ranking favours higher")


def test_signing_in_leads_where_one_was_going_and_an_ended_sign_in_loses_nothing(page, farm, calves):
    store = Store(Settings(data_dir=farm.directory / "data"), TABLES)
    key, secret = create_key(store, name="office", role=Role.PREDICT)
    page.goto(f"{farm.url}/releases/cost")
    assert not page.get_by_role("alert").count()
    sign_in(page, "wrong")
    expect(page.get_by_role("alert")).to_contain_text("The key is unknown")
    sign_in(page, secret)
    expect(page.get_by_role("heading", level=1)).to_contain_text("Release cost")
    assert not page.get_by_role("link", name="Herd books").count()

    page.get_by_role("link", name="Rank a file").click()
    page.locator("[name='weight:gain']").press_sequentially("3")
    revoke_key(store, key.id)
    store.close()
    drop(page.locator("#index"), calves)
    expect(page.get_by_role("dialog")).to_contain_text("The sign-in has ended")
    sign_in(page, farm.key)
    expect(page.locator("#direction")).to_have_text("Highest gain first.")

    page.get_by_role("button", name="Sign out").click()
    expect(page.get_by_label("Your key")).to_be_visible()
    page.go_back()
    expect(page.get_by_label("Your key")).to_be_visible()
    assert not page.locator("#ranking").count()


def test_sign_in_and_ranking_behind_a_tls_proxy(browser, farm, calves, tmp_path):
    with tls_proxy(farm.url, tmp_path) as url, watched_page(browser, url, ignore_https_errors=True) as page:
        page.goto(f"{url}/sign-in")
        assert not page.get_by_role("alert").count()
        sign_in(page, farm.key)
        expect(page).to_have_url(f"{url}/")
        assert [cookie["secure"] for cookie in page.context.cookies()] == [True]
        form = page.locator("[data-release=gain]")
        drop(form, calves * 10)
        expect(form.get_by_role("alert")).to_contain_text("larger than the server in front of herdcast allows")
        drop(form, calves)
        expect(page.locator("#direction")).to_have_text("Highest gain first.")
        page.get_by_role("button", name="Sign out").click()
        expect(page.get_by_label("Your key")).to_be_visible()


def test_a_job_that_starts_while_the_page_is_open_appears_and_can_be_cancelled(home, farm):
    assert not home.locator("#jobs").count()
    long = {"kind": "learning_curve", "sizes": list(range(40, 90)), "replicates": 100}
    job = farm.api.start("studies", **farm.data, **long)["job_id"]
    try:
        expect(home.locator("#jobs progress")).to_have_count(1)
        home.get_by_role("button", name="Cancel").click()
        expect(home.locator("#studies")).to_contain_text("cancelled")
    finally:
        farm.api.cancel(job)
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
        home.locator(f"a[href*={id}]").click()
        expect(home.get_by_role("link", name="Releases")).to_be_visible()
        assert_sound(home)
        (tmp_path / f"{id}.html").write_bytes(downloaded(home, "Save this report"))
        home.goto((tmp_path / f"{id}.html").as_uri())  # As a file, no content policy protects it.
        expect(home.locator("main > :first-child#verdict")).to_contain_text("overstate r for young animals")
        expect(home.locator("main")).to_contain_text(trait)
        assert home.evaluate("[...document.images].filter(image => image.naturalWidth > 0).length") == n_plots
        assert not home.locator("script, a, [src]:not([src^='data:']), link:not([href^='data:'])").count()
        assert_sound(home)
    assert home.locator("#excluded bdi").all_text_contents() == odd_ids


def test_swagger_ui_goes_on_from_a_model_to_a_ranking(page, farm, odd_ids):
    """test_docs_page.py does the steps up to the model."""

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
