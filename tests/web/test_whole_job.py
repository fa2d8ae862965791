"""A herd book's life in Chromium, by keyboard wherever a person would type, and checked against the API."""

import csv
import io

import pytest
from playwright.sync_api import expect

from tests.harness import ok
from tests.web.chromium import JOB_MS, assert_sound, downloaded, drop, watched_page


@pytest.fixture
def page(browser, server):
    with watched_page(browser, server.url) as page:
        page.on("dialog", lambda question: question.accept())
        yield page


def click(page, name):
    """Every page that is left has been found sound."""
    target = page.get_by_role("link", name=name, exact=True).or_(page.get_by_role("button", name=name, exact=True))
    expect(target).to_be_visible()
    page.wait_for_load_state()
    assert_sound(page)
    target.click()


def add(page, kind, file):
    drop(page.locator(f"#{kind}"), file.read_bytes(), file.name)
    expect(page.get_by_role("heading", level=1)).to_have_text(file.name)


def test_the_whole_job(page, server, society):
    api = server.client
    page.goto(server.url)
    click(page, "Herd books")
    page.get_by_label("Name").press_sequentially("no spaces\n")
    expect(page.get_by_role("alert")).to_contain_text("cannot name a herd book")
    page.get_by_label("an animal has one record").check()
    page.get_by_label("Name").clear()
    page.get_by_label("Name").press_sequentially("society\n")

    drop(page.locator("#genotypes"), society.records.read_bytes())
    expect(page.locator("#genotypes [role=alert]")).to_be_visible()
    for kind, file, understood in [
        ("pedigrees", society.pedigree, "700 animals"),
        ("genotypes", society.cows, "230 animals at 600 markers"),
        ("phenotypes", society.records, "records of"),
    ]:
        add(page, kind, file)
        expect(page.locator("#understood")).to_contain_text(understood)
        click(page, "Back to the herd book")
    add(page, "phenotypes", society.records)
    expect(page.locator("main")).to_contain_text("had this file already")
    expect(page.locator("#preview")).to_contain_text(society.column)
    click(page, "Back to the herd book")

    click(page, "Train a model")
    assert page.locator("[name=trait] option").all_text_contents() == ["", "gain", society.column]
    page.wait_for_load_state()
    page.locator("[name=trait]").focus()
    for keys in ("gain", "higher", "gblup"):
        page.keyboard.type(keys)
        page.keyboard.press("Tab")
    page.get_by_label("Use herd_year as").select_option("fixed")
    page.get_by_label(f"Use {society.column} as").select_option("covariates")
    page.get_by_text("Quality control").click()
    page.get_by_label("Least allele frequency").press_sequentially("0,7\n")
    expect(page.get_by_role("alert")).to_contain_text(
        "“Least allele frequency”: it should be less than or equal to 0.5"
    )
    page.keyboard.press("Backspace")
    page.keyboard.type("02\n")
    expect(page.locator("#verdict")).to_be_visible(timeout=JOB_MS)
    first = page.url.rpartition("/")[2]
    request = ok(api.get(f"/v1/models/{first}"))["request"]
    assert (request["fixed"], request["covariates"], request["qc"]["min_maf"]) == (
        ["herd_year"],
        [society.column],
        0.02,
    )
    page.get_by_label("Release as").clear()
    page.get_by_label("Release as").press_sequentially("growth\n")
    page.wait_for_url("**/releases/growth")

    click(page, "society")
    for kind, file in {"genotypes": society.calves, "phenotypes": society.later_records}.items():
        add(page, kind, file)
        click(page, "Back to the herd book")
    click(page, "growth")
    click(page, "Retrain")
    expect(page.locator("#part")).to_contain_text("Rank correlation", timeout=JOB_MS)
    second = page.url.rpartition("/")[2]
    assert ok(api.get("/v1/releases/growth"))["model"] == first
    click(page, "Release")
    expect(page.locator("#history tr")).to_have_count(3)
    assert ok(api.get("/v1/releases/growth"))["model"] == second
    click(page, "Roll back")
    expect(page.locator("#history")).to_contain_text("Rolled back")
    assert ok(api.get("/v1/releases/growth"))["model"] == first
    assert api.post("/releases/growth/rollback", data={"switches": 2}).status_code == 409  # The same form again.

    click(page, "Rank the herd book")
    expect(page.get_by_role("heading", level=1)).to_have_text("700 animals ranked by growth")
    page.get_by_label("Herd").press_sequentially(society.herd)
    page.get_by_label("Sex").select_option("F")
    page.get_by_label("Born from").press_sequentially("lately\n")
    expect(page.get_by_role("alert")).to_contain_text("“Born from”: give a year")
    page.get_by_label("Born from").clear()
    page.keyboard.type("2015\n")
    filters = {"herd": society.herd, "sex": "F", "born_from": "2015"}
    ranking = ok(api.post("/v1/rankings", json={"herdbook": "society", "release": "growth"} | filters))["ranking"]
    ids = [row["animal_id"] for row in ranking]
    heifers = [a for a, row in society.animals.items() if (row["herd"], row["sex"]) == (society.herd, "F")]
    assert set(ids) == {animal for animal in heifers if society.animals[animal]["born"] >= "2015"}
    expect(page.locator("#ranking bdi")).to_have_text(ids)
    assert [row["animal_id"] for row in csv.DictReader(io.StringIO(downloaded(page, "Download CSV").decode()))] == ids
    click(page, "Printable list")
    expect(page.get_by_role("heading", level=1)).to_contain_text(f"Herd {society.herd}")
    page.emulate_media(media="print")
    expect(page.get_by_role("columnheader", name="Sire")).to_be_visible()
    expect(page.get_by_role("navigation")).to_be_hidden()
    page.emulate_media(media="screen")
    click(page, "Back to the ranking")

    click(page, ids[0])
    expect(page.locator("#gebvs")).to_contain_text(f"{ranking[0]['gebvs']['growth']:+.1f}")
    click(page, society.animals[ids[0]]["sire"])
    expect(page.locator("#progeny")).to_contain_text(ids[0])
    click(page, "society")
    click(page, "calves.csv")
    click(page, "Withdraw this batch")
    expect(page.locator("main")).to_contain_text("This batch was withdrawn")
    assert ok(api.get("/v1/herdbooks/society"))["genotyped"] == 230

    page.goto(f"{server.url}/models/{first}/animals")
    page.get_by_label("Sire").press_sequentially(society.animals[ids[0]]["sire"] + "\n")
    expect(page.locator("#evaluation bdi").filter(has_text=ids[0])).to_be_visible()
    assert_sound(page)
