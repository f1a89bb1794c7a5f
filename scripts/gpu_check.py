"""Build for this machine's GPU, test and time it, and write one results file. It needs no network.

Anything that can't run here is listed under `skipped`. It exits 1 if a step fails.
With --emulate it rehearses the steps on the emulator, with tiny models: its times mean nothing.
"""

from __future__ import annotations

import argparse
import importlib.util
import json
import os
import shutil
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

ROOT = Path(__file__).resolve().parents[1]
WORK = ROOT / "build/gpu-check"
SITE = WORK / "site"  # The package as it would be installed, apart from any other copy.
PYTHON = [sys.executable, "-P"]
NEEDED = "torch torchvision timm onnx onnxscript pytest hypothesis pybind11 typer".split()
FROM_WHEELS = ["msgspec", "simplejpeg"]  # The needs that PyTorch machines tend to lack.
PURE_SOURCES = {"ordfast": "ordfast", "train": "ordfast/train"}
# With `append`, the working tree doesn't hide the package that was built here.
BENCHMARKS = [
    "bench/test_paper.py",
    *(f"bench/test_decoder.py::test_decoder[8-{batch}]" for batch in (1, 32)),
    "--import-mode=append",
    "--device=cuda:0",
]
# The emulator is slow, and has neither a profiler nor CUDA tensors.
EMULATED = "(float64 and odd-sizes) or (several_threads and fp16)"
SANITIZED = "float64 and (odd-sizes or deepest-tree)"

results: dict[str, Any] = {"steps": {}, "skipped": []}
deadline = time.monotonic() + 570


def step(name: str, *command: object, most_seconds: float = 300) -> bool:
    """Run a command, within what is left of ten minutes."""
    print(f"== {name}", flush=True)
    environment = os.environ | {
        "PYTHONPATH": os.pathsep.join(map(str, (SITE, ROOT, ROOT / "tests")))
    }
    start = time.monotonic()
    limit = f"{max(1, min(most_seconds, deadline - start)):.0f}"
    if results["emulated"]:
        limit = "1200"  # The emulator is slow, and no card is being paid for.
    status = subprocess.run(
        ["timeout", limit, *map(str, command)], cwd=ROOT, env=environment
    ).returncode
    outcome = {0: "passed", 124: "timed out"}.get(status, "failed")
    results["steps"][name] = {"outcome": outcome, "seconds": round(time.monotonic() - start)}
    return status == 0


def build(target: str | None) -> bool:
    """With no target, for the emulator."""
    import pybind11

    shutil.rmtree(SITE, ignore_errors=True)
    for source, place in PURE_SOURCES.items():
        shutil.copytree(ROOT / source, SITE / place, ignore=shutil.ignore_patterns("*.so"))
    if missing := [name for name in FROM_WHEELS if not importlib.util.find_spec(name)]:
        offline = ["--no-index", "--no-deps", "--find-links", ROOT / "wheels", "--target", SITE]
        if not step("install from wheels/", *PYTHON, "-m", "pip", "install", *offline, *missing):
            sys.exit(
                f"{sys.executable} lacks {', '.join(missing)}: run `make wheels` where there is a "
                "network, and bring wheels/"
            )
    nvcc = shutil.which("nvcc") or shutil.which("nvcc", path="/usr/local/cuda/bin")
    settings = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_LIBRARY_OUTPUT_DIRECTORY": SITE / "ordfast",
        "Python_EXECUTABLE": sys.executable,
        "pybind11_DIR": pybind11.get_cmake_dir(),
    }
    if target:
        settings["ORDFAST_NVCC"] = os.path.realpath(nvcc or sys.exit("nvcc isn't on the PATH"))
        settings["ORDFAST_CUDA_ARCHS"] = target
    else:
        settings["ORDFAST_EMULATE_CUDA"] = "ON"
    folder = WORK / ("cmake" if target else "cmake-emulated")
    definitions = [f"-D{name}={value}" for name, value in settings.items()]
    configure = ["cmake", "-G", "Ninja", "-S", ROOT, "-B", folder, *definitions]
    return step("configure", *configure) and step("build", "cmake", "--build", folder)


def run_tests(name: str, *arguments: str, under: tuple[str, ...] = (), most_seconds: float) -> None:
    report = WORK / "tests.xml"
    report.unlink(missing_ok=True)
    pytest = [*PYTHON, "-m", "pytest", "-q", f"--junitxml={report}"]
    step(name, *under, *pytest, *arguments, most_seconds=most_seconds)
    if report.exists():
        cases = list(ElementTree.parse(report).iter("testcase"))
        results["steps"][name]["tests"] = Counter(
            case[0].tag if len(case) else "passed" for case in cases
        )
        reasons = Counter(skip.get("message") for case in cases for skip in case.iter("skipped"))
        results["skipped"] += [f"{count} of the {name}: {why}" for why, count in reasons.items()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--emulate", action="store_true")
    emulate = parser.parse_args().emulate
    if missing := [name for name in NEEDED if not importlib.util.find_spec(name)]:
        sys.exit(f"{sys.executable} lacks {', '.join(missing)}")
    import torch

    gpu = torch.cuda.get_device_name() if torch.cuda.is_available() and not emulate else None
    results.update(gpu=gpu, emulated=emulate, torch=torch.__version__)
    target = "{}{}".format(*torch.cuda.get_device_capability()) if gpu else "90"
    if build(None if emulate else target):
        on_a_gpu, timings = "tests/gpu/test_on_a_gpu.py", WORK / "bench.json"
        tests, benchmarks = (
            [on_a_gpu, "tests/gpu/test_binary.py"],
            [*BENCHMARKS, f"--out={timings}"],
        )
        if emulate:
            stand_in = ["-p", "support.emulated_torch"]
            tests = [on_a_gpu, *stand_in, "-k", EMULATED]
            benchmarks += [*stand_in, "--smoke", "--turns=1", "--threads=1", f"--work={WORK}/bench"]
        run_tests("GPU tests", *tests, most_seconds=200)
        if gpu or emulate:
            timings.unlink(missing_ok=True)
            run_tests("benchmarks", *benchmarks, most_seconds=300)
            if timings.exists():
                results["benchmarks"] = json.loads(timings.read_text())
        else:
            results["skipped"].append("the GPU benchmarks: there is no GPU")
        for tool in ("memcheck", "racecheck"):
            if gpu and shutil.which("compute-sanitizer"):
                under = ("compute-sanitizer", f"--tool={tool}", "--error-exitcode=1")
                run_tests(tool, on_a_gpu, "-k", SANITIZED, under=under, most_seconds=90)
            else:
                results["skipped"].append(f"{tool}: it needs compute-sanitizer and a GPU")
    file = ROOT / "bench/results/gpu-check.json" if gpu else WORK / "gpu-check.json"
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(results, indent=1) + "\n")
    print(*(f"Skipped {what}" for what in results["skipped"]), f"Wrote {file}", sep="\n")
    sys.exit(any(done["outcome"] != "passed" for done in results["steps"].values()))


if __name__ == "__main__":
    main()
