"""A page as headless Chromium shows it."""

import os
import shutil
import subprocess
import tempfile
from html.parser import HTMLParser
from pathlib import Path

import pytest

FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --window-size=1200,1700"
).split()


class Shown(HTMLParser):
    """The `tags`, with their attributes, and the `texts` of the document that Chromium builds."""

    def __init__(self, page):
        super().__init__()
        self.tags, self.texts, self.screenshot = [], [], page.with_suffix(".png")
        chromium = shutil.which("chromium") or pytest.skip("chromium isn't installed")
        flags = FLAGS + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile:
            flags += [f"--user-data-dir={profile}", f"--screenshot={self.screenshot.absolute()}"]
            command = [chromium, *flags, "--dump-dom", page.absolute().as_uri()]
            done = subprocess.run(command, capture_output=True, text=True, timeout=120, check=True)
        self.feed(done.stdout)

    def handle_starttag(self, tag, attributes):
        self.tags.append((tag, dict(attributes)))

    def handle_data(self, text):
        self.texts.append(text)


def assert_usable(page):
    """On a phone and in the dark: nothing is off the screen, and axe-core finds nothing serious."""
    for width, scheme in ((390, "dark"), (1200, "light")):
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        axe = Path(os.environ.get("NODE_PATH", ""), "axe-core/axe.min.js")
        if not axe.exists():
            pytest.skip("NODE_PATH has no axe-core")
        page.evaluate(axe.read_text())
        found = page.evaluate("axe.run({ preload: false })")["violations"]
        serious = [v for v in found if v["impact"] in ("serious", "critical")]
        assert [(v["id"], v["nodes"][0]["html"][:200]) for v in serious] == []


def saved_by(page, button):
    with page.expect_download() as download:
        page.get_by_role("button", name=button).click()
    download.value.save_as(download.value.suggested_filename)
    return Path(download.value.suggested_filename)
