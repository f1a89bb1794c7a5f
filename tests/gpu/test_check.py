"""`make gpu-check` keeps what it has when a step runs out of time."""

import json
import runpy
import sys
import time

from support.builds import ROOT

STUCK = """
import time

def test_quick(record_property):
    record_property("A table", [{"median ms": 2}])

def test_wrong():
    assert 1 + 1 == 3

def test_that_hangs():
    time.sleep(600)
"""


def test_a_step_that_hangs_leaves_its_results_and_where_it_was(tmp_path):
    check = runpy.run_path(ROOT / "scripts/gpu_check.py")["Check"](tmp_path, tmp_path, False)
    (tmp_path / "test_stuck.py").write_text(STUCK)
    pytest = [sys.executable, "-P", "-m", "pytest", "--disable-plugin-autoload"]
    stuck = check.start([*pytest, "-p", "support.journal", tmp_path / "test_stuck.py"])
    while stuck.poll() is None and "test_wrong" not in read(check.results):
        time.sleep(0.05)
    time.sleep(1)  # For the next test to begin.
    check.start, check.deadline = lambda command: stuck, time.monotonic()

    assert not check.run("stuck", ["it has begun"])
    quick, wrong, _, step = map(json.loads, read(check.results).splitlines())
    assert (quick["outcome"], quick["tables"]) == ("passed", {"A table": [{"median ms": 2}]})
    assert wrong["outcome"] == "failed" and "assert 1 + 1 == 3" in wrong["why"]
    assert (step["step"], step["outcome"]) == ("stuck", "timed out")
    assert "in test_that_hangs" in check.log.read_text()
    assert check.failed and stuck.poll() is not None


def read(file):
    return file.read_text() if file.exists() else ""
