"""Starting a grading job, and stopping it part of the way."""

import subprocess
import time
from contextlib import contextmanager
from pathlib import Path

from .commands import ORDFAST


def rows_saved(output):
    try:
        segments = Path(f"{output}.partial").glob("rows-*")
        return sum(segment.read_bytes().count(b"\n") for segment in segments)
    except FileNotFoundError:  # It has just finished.
        return 0


@contextmanager
def running(arguments, output, rows, within=(), **options):
    """The process of `ordfast grade ... -o output --resume`, once it has saved that many rows."""
    command = [*within, *ORDFAST, "grade", *map(str, arguments), "-o", str(output), "--resume"]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True, **options) as job:
        try:
            deadline = time.monotonic() + 200
            while job.poll() is None and rows_saved(output) < rows:
                assert time.monotonic() < deadline
                time.sleep(0.005)
            yield job
        finally:
            job.kill()
