import gzip
import signal
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import httpx
import pytest
from fastapi.testclient import TestClient
from support.calibrated import run
from support.pictures import png
from support.serving import begin, served, status_of

import ordfast
from ordfast.serve import Limits, create_app

OTHER = "https://other.example"


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"origin": OTHER}, 403),
        ({"origin": "null"}, 403),
        ({"origin": "http://localhost:1", "host": "localhost:8000"}, 403),
        ({"sec-fetch-site": "cross-site"}, 403),
        ({"host": "rebound.example"}, 403),
        ({"host": "rebound.example", "origin": "http://rebound.example"}, 403),
        ({"host": "localhost:8000", "origin": "http://localhost:8000"}, 200),
        ({"host": "[::1]:8000"}, 200),
    ],
)
def test_another_sites_page_cannot_use_it(client, headers, status):
    for reply in (
        client.post("/grade", content=png(), headers=headers),
        client.get("/metrics", headers=headers),
    ):
        assert reply.status_code == status and "access-control-allow-origin" not in reply.headers


def test_a_link_opens_the_page_but_no_site_may_frame_it(client):
    reply = client.get("/", headers={"sec-fetch-site": "cross-site", "sec-fetch-mode": "navigate"})
    assert reply.is_success and "frame-ancestors 'none'" in reply.headers["content-security-policy"]


def test_with_the_token_waived_only_browsers_need_a_known_name(twin):
    client = TestClient(create_app(twin, hosts=["Grader.example"]))
    for headers, status in (
        ({"host": "service.cluster"}, 200),
        ({"host": "rebound.example", "origin": "http://rebound.example"}, 403),
        ({"host": "behind-the-proxy", "origin": "https://grader.example"}, 200),
    ):
        assert client.post("/grade", content=png(), headers=headers).status_code == status


def test_a_token_guards_all_but_the_page_and_health(twin):
    client = TestClient(create_app(twin, token="secret"))
    for given in ("", "Bearer wrong", "Bearer ", "Basic secret", "secret"):
        for path in ("/grade", "/explain", "/v2/models/calibrated/infer", "/metrics", "/model"):
            reply = client.post(path, content=png(), headers={"authorization": given})
            assert (reply.status_code, reply.headers["www-authenticate"]) == (401, "Bearer")
    right = {"authorization": "Bearer secret"}
    assert client.post("/grade", content=png(), headers=right).is_success
    assert (
        client.post("/grade", content=png(), headers=right | {"origin": OTHER}).status_code == 403
    )
    assert all(client.get(path).is_success for path in ("/", "/static/page.js", "/v2/health/ready"))


def test_it_does_not_listen_beyond_loopback_unasked_and_names_a_taken_port(server, monkeypatch):
    monkeypatch.setenv("ORDFAST_TOKEN", " ")
    with pytest.raises(ordfast.InputError, match=r"set ORDFAST_TOKEN .* or pass --no-token"):
        run("serve", "--host=0.0.0.0", "--port=0")
    with pytest.raises(ordfast.InputError, match=r"can't listen on 127\.0\.0\.1.*in use"):
        run("serve", "--port", server.address[1])


def chunk(data):
    return b"%x\r\n%s\r\n" % (len(data), data)


@pytest.mark.parametrize(
    ("headers", "start"),
    [
        (["Content-Length: 3000000"], b""),
        (["Content-Length: 3000000", "Expect: 100-continue"], b""),
        (["Transfer-Encoding: chunked"], chunk(bytes(2**21 + 1))),
        (["Content-Length: 99999", "Content-Encoding: gzip"], gzip.compress(bytes(2**25))[:9999]),
        (
            ["Content-Length: 99999", "Content-Type: multipart/form-data; boundary=b"],
            b'--b\r\nContent-Disposition: form-data; name="a"\r\n\r\nx\r\n' * 10,
        ),
    ],
    ids=["stated", "expecting", "chunked", "packed", "parts"],
)
def test_what_is_past_a_limit_is_refused_before_it_has_all_come(server, headers, start):
    with begin(server.address, headers, start) as connection:
        assert status_of(connection) == 413


def test_endless_headers_are_refused(server):
    with socket.create_connection(server.address, timeout=60) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nX: " + b"a" * 2**16)
        assert status_of(connection) == 400


def test_a_full_queue_answers_503_and_then_recovers(calibrated):
    with ordfast.load(calibrated, device="cpu", threads=1) as grader:
        entered, go_on, sound = threading.Event(), threading.Event(), grader.engine.run

        def held(*arguments):
            entered.set()
            assert go_on.wait(60)
            return sound(*arguments)

        grader.engine.run = held
        app = create_app(grader, limits=Limits(images=2, queue=2))
        with TestClient(app) as client, ThreadPoolExecutor() as pool:
            first = pool.submit(client.post, "/grade", files=[("image", png())] * 2)
            assert entered.wait(60)
            refused, depth = client.post("/grade", content=png()), client.get("/metrics").text
            go_on.set()
            assert (refused.status_code, refused.headers["retry-after"]) == (503, "1")
            assert "ordfast_queue_depth 2.0" in depth and first.result().is_success
            assert client.post("/grade", content=png()).is_success


def test_the_bytes_that_a_request_held_come_back_however_it_ends(twin):
    room = len(png()) + 1
    client = TestClient(create_app(twin, limits=Limits(body_bytes=room, queue_bytes=room)))
    sent = [png(), png()[:300], png() * 2, png()]
    assert [client.post("/grade", content=data).status_code for data in sent] == [
        200,
        422,
        413,
        200,
    ]


def test_slow_clients_are_cut_off(model):
    with served("--model", model, "--timeout=0.3") as server:
        silent, in_headers = (socket.create_connection(server.address, 60) for _ in range(2))
        in_headers.sendall(b"POST /grade HTTP/1.1\r\nHost: loc")
        with silent, in_headers, begin(server.address, ["Content-Length: 999"], b"x") as in_body:
            assert status_of(in_body) == 408
            for connection in (silent, in_headers):
                with suppress(ConnectionResetError):
                    assert connection.recv(99) == b""


def test_sigterm_finishes_what_was_accepted(model, grader):
    want = [row.grade for row in grader.predict([png(seed) for seed in range(8)])]
    files, answers = [("image", png(seed)) for seed in range(8)], []

    def keep_asking():
        with httpx.Client(timeout=60, trust_env=False) as client, suppress(httpx.TransportError):
            for _ in range(2000):
                rows = client.post(f"{server.url}/grade", files=files).json()["rows"]
                answers.append([row["grade"] for row in rows])

    flags = ["--model", model, "--precision=fp32", "--access-log", "--at-least=2"]
    with served(*flags) as server, ThreadPoolExecutor(4) as pool:
        halfway = begin(server.address, [f"Content-Length: {len(png())}"], png()[:99])
        clients = [pool.submit(keep_asking) for _ in range(4)]
        deadline = time.monotonic() + 100
        while len(answers) < 8 and time.monotonic() < deadline:
            time.sleep(0.01)
        server.process.send_signal(signal.SIGTERM)
        for client in clients:
            client.result()
        with halfway:
            halfway.sendall(png()[99:])
            answer = halfway.makefile("rb").read()
        assert answer.startswith(b"HTTP/1.1 200") and b'"flagged":' in answer
        assert server.process.wait(60) == 0
        assert len(answers) >= 8 and all(grades == want for grades in answers)
        assert server.log.read_text().count("POST /grade") == len(answers) + 1
