"""The flags for a server behind a proxy."""

import time
from contextlib import suppress
from http.client import HTTPConnection

import httpx
import pytest
from support.pictures import png
from support.serving import served
from typer.testing import CliRunner

from ordfast.cli import app


def test_redirects_and_the_spec_keep_the_prefix_and_the_model_has_its_name(proxied):
    with httpx.Client(base_url=proxied, trust_env=False, follow_redirects=True) as client:
        reply = client.post("/grade/", content=png())
        assert (reply.status_code, reply.url) == (200, f"{proxied}/grade")
        assert client.get("/openapi.json").json()["servers"] == [{"url": "/clinic/knees"}]
        assert client.get("/v2/models/knee-grader/ready").json()["name"] == "knee-grader"
        assert client.get("/v2/models/calibrated/ready").status_code == 404


@pytest.mark.parametrize(
    "flag",
    "--name= --name=a/b --root-path=http://a/b --root-path=/../a --root-path=/a?b "
    "--keep-alive=0 --keep-alive=nan".split(),
)
def test_a_value_that_cannot_work_is_refused(flag):
    done = CliRunner().invoke(app, ["serve", "--port=0", flag])
    assert done.exit_code == 2 and f"{flag.partition('=')[0]} must" in done.output


def test_an_idle_connection_outlasts_the_timeout_but_a_slow_request_on_it_does_not(model):
    with served("--model", model, "--timeout=0.1", "--keep-alive=3600") as server:
        connection = HTTPConnection(*server.address, timeout=60)
        for pause in (0, 5.5):  # Past the default too.
            time.sleep(pause)
            connection.request("GET", "/v2/health/ready")
            assert connection.getresponse().read() == b'{"ready":true}'
        connection.sock.sendall(b"GET / HT")
        with connection.sock, suppress(ConnectionResetError):
            assert connection.sock.recv(99) == b""
