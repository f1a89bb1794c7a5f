"""A page as headless Chromium shows it."""

import os
import shutil
import subprocess
import tempfile
from html.parser import HTMLParser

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
