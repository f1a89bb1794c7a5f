"""Grading from S3 and HTTP, against the same files in a folder."""

import os
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import psutil
import pytest

from .setting import OURS
from .timing import Entry

pytestmark = pytest.mark.long

_SECONDS_TO_ANSWER = 0.03


@pytest.fixture
def store(setting, tmp_path, monkeypatch, model):
    """The server of a folder of photographs, its address, and their number."""
    count = 40 if setting.smoke else {"tiny": 2000, "default": 500}[model]
    for number in range(count):
        (tmp_path / f"{number:06}.jpg").symlink_to(setting.photos[number % len(setting.photos)])
    script = Path(__file__).with_name("slow_store.py")
    command = [sys.executable, "-P", script, tmp_path, str(count), str(_SECONDS_TO_ANSWER)]
    with psutil.Popen(command, stdout=subprocess.PIPE) as server:
        try:
            address = f"http://127.0.0.1:{int(server.stdout.readline())}"
            for name in [name for name in os.environ if name.startswith("AWS_")]:
                monkeypatch.delenv(name)
            monkeypatch.setenv("AWS_ENDPOINT_URL", address)
            monkeypatch.setenv("AWS_ACCESS_KEY_ID", "dummy")
            monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "dummy")
            monkeypatch.setenv("AWS_EC2_METADATA_DISABLED", "true")
            monkeypatch.setenv("no_proxy", "127.0.0.1")
            yield server, address, count
        finally:
            server.terminate()


@pytest.mark.parametrize("model", ["tiny", "default"])
def test_remote(setting, race, start, store, tmp_path, model):
    """The server's CPU time is taken off, as if it had been spread over the threads."""
    server, address, count = store
    workers = {one.name: start(one, setting.model(model)) for one in setting.installs}
    sources = {"S3": "s3://bucket/", "HTTP": [f"{address}/{n:06}.jpg" for n in range(count)]}
    entries = {"a folder": Entry(partial(workers[OURS.name].predict, tmp_path))}

    def grade(entry, worker, source):
        started, before = time.perf_counter(), sum(server.cpu_times()[:2])
        assert worker.predict(source) == count
        spent = (sum(server.cpu_times()[:2]) - before) / setting.threads
        entries[entry].notes["server's CPU %"] = 100 * spent / (time.perf_counter() - started)

    for kind, source in sources.items():
        for name, worker in workers.items():
            entries[f"{kind}, {name}"] = Entry(partial(grade, f"{kind}, {name}", worker, source))
    title = f"{model}: {count:,} photographs from a server that answers after 30 ms"
    rows = race(title, entries, count, ours="a folder")
    for row in filter(None, rows.values()):
        row["% of the folder"] = 1e4 / row["our lead"] / (100 - row.get("server's CPU %", 0))
