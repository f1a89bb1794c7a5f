import logging
import threading
from collections import Counter
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import boto3
import pytest
from moto.s3.models import s3_backends
from moto.server import ThreadedMotoServer
from support.archives import tarred, zipped
from support.commands import ordfast
from support.jobs import running
from support.pictures import png
from support.rows import assert_same_grades, codes, ids
from support.servers import Relay, serving

from ordfast.jobs import tables
from ordfast.sources import remote
from ordfast.sources.listing import Sources

IMAGES = [png(seed) for seed in range(7)]
MEMBERS = {f"{n}.png": data for n, data in enumerate(IMAGES)}
KEYS = [f"many/{n:04}.png" for n in range(1050)]


@pytest.fixture(scope="module")
def moto():
    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    port = server.get_host_and_port()[1]
    boto3.client("s3", endpoint_url=f"http://127.0.0.1:{port}").create_bucket(Bucket="scans")
    objects = {key: IMAGES[n % 7] for n, key in enumerate(KEYS)}
    objects |= {"few/a b+c.png": png(0), "few/notes.txt": b"x", "few/plain": png(1), "few/d/": b""}
    objects |= {"fewer/x.png": png(), "a.zip": zipped(MEMBERS), "a.tgz": tarred(MEMBERS, "w:gz")}
    for key, data in objects.items():  # Straight into the server's store, which is far quicker.
        s3_backends["123456789012"]["aws"].put_object("scans", key, data)
    yield port
    server.stop()


@pytest.fixture
def s3(moto, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    with serving(relay := Relay(moto)) as url:
        monkeypatch.setenv("AWS_ENDPOINT_URL", url)
        yield relay


def test_s3_prefixes_globs_objects_and_archives(s3, grader):
    want = grader.predict(IMAGES)
    rows = grader.predict("s3://scans/few")
    assert ids(rows) == ["s3://scans/few/a b+c.png", "s3://scans/few/plain"]
    assert_same_grades(rows, want[:2])
    assert_same_grades(grader.predict("s3://scans/many/000?.png")[:7], want)
    assert_same_grades(grader.predict("s3://scans/a.*"), [*want, *want])
    missing = ["s3://scans/absent.png", "s3://absent/"]
    assert codes(grader.predict(missing, on_error="record")) == dict.fromkeys(
        missing, "unreachable"
    )


def test_the_first_key_comes_before_the_listing_ends(s3, monkeypatch):
    monkeypatch.setattr(remote, "PAUSES", ())
    items = Sources().expand("s3://scans/many/")
    assert next(items).id == f"s3://scans/{KEYS[0]}"
    s3.down = True
    *rest, last = items
    assert (len(rest), last.content.code) == (999, "unreachable")


def test_an_outage_in_mid_run_stops_the_job_and_resume_ends_it(s3, model, grader):
    arguments = ["s3://scans/many", "--model", model, "--precision", "fp32"]
    with running(arguments, "out.csv", 100) as job:
        s3.down = True
        assert job.wait(200) == 1
        assert "the source can't be reached" in job.stderr.read()
    s3.down = False
    ordfast("grade", *arguments, "-o", "out.csv", "--resume")
    rows, want = list(tables.read(Path("out.csv"))), grader.predict(IMAGES)
    assert [row["id"] for row in rows] == [f"s3://scans/{key}" for key in KEYS]
    assert [row["score"] for row in rows] == pytest.approx(
        [row.score for row in want] * 150, abs=1e-3
    )


class Site(BaseHTTPRequestHandler):
    def do_GET(self):
        name, server = self.path[1:].partition("?")[0], self.server
        server.asked[name] += 1
        if name == "stalls.png":
            return server.released.wait(30)
        if name.startswith("together"):
            server.together.wait(30)
        fails = name == "down.png" or (name == "flaky.png" and server.asked[name] < 2)
        body = tarred(MEMBERS) if name == "a.tar" else png(2)
        self.send_response(404 if name == "absent.png" else 503 if fails else 200)
        extra = {"cut.png": 999, "huge.png": 2**33}.get(name, 0)
        self.send_header("Content-Length", len(body) + extra)
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setattr(remote, "PAUSES", (0, 0))
    monkeypatch.setattr(remote, "READ_SECONDS", 1)
    remote._connect.cache_clear()
    server = ThreadingHTTPServer(("127.0.0.1", 0), Site)
    server.asked, server.released = Counter(), threading.Event()
    server.together = threading.Barrier(4)
    with serving(server) as server.url:
        yield server
        server.released.set()
    remote._connect.cache_clear()


def test_http_reads_overlap_and_a_tar_is_streamed(site, grader):
    rows = grader.predict([f"{site.url}/together{n}.png?key=*" for n in range(4)])
    assert_same_grades(rows, grader.predict([png(2)] * 4))
    assert_same_grades(grader.predict(f"{site.url}/a.tar"), grader.predict(IMAGES))


def test_http_failures_are_retried_a_bounded_number_of_times(site, grader):
    want = dict.fromkeys(["absent.png", "down.png", "stalls.png", "cut.png"], "unreachable")
    want |= {"flaky.png": None, "huge.png": "too_large"}
    rows = grader.predict({name: f"{site.url}/{name}" for name in want}, on_error="record")
    assert codes(rows) == want
    assert [site.asked[name] for name in want] == [1, 3, 3, 3, 2, 1]
