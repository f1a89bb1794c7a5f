import email.utils
import re
import threading
import time
from collections import defaultdict
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.archives import tarred, zipped
from support.pictures import png
from support.rows import assert_same_grades, codes
from support.servers import serving

from ordfast.archive.ids import IdSet
from ordfast.archive.job import Job, LocalRunner, Tally, watched
from ordfast.archive.selection import Selection
from ordfast.sources import transfers
from ordfast.sources.listing import Sources

IMAGES = [png(seed) for seed in range(7)]
MEMBERS = {f"{n}.png": data for n, data in enumerate(IMAGES)}
BODIES = {"png": png(2), "tar": tarred(MEMBERS), "zip": zipped(MEMBERS)}


class Site(BaseHTTPRequestHandler):
    """`/HOW.KIND` is a file of that kind, which the method `HOW` sends."""

    def do_GET(self):
        name = self.path[1:].removeprefix("bucket/").partition("?")[0]
        self.asked = self.server.asked[name]
        self.asked.append(time.time())
        self.server.targets.append(self.path)
        with suppress(ConnectionError):
            getattr(self, name.partition(".")[0], self.plain)(BODIES[name[-3:]])

    def start(self, status=200, **headers):
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name.replace("_", "-"), value)
        self.end_headers()

    def plain(self, body, status=200, **headers):
        self.start(status, **{"Content_Length": len(body)} | headers)
        self.wfile.write(body)

    def ranged(self, body):
        first, last = map(int, re.findall(r"\d+", self.headers["Range"]))
        self.plain(body[first : last + 1], 206, Content_Range=f"bytes {first}-{last}/{len(body)}")

    def together(self, body):
        self.server.together.wait(30)
        self.plain(body)

    def distant(self, body):
        self.server.waiting.add(self)
        time.sleep(0.2)
        self.server.most_waiting = max(self.server.most_waiting, len(self.server.waiting))
        self.server.waiting.remove(self)
        self.plain(body)

    def edited(self, body):
        self.plain(body, ETag=f'"{len(self.asked) > 2}"')

    def absent(self, body):
        self.plain(body, 404)

    def down(self, body):
        self.plain(body, 503)

    def flaky(self, body):
        self.plain(body, 503 if len(self.asked) < 2 else 200)

    def busy(self, body):
        self.plain(body, 429 if len(self.asked) < 2 else 200, Retry_After=1)

    def busy_until(self, body):
        date = email.utils.formatdate(self.asked[0] + 2, usegmt=True)
        self.plain(body, 503 if len(self.asked) < 2 else 200, Retry_After=date)

    def busy_all_day(self, body):
        self.plain(body, 429, Retry_After=86400)

    def always_busy(self, body):
        self.plain(body, 429, Retry_After=0)

    def huge(self, body):
        self.plain(body, Content_Length=2**33)

    def cut(self, body):
        self.plain(body[: len(body) // 2], Content_Length=len(body))

    def unframed(self, body):
        self.start()
        self.wfile.write(body)

    def cut_unframed(self, body):
        self.unframed(body[: len(body) // 2])

    def damaged(self, body):
        self.plain(body[: len(body) // 2])

    def stalls(self, body):
        self.server.released.wait(30)

    def drips(self, body):
        self.start(Content_Length=len(body))
        self.drip(body)

    def drips_headers(self, body):
        self.drip(b"HTTP/1.0 200 OK\r\nServer: " + b"x" * 600)

    def drip(self, data):
        for index in range(600):
            self.wfile.write(data[index : index + 1])
            if self.server.released.wait(0.1):
                return

    def moved(self, body):
        self.plain(b"", 302, Location="/new place%2C.png?sig=%2F%3D")

    def loops(self, body):
        self.plain(b"", 302, Location=self.path)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def site(monkeypatch):
    monkeypatch.setattr(transfers, "PAUSES", (0, 0))
    server = ThreadingHTTPServer(("127.0.0.1", 0), Site)
    server.socket.listen(512)
    server.waiting, server.most_waiting = set(), 0
    server.asked, server.targets = defaultdict(list), []
    server.released, server.together = threading.Event(), threading.Barrier(4)
    with serving(server) as server.url:
        yield server
        server.released.set()


def grade(site, grader, names):
    return grader.predict({name: f"{site.url}/{name}" for name in names}, on_error="record")


def test_reads_overlap(site, grader):
    rows = grader.predict([f"{site.url}/together.{n}.png?key=*" for n in range(4)])
    assert_same_grades(rows, grader.predict([png(2)] * 4))


def test_a_proxy_is_used_even_if_it_is_set_after_the_first_download(site, grader, monkeypatch):
    url = f"{site.url}/plain.png"
    grader.predict(url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("http_proxy", site.url)
    grader.predict(url)
    assert site.targets == ["/plain.png", url]  # A proxy is sent the whole address.


def test_more_reads_overlap_when_the_server_is_distant(site, grader):
    rows = grader.predict([f"{site.url}/distant.{n}.png" for n in range(500)])
    assert len(rows) == len(site.targets) == 500
    assert 32 < site.most_waiting <= 256


@pytest.mark.parametrize("name", ["plain.tar", "ranged.zip", "plain.zip", "unframed.zip"])
def test_an_archive_is_read_with_ranges_or_without(site, grader, name):
    assert_same_grades(grader.predict(f"{site.url}/{name}?key=1"), grader.predict(IMAGES))


def test_the_members_of_a_replaced_tar_have_other_stamps(site):
    first, second, third = (next(Sources().expand(f"{site.url}/edited.tar")) for _ in range(3))
    assert first.stamp == second.stamp != third.stamp


def test_failures_are_retried_a_bounded_number_of_times(site, grader):
    want = {
        "absent.png": ("unreachable", 1),
        "absent.zip": ("unreachable", 1),
        "down.png": ("unreachable", 3),
        "cut.png": ("unreachable", 3),
        "busy_all_day.png": ("unreachable", 1),
        "always_busy.png": ("unreachable", 7),
        "loops.png": ("unreachable", 10),
        "flaky.png": (None, 2),
        "unframed.png": (None, 1),
        "huge.png": ("too_large", 1),
        "damaged.png": ("corrupt", 1),
    }
    found = codes(grade(site, grader, want))
    assert {name: (code, len(site.asked[name])) for name, code in found.items()} == want


def test_a_job_goes_on_past_archives_that_cannot_be_had(site, grader):
    failing = ["absent.zip", "absent.tar", "down.zip", "down.tar", "busy_all_day.zip", "cut.zip"]
    urls = tuple(f"{site.url}/{name}" for name in [*failing, "plain.zip"])
    job, tally = Job(Selection(urls), {"": grader.spec}), Tally()
    entries = watched(LocalRunner(grader).run(job, IdSet(), tally, None), tally.listed, IdSet())
    assert [(row["id"], row["error_code"]) for _, _, row, _ in entries] == [
        *((url, "unreachable") for url in urls[:-1]),
        *((f"{urls[-1]}/{name}", None) for name in MEMBERS),
    ]


@pytest.mark.parametrize("kind", BODIES)
@pytest.mark.parametrize("how", ["cut", "cut_unframed"])
def test_a_body_that_is_cut_short_is_unreachable_and_not_corrupt(site, grader, how, kind):
    rows = grade(site, grader, [f"{how}.{kind}"])
    assert {row.error_code for row in rows} - {None} == {"unreachable"}


def test_a_slow_server_meets_a_deadline_and_other_rows_go_on(site, grader, monkeypatch):
    monkeypatch.setattr(transfers, "READ_SECONDS", 1)
    monkeypatch.setattr(transfers, "PAUSES", (0,))
    slow = ["drips.png", "drips_headers.png", "stalls.png", "drips.tar"]
    rows = grade(site, grader, [*slow, "plain.png"])
    assert codes(rows) == dict.fromkeys(slow, "unreachable") | {"plain.png": None}
    assert ["bytes a second" in row.error for row in rows[:4]] == [True, False, False, True]
    assert len(site.asked["stalls.png"]) == 2


def test_s3_has_the_same_deadlines_and_retries(site, grader, monkeypatch):
    monkeypatch.setenv("AWS_ENDPOINT_URL", site.url)
    monkeypatch.setattr(transfers, "READ_SECONDS", 3)
    want = {
        "drips.png": ("unreachable", 1),
        "cut.png": ("unreachable", 3),
        "down.png": ("unreachable", 3),
        "busy.png": (None, 2),
        "plain.png": (None, 1),
    }
    rows = grader.predict({name: f"s3://bucket/{name}" for name in want}, on_error="record")
    assert {name: (code, len(site.asked[name])) for name, code in codes(rows).items()} == want
    assert site.asked["busy.png"][1] - site.asked["busy.png"][0] >= 1


def test_retry_after_is_honoured_with_jitter(site, grader):
    names = [*(f"busy.{n}.png" for n in range(12)), "busy_until.png"]
    assert set(codes(grade(site, grader, names)).values()) == {None}
    pauses = [site.asked[name][1] - site.asked[name][0] for name in names]
    assert min(pauses) >= 1
    assert max(pauses[:12]) - min(pauses[:12]) > 0.1


@pytest.mark.parametrize(
    ("typed", "sent"),
    [
        ("/a%2Cb%2fc%7E.png?sig=a%2Fb%2C%3D+%2B&x=%41", None),
        ("/a//../b|[1].png?", "/a//../b|[1].png"),
        ("/caf\xe9 100%.png#part", "/caf%C3%A9%20100%25.png"),
        ("/moved.png", "/new%20place%2C.png?sig=%2F%3D"),
    ],
)
def test_an_address_is_sent_as_typed(site, typed, sent):
    assert next(Sources().expand(site.url + typed)).readable() == png(2)
    assert site.targets[-1] == (sent or typed)
