"""The C++ under AddressSanitizer and UBSan."""

import os
import subprocess
import sys

import pytest
from hypothesis import settings
from support.builds import ROOT, cmake_build


@pytest.fixture(scope="module")
def build():
    return cmake_build("sanitized", CMAKE_CXX_FLAGS="-O1", ORDFAST_SANITIZE="ON")


def test_the_cpp_tests_are_clean(build):
    done = subprocess.run(build / "native_tests", capture_output=True, text=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, "0 failures\n", "")


def test_wrong_arguments_are_refused_with_no_bad_access_or_huge_allocation(build):
    # Python is linked to neither, and the first has to be loaded before all else.
    runtimes = [
        subprocess.check_output(["c++", f"-print-file-name={name}.so"], text=True).strip()
        for name in ("libasan", "libstdc++")
    ]
    environment = os.environ | {
        "LD_PRELOAD": " ".join(runtimes),
        "ASAN_OPTIONS": "detect_leaks=0:max_allocation_size_mb=256",
        "PYTHONPATH": str(ROOT / "tests"),
    }
    rounds = 8 * settings().max_examples
    command = [sys.executable, ROOT / "tests/fuzz/native_arguments.py", build, str(rounds)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert (done.returncode, done.stderr) == (0, "")
    assert min(map(int, done.stdout.split())) > rounds / 8
