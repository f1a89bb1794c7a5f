"""Build for this machine's GPU, and test and time it, the most telling things first.

It needs no network. Each result is added to OUT/results.jsonl as it comes, and all output to
OUT/log.txt, so a check that is cut off keeps what it has. It exits 1 if a step fails.
"""

from __future__ import annotations

import argparse
import importlib.util
import json
import os
import resource
import shutil
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

ROOT = Path(__file__).resolve().parents[1]
PYTHON = [sys.executable, "-P"]
NEEDED = "torch torchvision timm onnx onnxscript pytest hypothesis pybind11 typer".split()
FROM_WHEELS = ["msgspec", "simplejpeg"]  # The needs that PyTorch machines tend to lack.
PURE_SOURCES = {"ordfast": "ordfast", "train": "ordfast/train"}
TESTS = "tests/gpu/test_on_a_gpu.py"
JPEGS = "bench/test_grading.py::test_throughput"
# The emulator is slow, and has neither a profiler nor CUDA tensors.
EMULATED = "odd-sizes or captures or (several_threads and fp16) or oblong or loads or spoiled"
SANITIZED = "float64 and (odd-sizes or deepest-tree or (a-full-batch and all-nodes-fp16))"
EXPORT = """
import pathlib, sys
root, work, name, grades = sys.argv[1:]
sys.path.append(root)
from bench.setting import OURS, written_model
written_model(pathlib.Path(work), name, int(grades), OURS)
"""


class Step(NamedTuple):
    """`share` is of the time after the build. What a step leaves of its own goes to the next."""

    share: int
    tests: str
    words: str = ""  # For pytest's -k.
    models: Sequence[tuple[str, int]] = ()  # The benchmarks' names, and their grades.
    sanitizer: str = ""


STEPS = {
    "kernel": Step(9, TESTS, "kernel or launch"),
    "kernel-times": Step(9, "bench/test_kernel.py"),
    "memcheck": Step(7, TESTS, SANITIZED, sanitizer="memcheck"),
    "back-ends": Step(14, TESTS, "not (kernel or launch)"),
    "default-jpegs": Step(11, JPEGS, "auto and default", [("default", 8)]),
    "table-3": Step(13, "bench/test_paper.py", "", [("paper-vgg", 8), ("paper-vgg", 2)]),
    "racecheck": Step(7, TESTS, SANITIZED, sanitizer="racecheck"),
    "papers-jpegs": Step(16, JPEGS, "auto and paper", [("paper-vgg", 8), ("paper-pvt", 8)]),
}


