"""Requests that are small as sent, and large once they are inflated or parsed."""

import asyncio
import base64
import gzip
import json
import random
import socket
import tracemalloc
from contextlib import suppress

import httpx
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support.pictures import png
from support.serving import begin, status_of

from ordfast.serve import Limits, create_app
from ordfast.serve.limits import Refusal
from ordfast.serve.outline import Outline

SIZE = 12 * 2**20
INFER, FORM = "/v2/models/m/infer", "multipart/form-data; boundary=b"
START = b'{"inputs":[{"name":"image","datatype":"BYTES","shape":[1],"data":['
PART = b'--b\r\nContent-Disposition: form-data; name="a"'
# The route, the body as its start, a piece that is repeated and its end, and the status.
CASES = {
    "entries": (INFER, START, b'"",', b'""]}]}', 413),
    "lists": (INFER, START, b"[],", b"[]]}]}", 413),
    "long entries": (INFER, START, b'"%s",' % (b"A" * 2000), b'""]}]}', 413),
    "outputs": (INFER, START + b'""]}],"outputs":[', b'{"name":"id"},', b'{"name":"id"}]}', 413),
    "nesting": (INFER, b'{"x":', b"[", b"", 413),
    "number": (INFER, b'{"x":', b"1", b"}", 413),
    "id": (INFER, START + '""]}],"id":"\U0001f600'.encode(), b"a", b'"}', 400),
    "key": (INFER, b'{"', b"\\n", b'":1}', 400),
    "words": (INFER, START + b'"', b"A ", b'"]}]}', 415),
    "base64": (INFER, START + b'"', b"AAAA", b'"]}]}', 415),
    "file": ("/grade", b"", b"a", b"", 415),
    "too much": ("/grade", b"", b"a", bytes(2**21), 413),
    "part": ("/grade/form", PART + b"\r\n\r\n", b"a", b"\r\n--b--\r\n", 415),
    "file name": ("/grade/form", PART + b'; filename="', b"a", b'"\r\n\r\n\r\n--b--\r\n', 400),
    "part headers": ("/grade/form", PART, b"\r\nA: b", b"\r\n\r\n\r\n--b--\r\n", 400),
    "near boundaries": ("/grade/form", PART + b"\r\n\r\n", b"\r\n--b-x", b"\r\n--b--\r\n", 413),
}


@pytest.mark.parametrize("name", CASES)
def test_no_turn_of_the_loop_takes_much_memory_and_none_holds_the_body_twice(twin, name):
    route, start, piece, end, status = CASES[name]
    body = gzip.compress(start + piece * (SIZE // len(piece)) + end, 1)
    headers = {"content-encoding": "gzip"} | ({"content-type": FORM} if "form" in route else {})
    app = create_app(twin, name="m", limits=Limits(body_bytes=SIZE + 2**20))

    async def watch():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
            url = f"http://localhost{route.removesuffix('/form')}"
            await client.post(url, content=b"?")
            tracemalloc.start()
            asking = asyncio.create_task(client.post(url, content=body, headers=headers))
            step = peak = 0
            while not asking.done():
                tracemalloc.reset_peak()
                before = tracemalloc.get_traced_memory()[0]
                await asyncio.sleep(0)
                after = tracemalloc.get_traced_memory()[1]
                step, peak = max(step, after - before), max(peak, after)
            return asking.result(), step, peak

    try:
        reply, step, peak = asyncio.run(watch())
    finally:
        tracemalloc.stop()
    assert reply.status_code == status, reply.text
    assert step < SIZE / 4 and peak < 1.3 * SIZE


@given(st.integers(0, 3000), st.randoms(use_true_random=True))
def test_an_image_in_json_is_the_same_however_it_is_escaped_and_cut(size, chance):
    image = chance.randbytes(size)
    encode = chance.choice([base64.b64encode, base64.encodebytes])
    rest = {'a"\\': '\\"\xe9\\', "unused": '\U0001f600"' * chance.randrange(300)}
    text = json.dumps({"data": encode(image).decode(), **rest})
    text = text.replace("/", chance.choice(["/", "\\/"])).replace("+", "\\u002B").encode()
    outline, position = Outline(10_000), 0
    while position < len(text):
        outline.write(text[position : (position := position + chance.choice([1, 2, 7, 900]))])
    outline.end()
    found = json.loads(outline.text)
    assert outline.image(found["data"]) == image and found['a"\\'] == rest['a"\\']


@pytest.mark.parametrize("fault", [b"QQ==", b"!!!!", b"A", b"\\xAA", b"\\u00e9AAA"])
def test_a_fault_inside_a_long_string_is_not_passed_over(fault):
    outline = Outline(10_000)
    for piece in (b'"' + b"A" * 2000 + fault, b"A" * 2000 + b'"'):
        outline.write(piece)
    with pytest.raises(Refusal, match="base64"):
        outline.image(json.loads(outline.text))


def test_images_of_many_pieces_are_graded_in_each_form(client, twin):
    files = [png(seed) + random.Random(seed).randbytes(300_001) for seed in range(3)]
    tensor = {"name": "image", "datatype": "BYTES", "shape": [3]}
    tensor["data"] = [base64.encodebytes(file).decode() for file in files]
    body = gzip.compress(json.dumps({"inputs": [tensor], "outputs": [{"name": "score"}]}).encode())
    url, want = "/v2/models/calibrated/infer", [row.score for row in twin.predict(files)]
    reply = client.post(url, content=body, headers={"content-encoding": "gzip"})
    assert reply.json()["outputs"][0]["data"] == pytest.approx(want, abs=1e-5)
    rows = client.post("/grade", files=[("image", file) for file in files]).json()["rows"]
    assert [row["score"] for row in rows] == pytest.approx(want, abs=1e-5)


@pytest.mark.parametrize(
    ("start", "piece"),
    [(b"1\r\na\r\n0\r\n", b"A: b\r\n"), (b"1\r\na\r\n1;", b"a"), (b"", b"1\r\na\r\n")],
    ids=["trailers", "extension", "tiny chunks"],
)
def test_endless_framing_is_refused(server, start, piece):
    with begin(server.address, ["Transfer-Encoding: chunked"], start) as connection:
        with suppress(ConnectionError):
            connection.sendall(piece * (2**20 // len(piece)))
        assert status_of(connection) == 400


def test_a_flood_of_requests_on_one_connection_is_refused(server):
    with socket.create_connection(server.address, timeout=60) as connection:
        connection.sendall(b"GET /v2 HTTP/1.1\r\nHost: localhost\r\n\r\n" * 500)
        assert status_of(connection) == 400
