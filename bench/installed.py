"""An installed ordfast, this one or another, in a process that holds nothing else."""

from __future__ import annotations

import hashlib
import os
import pickle
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from .timing import Entry, Row

COMMAND = "from ordfast.cli import main; main()"
ROOT = Path(__file__).parents[1]

_PRINT_PEAK = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))"


def digest(*parts: object) -> str:
    return hashlib.sha256(repr(parts).encode()).hexdigest()[:8]


def peak_megabytes(status: str) -> float:
    """From /proc/PID/status. `ru_maxrss` would start from the peak of the process's parent."""
    return int(status.rpartition("VmHWM:")[2].split()[0]) / 1024


def chosen(grader: Any) -> Row:
    """Columns that say what a `Grader`, or a `Worker`, runs on."""
    return {"back end": grader.backend, "precision": grader.precision}


@dataclass(frozen=True)
class Installed:
    name: str
    python: str

    def environment(self) -> dict[str, str]:
        environment = dict(os.environ)
        inherited = environment.get("PYTHONPATH") if self.python == sys.executable else None
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [inherited, str(ROOT / "tests")]))
        if "HIDE_AVX512" in environment:
            environment["LD_PRELOAD"] = environment["HIDE_AVX512"]
        return environment

    def run(self, code: str, *arguments: object) -> float:
        """Run `code` in a new process, and give that process's peak megabytes."""
        command = [self.python, "-P", "-c", f"{_PRINT_PEAK}\n{code}", *map(str, arguments)]
        done = subprocess.run(command, capture_output=True, text=True, env=self.environment())
        if done.returncode:
            raise RuntimeError(f"{self.name} failed:\n{done.stderr}")
        return peak_megabytes(done.stdout)


def new_process(installed: Installed, code: str, *arguments: object) -> Entry:
    """A contestant that runs `code` from a cold start each time."""

    def run() -> None:
        entry.notes["peak MB"] = installed.run(code, *arguments)

    entry = Entry(run)
    return entry


class Worker:
    """A `Grader` in its own process. `loading` holds the arguments of `ordfast.load`."""

    def __init__(self, installed: Installed, **loading: Any) -> None:
        self.process = subprocess.Popen(
            [installed.python, "-P", Path(__file__).with_name("worker.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=installed.environment(),
        )
        self._name = installed.name
        self.backend, self.precision, self.description = self._ask(loading)

    def predict(self, images: Any, **options: Any) -> int:
        """How many rows there were."""
        return self._ask(("predict", images, options))

    def answers(self, images: Any, **options: Any) -> tuple[list[int], list[float]]:
        return self._ask(("answers", images, options))

    def preprocess(self, images: list[Path]) -> None:
        self._ask(("preprocess", images, {}))

    def _ask(self, request: object) -> Any:
        pickle.dump(request, self.process.stdin)
        self.process.stdin.flush()
        try:
            return pickle.load(self.process.stdout)
        except EOFError:
            raise RuntimeError(f"{self._name} failed: its traceback is on stderr") from None

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.communicate()
