"""The main flow in Firefox, driven through Marionette, which needs no program beside the browser."""

import contextlib
import json
import shutil
import subprocess

import pytest
from marionette_driver import By, Wait, errors
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from tests.harness import free_port

OFFLINE = {
    "network.dns.disabled": True,  # The service is reached by its number.
    "app.update.disabledForTesting": True,
    "app.normandy.enabled": False,
    "browser.newtabpage.enabled": False,
    "browser.startup.page": 0,
    "datareporting.policy.dataSubmissionEnabled": False,
    "extensions.update.enabled": False,
    "media.gmp-manager.updateEnabled": False,
    "network.captive-portal-service.enabled": False,
    "network.connectivity-service.enabled": False,
    "network.trr.mode": 5,
}


@pytest.fixture
def firefox(tmp_path):
    if not (program := shutil.which("firefox-esr") or shutil.which("firefox")):
        pytest.skip("Firefox is not installed")
    port = free_port()
    preferences = OFFLINE | {"marionette.port": port}
    lines = [f"user_pref({json.dumps(name)}, {json.dumps(value)});\n" for name, value in preferences.items()]
    (tmp_path / "user.js").write_text("".join(lines))
    with subprocess.Popen([program, "--headless", "--marionette", "--no-remote", "--profile", tmp_path]) as process:
        try:
            driver = Marionette("127.0.0.1", port)
            driver.raise_for_port(timeout=120)
            driver.start_session()
            yield driver
            driver.delete_session()
        finally:
            process.terminate()


def test_from_an_empty_herd_book_to_a_ranking(firefox, farm, society):
    def find(selector, text=""):
        def found(_):
            with contextlib.suppress(errors.StaleElementException):
                if firefox.execute_script("return document.readyState") == "complete":
                    return next((e for e in firefox.find_elements(By.CSS_SELECTOR, selector) if text in e.text), None)

        return Wait(firefox, timeout=180, interval=0.25).until(found, message=f"No {selector} with {text!r}")

    firefox.navigate(f"{farm.url}/herdbooks")
    find("[name=key]").send_keys(farm.key + Keys.ENTER)
    find("#new-book [name=name]").send_keys("fox" + Keys.ENTER)
    for kind, file in {"pedigrees": society.pedigree, "genotypes": society.cows, "phenotypes": society.records}.items():
        find(f"#{kind} [type=file]").send_keys(str(file))
        find(f"#{kind} button").click()
        find("#understood")
        find("a", "Back to the herd book").click()
    find("a", "Train a model").click()
    find("[name=trait]").send_keys("gain" + Keys.TAB + "higher" + Keys.TAB + "gblup")
    find("[name='role:herd_year']").send_keys("Fixed")
    find("#train button").click()
    find("#release [name=name]").clear()
    find("#release [name=name]").send_keys("fox" + Keys.ENTER)
    try:
        find("a", "Rank a file").click()
        find("[name='weight:fox']").send_keys("0,5")
        find("#index [type=file]").send_keys(str(society.calves))
        find("#index button").click()
        ranked = [row["animal_id"] for row in farm.api.rank("fox", society.calves)["ranking"]]
        find("#ranking")
        assert [cell.text for cell in firefox.find_elements(By.CSS_SELECTOR, "#ranking bdi")] == ranked

        find("a", "mod_").click()
        find("#verdict")
        firefox.execute_script("history.back()")
        assert find("#ranking bdi").text == ranked[0]
        firefox.navigate(f"{farm.url}/herdbooks/fox")
        find("[name=id]").send_keys(ranked[0] + Keys.ENTER)
        assert society.animals[ranked[0]]["sire"] in find("#family").text and "fox" in find("#gebvs").text
    finally:
        farm.api.delete("releases", "fox")
