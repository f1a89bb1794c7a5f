"""Running the command line as a user does."""

import csv
import io
import subprocess
import sys

ORDFAST = [sys.executable, "-P", "-m", "ordfast"]


def ordfast(*arguments, status=0, **options):
    done = subprocess.run(
        [*ORDFAST, *map(str, arguments)], capture_output=True, timeout=300, **options
    )
    done.stdout, done.stderr = done.stdout.decode(), done.stderr.decode()
    assert done.returncode == status, done.stderr
    assert "Traceback" not in done.stderr, done.stderr
    return done


def python(code, **options):
    done = subprocess.run(
        [sys.executable, "-P", "-c", code], capture_output=True, text=True, timeout=300, **options
    )
    assert done.returncode == 0, done.stderr
    return done


def rows_of(text):
    return list(csv.DictReader(io.StringIO(text, newline="")))
