import shutil

import pytest
from playwright.sync_api import expect, sync_playwright
from support.browser import FLAGS

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("chromium isn't installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def page(browser, in_a_new_folder):
    """It must ask nothing of another server, and break no rule of its own."""
    page, faults = browser.new_page(), []
    own = ("http://127.0.0.1:", "data:", "blob:", "file:")
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    yield page
    page.close()
    assert faults == []