class Check:
    def __init__(self, out: Path, work: Path, emulated: bool) -> None:
        self.work, self.emulated, self.failed = work, emulated, False
        self.site = work / "site"  # The package as it would be installed, apart from any other.
        self.results, self.log = out / "results.jsonl", out / "log.txt"
        self.deadline = time.monotonic()
        self.started: list[subprocess.Popen[bytes]] = []
        self.exports: list[subprocess.Popen[bytes]] = []
        self.environment = os.environ | {
            "PYTHONPATH": os.pathsep.join(map(str, (self.site, ROOT / "tests"))),
            "PYTHONUNBUFFERED": "1",
            "PYTHONFAULTHANDLER": "1",
            "ORDFAST_CACHE_DIR": str(work / "cache"),
            "ORDFAST_TEST_JOURNAL": str(self.results),
        }

    def record(self, **facts: Any) -> None:
        with self.results.open("a") as stream:
            print(json.dumps(facts), file=stream)

    def start(self, command: Sequence[object]) -> subprocess.Popen[bytes]:
        with self.log.open("ab") as log:
            process = subprocess.Popen(
                list(map(str, command)),
                cwd=ROOT,
                env=self.environment,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self.started.append(process)
        return process

    def run(self, name: str, *commands: Sequence[object], after: Sequence[Any] = ()) -> bool:
        """Each in turn, until one fails, once the processes `after` have ended."""
        print(f"== {name}", flush=True)
        self.record(step=name, outcome="started")
        began, outcome, running = time.monotonic(), "passed", None
        try:
            for process in after:
                process.wait(self.deadline - time.monotonic())
            for command in commands:
                running = self.start(command)
                if running.wait(self.deadline - time.monotonic()):
                    outcome = "failed"
                    break
        except subprocess.TimeoutExpired:
            outcome = "timed out"
            if running:
                end(running, signal.SIGABRT)  # Python then prints where each thread is.
        self.record(step=name, outcome=outcome, seconds=round(time.monotonic() - began))
        print(f"== {name}: {outcome}", flush=True)
        self.failed |= outcome != "passed"
        return outcome == "passed"

    def build(self, target: str | None) -> bool:
        """With no target, for the emulator."""
        import pybind11

        shutil.rmtree(self.site, ignore_errors=True)
        for source, place in PURE_SOURCES.items():
            shutil.copytree(ROOT / source, self.site / place, ignore=shutil.ignore_patterns("*.so"))
        folder = self.work / f"cmake-{target or 'emulated'}"
        settings = {
            "CMAKE_BUILD_TYPE": "Release",
            "CMAKE_LIBRARY_OUTPUT_DIRECTORY": self.site / "ordfast",
            "Python_EXECUTABLE": sys.executable,
            "pybind11_DIR": pybind11.get_cmake_dir(),
            "ORDFAST_PORTABLE": "ON",  # No step runs a model on the CPU's kernels.
        }
        if target:
            nvcc = shutil.which("nvcc")
            settings["ORDFAST_NVCC"] = os.path.realpath(nvcc or sys.exit("nvcc isn't on the PATH"))
            settings["ORDFAST_CUDA_ARCHS"] = target
        else:
            settings["ORDFAST_EMULATE_CUDA"] = "ON"
        definitions = [f"-D{name}={value}" for name, value in settings.items()]
        commands: list[Sequence[object]] = [
            ["cmake", "-G", "Ninja", "-S", ROOT, "-B", folder, *definitions],
            ["cmake", "--build", folder],
            # Or the tests would skip, and pass.
            [*PYTHON, "-c", "from ordfast.engine import gpu; exit(gpu.why_unavailable(0))"],
        ]
        if lacking := missing(FROM_WHEELS):
            offline = ["--no-index", "--no-deps", "--find-links", ROOT / "wheels"]
            commands.insert(
                0, [*PYTHON, "-m", "pip", "install", *offline, "-t", self.site, *lacking]
            )
        built = self.run("build", *commands)
        if self.emulated:  # For every process, the benchmarks' workers too.
            (self.site / "sitecustomize.py").write_text("import support.emulated_torch\n")
        return built

    def export(self, models: Sequence[tuple[str, int]]) -> None:
        """Starts on the benchmarks' models, which need only the CPU, beside the first steps."""
        for name, grades in () if self.emulated else dict.fromkeys(models):
            command = [*PYTHON, "-c", EXPORT, ROOT, self.work, name, grades]
            self.exports.append(self.start(command))

    def take(self, name: str, step: Step) -> None:
        words, under = step.words, []
        # With `append`, the working tree doesn't hide the package that was built here.
        options = ["-v", "-p", "support.journal", "--import-mode=append", step.tests]
        if step.sanitizer and (self.emulated or not shutil.which("compute-sanitizer")):
            self.record(step=name, outcome="skipped", why="it needs compute-sanitizer and a GPU")
            print(f"== {name}: skipped", flush=True)
            return
        if step.sanitizer:
            under = ["compute-sanitizer", f"--tool={step.sanitizer}", "--error-exitcode=1"]
        if step.tests != TESTS:
            options += ["--device=cuda:0", f"--work={self.work}", "--leave-out=greedy"]
            options += ["--smoke", "--turns=1", "--threads=1"] if self.emulated else []
        if self.emulated:
            words = {TESTS: f"({words}) and ({EMULATED})", JPEGS: "auto"}.get(step.tests, words)
        # A host that is busy exporting would slow the timings that it has a part in.
        exports = self.exports if step.models else []
        self.run(name, [*under, *PYTHON, "-m", "pytest", *options, "-k", words], after=exports)


def end(process: subprocess.Popen[bytes], first: signal.Signals = signal.SIGTERM) -> None:
    """It and all that it started."""
    for number in (first, signal.SIGKILL):
        with suppress(ProcessLookupError, subprocess.TimeoutExpired):
            os.killpg(process.pid, number)
            process.wait(2)


def missing(modules: Sequence[str]) -> list[str]:
    return [name for name in modules if not importlib.util.find_spec(name)]


def show(log: Path, start: int) -> None:
    """Copies what is added to it to the terminal."""
    with log.open("rb") as stream:
        stream.seek(start)
        while True:
            os.write(sys.stdout.fileno(), stream.read())
            time.sleep(0.05)


def parse() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("--out", type=Path, default=ROOT / "build/gpu-check/results", help="the results' folder")
    add("--work", type=Path, default=ROOT / "build/gpu-check", help="where the build is kept")
    add("--only", nargs="+", choices=STEPS, default=list(STEPS), help="these steps alone")
    add("--seconds", type=float, help="for the whole check: 570, or with --emulate 3,000")
    add("--emulate", action="store_true", help="a rehearsal with no GPU, whose times mean nothing")
    return parser.parse_args()


def main() -> None:
    options, began = parse(), time.monotonic()
    os.environ["PATH"] += os.pathsep + "/usr/local/cuda/bin"
    out, work = options.out.resolve(), options.work.resolve()
    check = Check(out, work / "emulated" if options.emulate else work, options.emulate)
    if lacking := missing(NEEDED):
        sys.exit(f"{sys.executable} lacks {', '.join(lacking)}")
    if (lacking := missing(FROM_WHEELS)) and not (ROOT / "wheels").is_dir():
        sys.exit(f"{sys.executable} lacks {', '.join(lacking)}: bring what `make wheels` downloads")
    import torch

    gpu = target = None
    if not options.emulate:
        if not torch.cuda.is_available():
            sys.exit("PyTorch finds no GPU. --emulate rehearses the check without one")
        gpu, target = (
            torch.cuda.get_device_name(),
            "{}{}".format(*torch.cuda.get_device_capability()),
        )
    out.mkdir(parents=True, exist_ok=True)
    check.log.touch()
    check.record(gpu=gpu, emulated=options.emulate, torch=torch.__version__, began=time.ctime())
    threading.Thread(target=show, args=[check.log, check.log.stat().st_size], daemon=True).start()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    signal.signal(signal.SIGTERM, lambda *_: sys.exit("The check was ended"))

    steps = {name: step for name, step in STEPS.items() if name in options.only}
    last = began + (options.seconds or (3000 if options.emulate else 570))
    try:
        check.deadline = last  # Nothing can run without the build, so it takes what it needs.
        if check.build(target):
            check.export([model for step in steps.values() for model in step.models])
            check.deadline = time.monotonic()
            seconds_a_share = (last - check.deadline) / sum(step.share for step in steps.values())
            for name, step in steps.items():
                check.deadline += step.share * seconds_a_share
                check.take(name, step)
    finally:
        for process in check.started:
            end(process)
    time.sleep(0.1)  # For the end of the log to be shown.
    print(f"The results are in {out}")
    sys.exit(check.failed)


if __name__ == "__main__":
    main()
