import base64
import gzip
import io
import shutil
import subprocess

import pytest
import schemathesis
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from PIL import Image
from prometheus_client.parser import text_string_to_metric_families
from schemathesis import GenerationMode
from schemathesis.checks import not_a_server_error
from schemathesis.specs.openapi import checks
from support.calibrated import foreign_pictures
from support.pictures import encoded, png


def row_of(twin, data, name):
    return pytest.approx(twin.predict({name: data}, on_error="record")[0].to_dict(), abs=1e-6)


@pytest.mark.parametrize("kind", [None, "image/png", "application/x-www-form-urlencoded"])
def test_the_body_is_an_image_whatever_its_stated_type(client, twin, kind):
    reply = client.post("/grade", content=png(), headers={"content-type": kind} if kind else {})
    screening = {"at_least": "2", "threshold": twin.row_maker.screening.threshold}
    made_by = {"model_id": twin.model_id, "screening": screening}
    assert reply.json() == made_by | {"rows": [row_of(twin, png(), "0")]}
    assert list(reply.json()["rows"][0]) == list(twin.predict(png())[0].to_dict())


def test_a_chunked_or_compressed_body_gives_the_same(client, twin):
    packed = {"content": gzip.compress(png()), "headers": {"content-encoding": "gzip"}}
    for sent in ({"content": iter([png()[:99], png()[99:]])}, packed):
        assert client.post("/grade", **sent).json()["rows"] == [row_of(twin, png(), "0")]


def test_each_part_gets_a_row_in_order_under_its_name(client, twin):
    parts = [("é <b>.png", png(1)), ("cut.png", png(2)[:300]), ("a.png", png(3)), ("a.png", png(4))]
    rows = client.post("/grade", files=[("image", part) for part in parts]).json()["rows"]
    assert rows == [row_of(twin, data, name) for name, data in parts]
    assert [row["error_code"] for row in rows] == [None, "corrupt", None, None]


@pytest.mark.skipif(not shutil.which("curl"), reason="curl isn't installed")
def test_curl_sends_a_form(server, photos):
    command = ["curl", "-sf", "--noproxy", "*", "-F", "a=@photos/00.png", "-F", "b=@photos/01.png"]
    answer = subprocess.run([*command, f"{server.url}/grade"], capture_output=True, check=True)
    assert b'"id":"00.png"' in answer.stdout and b'"id":"01.png"' in answer.stdout


@pytest.mark.parametrize("route", ["/grade", "/explain"])
@pytest.mark.parametrize(
    ("data", "status", "code"),
    [
        (png()[:300], 422, "corrupt"),
        (b"%PDF-1.4 not an image", 415, "unsupported"),
        (encoded(Image.new("1", (2000, 2000))), 413, "too_large"),
    ],
    ids=["corrupt", "unsupported", "too_large"],
)
def test_a_lone_bad_image_is_refused_with_its_code(client, route, data, status, code):
    for sent in ({"content": data}, {"files": {"image": ("x", data)}}):
        reply = client.post(route, **sent)
        assert (reply.status_code, reply.json()["error_code"]) == (status, code)


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        (b"", {}),
        (b"--b\r\n\r\n" + png(), {"content-type": "multipart/form-data; boundary=b"}),
        (b"--b--\r\n", {"content-type": "multipart/form-data; boundary=b"}),
        (png(), {"content-type": "multipart/form-data; boundary=b"}),
        (png(), {"content-type": "multipart/form-data"}),
        (png(), {"content-encoding": "gzip"}),
        (gzip.compress(png())[:-9], {"content-encoding": "gzip"}),
    ],
    ids=range(7),
)
def test_a_malformed_body_is_a_400(client, body, headers):
    reply = client.post("/grade", content=body, headers=headers)
    assert (reply.status_code, reply.json()["error_code"]) == (400, "bad_request")


def test_an_option_in_the_url_is_not_ignored(client):
    assert client.post("/grade?threshold=0.1", content=png()).status_code == 400


