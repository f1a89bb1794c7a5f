"""`ordfast serve` in a process of its own, on loopback."""

import os
import re
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

from .commands import ORDFAST


@contextmanager
def served(*flags, token="", port=0):
    """Its `url`, `address`, `process`, `log`, and the `scratch` folder that it has for a /tmp."""
    with tempfile.TemporaryDirectory() as folder:
        log, scratch = Path(folder, "log"), Path(folder, "scratch")
        scratch.mkdir()
        environment = os.environ | {"ORDFAST_TOKEN": token, "TMPDIR": str(scratch)}
        command = [*ORDFAST, "serve", f"--port={port}", "--device=cpu", *map(str, flags)]
        with log.open("w") as stream:
            process = subprocess.Popen(command, stdout=stream, stderr=stream, env=environment)
        try:
            deadline = time.monotonic() + 200
            while not (
                found := re.search(r"Serving on (http://(127.0.0.1):(\d+))", log.read_text())
            ):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text()
                time.sleep(0.05)
            address = found[2], int(found[3])
            yield SimpleNamespace(
                url=found[1], address=address, process=process, log=log, scratch=scratch
            )
            assert "Traceback" not in log.read_text(), log.read_text()
        finally:
            process.kill()
            process.wait()


def begin(address, headers, body=b""):
    """A connection on which the start of a POST to /grade has been sent."""
    connection = socket.create_connection(address, timeout=60)
    lines = ["POST /grade HTTP/1.1", "Host: localhost", *headers, "", ""]
    connection.sendall("\r\n".join(lines).encode() + body)
    return connection


def status_of(connection):
    return int(connection.recv(12, socket.MSG_WAITALL).split()[1])
