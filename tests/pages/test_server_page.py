import shutil
import signal
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import pytest
from PIL import Image
from playwright.sync_api import expect
from support.browser import assert_usable, saved_by
from support.calibrated import foreign_pictures
from support.commands import rows_of
from support.pictures import encoded, png
from support.serving import served

import ordfast

MARKUP = "=<img src=x onerror=document.title='run'>" + "long" * 30 + ".png"
NGINX = """daemon off; master_process off; pid pid; error_log stderr; events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path f; uwsgi_temp_path u;
    scgi_temp_path s;
    server {{
        listen 127.0.0.1:{outer};
        location = /knees {{ proxy_pass http://127.0.0.1:{inner}/; }}
        location /knees/ {{ proxy_pass http://127.0.0.1:{inner}/; }}
    }}
}}"""


def choose(page, files):
    page.locator("#files").set_input_files(
        [{"name": name, "mimeType": "image/png", "buffer": data} for name, data in files.items()]
    )


def card(page, name):
    return page.locator(".card", has=page.get_by_text(name, exact=True))


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as held:
        return held.getsockname()[1]


@contextmanager
def behind_nginx(inner):
    nginx = shutil.which("nginx") or pytest.skip("nginx isn't installed")
    Path("nginx.conf").write_text(NGINX.format(outer=(outer := free_port()), inner=inner))
    with subprocess.Popen([nginx, "-p", Path.cwd(), "-c", "nginx.conf", "-e", "stderr"]) as proxy:
        try:
            yield f"http://127.0.0.1:{outer}/knees"
        finally:
            proxy.kill()


@pytest.fixture(scope="module")
def server(calibrated):
    with served("--model", calibrated, "--precision=fp32", "--max-body=2") as running:
        yield running


def test_cards_are_counted_found_and_saved(page, server, calibrated):
    page.goto(server.url)
    files = {f"{n}.png": png(n) for n in range(17)} | {MARKUP: png(17), "cut": png()[:300]}
    files["odd.tif"] = encoded(Image.fromarray(foreign_pictures()[0]), "TIFF")
    rows = ordfast.predict(files, calibrated, precision="fp32", on_error="record")
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.keyboard.press("Tab")
    with page.expect_file_chooser():
        page.keyboard.press("Space")
    choose(page, files)
    referred, status = [row.id for row in rows if row.flagged], page.locator("#status")
    expect(status).to_contain_text(f"Graded 19 of 20. Referred: {len(referred)}. Unfamiliar: ")
    expect(status).not_to_contain_text("Waiting")
    expect(page.locator(".card img:visible")).to_have_count(19)
    assert not any("explain" in url for url in asked)

    cleared = next(row for row in rows if row.flagged is False)
    expect(card(page, cleared.id).locator(".lead")).to_have_text("Not referred")
    expect(card(page, cleared.id)).to_contain_text(f"at least grade 2: {cleared.at_least:.1%}")
    expect(card(page, cleared.id).locator(".number")).to_have_text(
        [f"{p:.1%}" for p in cleared.probabilities]
    )
    expect(card(page, "odd.tif").locator(".lead")).to_have_text("Unfamiliar, so referred")
    for reason, want in (("referred", referred), ("failed", ["cut"]), ("", list(files))):
        page.locator("#filter").select_option(reason)
        assert page.locator(".card:visible .name").all_text_contents() == want

    page.once("dialog", lambda warning: (asked.append(warning.type), warning.dismiss()))
    page.evaluate("location.reload()")
    saved = rows_of(saved_by(page, "Save as CSV").read_text("utf-8-sig"))
    assert "beforeunload" in asked and page.title() == "calibrated - ordfast"
    assert [row["id"] for row in saved] == [name.replace("=<", "'=<") for name in files]
    assert [row["grade"] or None for row in saved] == [row.grade for row in rows]

    card(page, "0.png").get_by_text("Where the model looked").click()
    heat = card(page, "0.png").locator(".heat")
    expect(heat).to_have_js_property("naturalWidth", 336)
    expect(card(page, "0.png").locator(".colours")).to_be_visible()
    overall = heat.get_attribute("src")
    card(page, "0.png").get_by_label("Map").last.select_option(index=1)
    expect(heat).not_to_have_attribute("src", overall)
    assert_usable(page)