def test_a_path_or_a_url_in_a_request_is_never_opened(client, server, photos):
    path = str(photos.absolute() / "00.png")
    for text in (path, f"file://{path}", f"{server.url}/static/page.css"):
        assert client.post("/grade", content=text).status_code == 415
        parts = [("path", (None, text)), ("bytes", (text, b"")), ("image", ("path", text))]
        rows = client.post("/grade", files=parts).json()["rows"]
        assert [row["grade"] for row in rows] == [None] * 3
    assert client.get("/static/%2e%2e/app.py").status_code == 404


def test_no_image_is_kept_and_no_name_is_logged(client, server):
    large = png() + bytes(1_500_000)  # Past the size at which frameworks spool a part to disk.
    assert client.post("/grade", files={"image": ("patient-7\x1b[2J.png", large)}).is_success
    client.get("/%1b%5b2J%0aforged")
    log = server.log.read_text()
    assert "POST /grade" in log and not any(t in log for t in ("patient-7", "\x1b", "\nforged"))
    assert list(server.scratch.iterdir()) == []


def test_explain_gives_a_picture_or_its_parts(client, twin):
    reply = client.post("/explain", content=png())
    assert reply.headers["content-type"] == "image/png"
    assert Image.open(io.BytesIO(reply.content)).width > 1000
    parts = client.post("/explain", content=png(), headers={"accept": "application/json"}).json()
    assert parts["row"] == row_of(twin, png(), "0")
    want = [list(step.chosen) for step in twin.explain(png()).steps]
    assert [step["chosen"] for step in parts["steps"]] == want
    picture = Image.open(io.BytesIO(base64.b64decode(parts["picture"].partition(",")[2])))
    assert picture.tobytes() == twin.preprocess(png()).tobytes()
    assert client.post("/explain", files=[("image", png())] * 2).status_code == 400


def test_the_metrics_count_what_was_asked(client):
    def read():
        families = text_string_to_metric_families(client.get("/metrics").text)
        return {
            (sample.name.removeprefix("ordfast_"), *sample.labels.values()): sample.value
            for family in families
            for sample in family.samples
        }

    before = read()
    files = [png(), encoded(Image.fromarray(foreign_pictures()[0])), b"junk"]
    rows = client.post("/grade", files=[("image", file) for file in files]).json()["rows"]
    client.get("/made/up")
    after = read()
    added = {key: value - before.get(key, 0) for key, value in after.items()}
    assert added["requests_total", "/grade", "200"] == added["request_seconds_count", "/grade"] == 1
    assert added["requests_total", "other", "404"] == 1
    assert sum(added["grades_total", grade] for grade in "01234") == 2
    assert added["grades_total", rows[0]["grade"]] >= 1
    assert added["image_errors_total", rows[2]["error_code"]] == added["unfamiliar_total",] == 1
    assert added["batch_size_sum",] == 3 and after["queue_depth",] == 0
    assert 0 < after["unfamiliar_share",] < 1


@pytest.fixture
def api(server):
    return schemathesis.openapi.from_url(f"{server.url}/openapi.json")


CHECKS = [
    not_a_server_error,
    checks.status_code_conformance,
    checks.content_type_conformance,
    checks.response_schema_conformance,
]


def test_generated_requests_get_answers_that_the_spec_describes(api):
    operations = [found.ok() for found in api.get_all_operations()]
    assert len(operations) == 15

    @given(data=st.data())
    @settings(max_examples=15, suppress_health_check=list(HealthCheck))
    def check(operation, mode, data):
        case = data.draw(operation.as_strategy(generation_mode=mode))
        case.call_and_validate(checks=CHECKS)

    for operation in operations:
        check(operation, GenerationMode.POSITIVE)
        if operation.path.endswith("/infer"):
            check(operation, GenerationMode.NEGATIVE)


def test_real_results_fit_the_spec(api, client):
    api.validate()
    parts = [("image", png()), ("image", b"junk")]
    replies = {
        "/grade": client.post("/grade", files=parts),
        "/explain": client.post("/explain", content=png(), headers={"accept": "application/json"}),
    }
    for path, reply in replies.items():
        assert reply.is_success
        reply.request.read()
        api[path]["POST"].validate_response(reply)
