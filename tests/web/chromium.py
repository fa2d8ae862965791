"""What the tests in Chromium share."""

import contextlib

from playwright.sync_api import expect

PHONE = {"width": 375, "height": 700}
DROP = """(form, [name, text]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([text], name));
    form.dispatchEvent(new DragEvent("drop", {dataTransfer, bubbles: true}));
}"""

JOB_MS = 120_000  # A first job compiles its kernels.

expect.set_options(timeout=30_000)


@contextlib.contextmanager
def watched_page(browser, url, **options):
    """A phone that can reach nothing but `url`. A script's error, or a breach of the content policy, fails the test."""
    page = browser.new_page(viewport=PHONE, **options)
    faults = []
    page.route(lambda to: to.startswith("http") and not to.startswith(url), lambda r: (faults.append(r), r.abort()))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
    try:
        yield page
    finally:
        page.close()
    assert not faults


def sign_in(page, key):
    page.get_by_label("Your key").press_sequentially(key)
    page.keyboard.press("Enter")


def drop(form, content, name="<b>calves.csv"):
    form.page.wait_for_load_state()
    form.evaluate(DROP, [name, content.decode()])


def assert_sound(page):
    """Nothing that a user wrote has become markup, and nothing sticks out of the screen."""
    assert page.evaluate("window.broken") is None and not page.locator("main script, img[src=x], main b").count()
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]


def downloaded(page, name):
    with page.expect_download() as download:
        page.get_by_role("link", name=name).click()
    return download.value.path().read_bytes()