def test_a_folder_an_empty_file_and_a_huge_one_get_plain_words(page, server):
    page.goto(server.url)
    (
        Path("folder").mkdir(),
        Path("empty.png").touch(),
        Path("huge.png").write_bytes(bytes(3 * 2**20)),
    )
    files = [str(Path(name).absolute()) for name in ("folder", "empty.png", "huge.png")]
    browser = page.context.new_cdp_session(page)
    for kind in ("dragEnter", "dragOver", "drop"):
        data = {"items": [], "files": files, "dragOperationsMask": 1}
        browser.send("Input.dispatchDragEvent", {"type": kind, "x": 20, "y": 40, "data": data})
    expect(page.locator(".cause")).to_have_text(
        [
            "This is a folder. Open it, and drop the images that are in it.",
            "This file is empty.",
            "This file is 3.0 MB, and the server takes up to 2.0 MB.",
        ]
    )


def test_each_card_keeps_the_model_and_rule_that_made_it(page, model, corn_model):
    port = free_port()
    with served("--model", model, port=port) as server:
        page.goto(server.url)
        choose(page, {"first": png()})
        expect(card(page, "first")).to_contain_text("This model doesn't screen")
    choose(page, {"second": png()})
    expect(page.get_by_role("alert")).to_have_text("The server can't be reached.")
    with served("--model", corn_model, "--at-least=1", "--threshold=0.001", port=port):
        page.get_by_role("button", name="Try again").click()
        expect(card(page, "second").locator(".lead")).to_have_text("Referred")
        for words in ("at least grade 1", "the threshold is 0.1%", "Model corn"):
            expect(card(page, "second")).to_contain_text(words)
        expect(card(page, "first")).to_contain_text("Model small")
        card(page, "first").get_by_text("Where the model looked").click()
        expect(card(page, "first")).to_contain_text("The server now runs another model")


def test_a_frozen_server_is_given_up_on(page, server):
    page.clock.install()
    page.goto(server.url)
    expect(page.locator("#about")).to_contain_text("Model")
    server.process.send_signal(signal.SIGSTOP)
    try:
        with page.expect_request("**/model"):
            choose(page, {"a": png()})
        page.clock.fast_forward(61_000)
        expect(page.get_by_role("alert")).to_have_text(
            "The server didn't answer within 60 seconds."
        )
    finally:
        server.process.send_signal(signal.SIGCONT)
    page.get_by_role("button", name="Try again").click()
    expect(page.locator("#status")).to_contain_text("Graded 1 of 1.")


def test_behind_nginx_with_a_prefix_and_through_a_restart(page, model):
    port, flags = free_port(), ["--model", model, "--root-path=knees", "--allow-host=127.0.0.1"]
    with behind_nginx(port) as site:
        with served(*flags, port=port):
            for slash in ("/", ""):
                page.goto(site + slash)
                expect(page).to_have_title("small - ordfast")
        choose(page, {"a": png(), "large": bytes(2**20 + 1)})
        expect(page.get_by_role("alert")).to_have_text(
            "The server isn't answering. It may be restarting."
        )
        with served(*flags, port=port):
            page.get_by_role("button", name="Try again").click()
            expect(card(page, "a")).to_contain_text("with a confidence of")
            expect(card(page, "large")).to_contain_text("larger than the server takes")
            with page.expect_popup() as docs:
                page.get_by_role("link", name="The API").click()
            expect(docs.value.locator("[data-path='/grade']")).to_be_visible()


def test_a_token_is_asked_for_and_earlier_drops_are_graded(page, model):
    with served("--model", model, token="contraseña-voilà") as server:
        page.goto(server.url)
        field = page.get_by_label("This server needs its token")
        expect(field).to_be_visible()
        choose(page, {"early": png()})
        expect(page.locator("#trouble")).to_have_text("")
        field.fill("wrong")
        field.press("Enter")
        expect(page.locator("#trouble")).to_have_text("The server didn't accept that token.")
        field.fill("contraseña-voilà")
        field.press("Enter")
        expect(page.locator("#status")).to_contain_text("Graded 1 of 1.")


def test_the_page_on_the_api_shows_a_heat_map(page, server):
    page.goto(f"{server.url}/docs")
    page.locator("[data-path='/explain']").click()
    page.get_by_role("button", name="Try it out").click()
    Path("a.png").write_bytes(png())
    page.locator("input[type=file]").set_input_files("a.png")
    page.get_by_label("Media Type").first.select_option("image/png")
    page.get_by_role("button", name="Execute").click()
    expect(page.locator(".live-responses-table img")).to_have_js_property("naturalWidth", 1048)
