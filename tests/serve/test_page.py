import shutil

import pytest
from PIL import Image
from playwright.sync_api import expect, sync_playwright
from support.browser import FLAGS
from support.calibrated import foreign_pictures
from support.pictures import encoded, png
from support.serving import served

MARKUP = "<img src=x onerror=document.title='run'>" + "long" * 30 + ".png"
DROP = """([name, bytes]) => {
    const dataTransfer = new DataTransfer();
    dataTransfer.items.add(new File([new Uint8Array(bytes)], name));
    document.body.dispatchEvent(new DragEvent("drop", { dataTransfer, bubbles: true }));
}"""

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or pytest.skip("chromium isn't installed")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=FLAGS)


@pytest.fixture
def page(browser):
    """A narrow one, which must ask nothing of another server, and break no rule of its own."""
    page, faults = browser.new_page(viewport={"width": 320, "height": 700}), []
    own = ("http://127.0.0.1:", "data:")
    page.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
    page.on("pageerror", lambda error: faults.append(error))
    page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
    yield page
    page.close()
    assert faults == []


def file(name, data):
    return {"name": name, "mimeType": "application/octet-stream", "buffer": data}


def test_images_are_chosen_by_keyboard_and_each_gets_its_card(page, server, twin):
    page.goto(server.url)
    expect(page.locator("#about")).to_contain_text(twin.model_id)
    page.keyboard.press("Tab")
    with page.expect_file_chooser() as chooser:
        page.keyboard.press("Space")
    odd = encoded(Image.fromarray(foreign_pictures()[0]), "TIFF")
    chooser.value.set_files([file(MARKUP, png()), file("odd.tif", odd), file("cut", png()[:300])])
    expect(page.get_by_role("status")).to_have_text("Graded 2 of 3.")

    (sound, foreign, damaged), row = page.locator("#results > li").all(), twin.predict(png())[0]
    expect(sound.locator("h2")).to_have_text(MARKUP)
    expect(sound).to_contain_text(f"Grade {row.grade}, with a confidence of {row.confidence:.1%}")
    expect(sound).to_contain_text(f"Range: {row.grade_low} to {row.grade_high}")
    expect(sound.locator("td:last-child")).to_have_text([f"{p:.1%}" for p in row.probabilities])
    assert ("Flagged" in sound.inner_text()) == row.flagged
    assert "Unfamiliar" in foreign.inner_text() and "Unfamiliar" not in sound.inner_text()
    expect(damaged).to_contain_text("Not graded")
    assert page.title() == "calibrated - ordfast"
    assert page.locator("html").evaluate("root => root.scrollWidth") <= 320

    heat = sound.locator(".heat")
    overall = heat.get_attribute("src")
    expect(heat).to_have_js_property("naturalWidth", 336)
    page.keyboard.press("Tab")
    page.keyboard.press("ArrowDown")
    expect(heat).not_to_have_attribute("src", overall)


def test_a_token_is_asked_for_and_a_dropped_image_is_graded(page, corn_model):
    with served("--model", corn_model, token="secret") as server:
        page.goto(server.url)
        page.get_by_label("This server needs its token").fill("secret")
        page.keyboard.press("Enter")
        expect(page.locator("#about")).to_contain_text("It isn't calibrated")
        page.evaluate(DROP, ["dropped.png", list(png())])
        expect(page.get_by_role("status")).to_have_text("Graded 1 of 1.")
        expect(page.locator(".heat")).to_have_js_property("naturalWidth", 336)


def test_the_page_on_the_api_needs_no_network(page, server):
    page.goto(f"{server.url}/docs")
    expect(page.locator("[data-path='/grade']")).to_be_visible()
