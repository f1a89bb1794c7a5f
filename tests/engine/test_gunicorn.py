"""Under `gunicorn --preload`, whose workers are forked from the process that imported the app."""

import http.client
import os
import socket
import subprocess
import sys

import pytest
from support.builds import ROOT

APP = """
import ordfast
{at_import}

def app(environ, start_response):
    try:
        answer = ordfast.predict({image!r})[0].grade
    except ordfast.BackendError as error:
        answer = str(error)
    start_response("200 OK", [])
    return [answer.encode()]
"""


@pytest.mark.parametrize(
    ("at_import", "answer"),
    [
        ("", "sharp"),
        ("grader = ordfast.load()", "this process was forked after a model was loaded"),
    ],
    ids=["loaded in the worker", "loaded before the fork"],
)
def test_workers_answer_and_shut_down(tmp_path, at_import, answer):
    image = str(ROOT / "samples/rings-sharp.jpg")
    (tmp_path / "service.py").write_text(APP.format(at_import=at_import, image=image))
    with socket.create_server(("127.0.0.1", 0)) as listener:
        # A worker that hangs is killed only after this test has given up.
        options = f"--preload --graceful-timeout=100 --timeout=100 --bind=fd://{listener.fileno()}"
        server = subprocess.Popen(
            [sys.executable, "-m", "gunicorn", *options.split(), "service:app"],
            cwd=tmp_path,
            env=os.environ | {"HOME": str(tmp_path)},
            pass_fds=[listener.fileno()],
            stderr=subprocess.PIPE,
            text=True,
        )
        try:
            client = http.client.HTTPConnection(*listener.getsockname(), timeout=90)
            client.request("GET", "/")
            assert client.getresponse().read().decode().startswith(answer)
        finally:
            server.terminate()
            log = server.communicate(timeout=90)[1]
    assert server.returncode == 0
    assert "Worker exiting" in log
    assert "[ERROR]" not in log  # Which is how it reports a worker's SIGSEGV.
