"""python scripts/install.py VENV [EXTRAS]: what `make` runs to install this checkout into VENV.

It builds for this machine alone, repeats only the steps whose inputs have changed, and says what
it is doing. It needs nothing but Python.
"""

from __future__ import annotations

import hashlib
import os
import platform
import shutil
import subprocess
import sys
import time
import tomllib
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
SECONDS_BETWEEN_LINES = 5


class Step(NamedTuple):
    """It is done if the file `stamp`, in the environment, holds the digest of `inputs`."""

    doing: str
    command: list[str]
    stamp: Path
    inputs: object

    @property
    def digest(self) -> str:
        return hashlib.sha256(repr(self.inputs).encode()).hexdigest()

    def is_done(self) -> bool:
        return self.stamp.exists() and self.stamp.read_text() == self.digest

    def run(self, environment: dict[str, str]) -> None:
        self.stamp.unlink(missing_ok=True)
        done = subprocess.run(
            self.command,
            cwd=ROOT,
            env=environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            errors="replace",
        )
        if done.returncode:
            sys.exit(f"{done.stdout}\nThat went wrong while {self.doing}.")
        self.stamp.write_text(self.digest)


def run_together(steps: Sequence[Step], environment: dict[str, str], start: float) -> None:
    with ThreadPoolExecutor() as pool:
        tasks = {pool.submit(s.run, environment): s for s in steps if not s.is_done()}
        while running := [task for task in tasks if not task.done()]:
            doing = " and ".join(tasks[task].doing for task in running)
            print(f"[{time.monotonic() - start:3.0f} s] {doing}", file=sys.stderr, flush=True)
            wait(running, SECONDS_BETWEEN_LINES)
        for task in tasks:
            task.result()


def machine() -> list[str]:
    """What the build depends on, besides its sources."""
    facts = [platform.machine(), str(ROOT), str(shutil.which("nvcc"))]
    facts += [os.environ.get(name, "") for name in ("ORDFAST_CUDA", "ORDFAST_CUDA_ARCHS")]
    if (cpus := Path("/proc/cpuinfo")).exists():
        facts += sorted(
            {line for line in cpus.read_text().splitlines() if line.startswith("flags")}
        )
    if shutil.which("nvidia-smi"):
        facts.append(subprocess.run(["nvidia-smi", "-L"], capture_output=True, text=True).stdout)
    return facts


def sources() -> list[tuple[str, int]]:
    files = [ROOT / name for name in ("pyproject.toml", "setup.py", "CMakeLists.txt")]
    files += sorted(file for file in (ROOT / "csrc").rglob("*") if file.is_file())
    return [(str(file), file.stat().st_mtime_ns) for file in files]


def install(venv: Path, extras: Sequence[str]) -> None:
    start, settings = time.monotonic(), tomllib.loads((ROOT / "pyproject.toml").read_text())
    tools, libraries = settings["build-system"]["requires"], settings["project"]["dependencies"]
    optional = settings["project"]["optional-dependencies"]
    more = [requirement for extra in extras for requirement in optional[extra]]
    python = str(venv / "bin/python")
    pip = [python, "-m", "pip", "install"]
    environment = os.environ | {
        "PATH": os.pathsep.join([str(venv / "bin"), os.environ["PATH"]]),
        "ORDFAST_TARGET": "native",
        "ORDFAST_BUILD_DIR": str(venv / "ordfast-build"),
    }

    def step(name: str, doing: str, command: list[str], inputs: object) -> Step:
        return Step(doing, command, venv / f".ordfast-{name}", inputs)

    if not Path(python).exists():
        create = [sys.executable, "-m", "venv", str(venv)]
        run_together([step("made", f"making {venv}", create, start)], environment, start)
    # Python compiles the few modules that are used when they are, which is far quicker.
    quick = [*pip, "--no-compile"]
    getting_tools = step("tools", "installing the build tools", [*quick, *tools], tools)
    getting_libraries = step("libraries", "installing libraries", [*quick, *libraries], libraries)
    build = [*pip, "--no-build-isolation", "--no-deps", "--editable", "."]
    building = step("built", "compiling ordfast for this machine", build, (sources(), machine()))
    if not any((ROOT / "ordfast").glob("_native.*")):  # As after `git clean`.
        building.stamp.unlink(missing_ok=True)
    run_together([getting_tools], environment, start)
    run_together([getting_libraries, building], environment, start)
    if more:
        doing = "installing PyTorch and the other extras, which are large"
        getting_more = step("extras", doing, [*pip, *libraries, *more], (libraries, more))
        run_together([getting_more], environment, start)


if __name__ == "__main__":
    install(Path(sys.argv[1]).absolute(), sys.argv[2:])
