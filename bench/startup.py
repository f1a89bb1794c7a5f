"""From a cold process to its first grade."""

from __future__ import annotations

import statistics
import subprocess
import sys
import time
from collections.abc import Iterator

from .setting import Setting
from .timing import Row, Table

PYTHON = [sys.executable, "-P"]
# A child's own peak: `ru_maxrss` would start from that of the process which forked it.
_PEAK = "import atexit; atexit.register(lambda: print(open('/proc/self/status').read()))\n"
_STOCK = """import ordfast, torch, numpy, PIL.Image
model = ordfast.nn.load(sys.argv[1])
image = PIL.Image.open(sys.argv[2]).convert("RGB").resize([model.preprocessing.size] * 2)
model.predict(torch.from_numpy(numpy.array(image))[None])"""
COMMAND = "from ordfast.cli import main; main()"


def measure(code: str, *arguments: object) -> tuple[float, float]:
    """The seconds and the peak megabytes of a new Python process."""
    command = [*PYTHON, "-c", f"{_PEAK}import sys\n{code}", *map(str, arguments)]
    start = time.perf_counter()
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    return time.perf_counter() - start, int(done.stdout.split("VmHWM:")[1].split()[0]) / 1024


def run(setting: Setting) -> Iterator[Table]:
    def row(name: str, code: str, *arguments: object) -> Row:
        seconds, peaks = zip(
            *(measure(code, *arguments) for _ in range(setting.turns)), strict=True
        )
        return {"name": name, "median s": statistics.median(seconds), "peak MB": max(peaks)}

    photo, model = setting.photos[0], setting.own_model or setting.model("paper-pvt")
    grade = [COMMAND, "grade", photo, "--device", setting.device]
    rows = [
        row("import ordfast", "import ordfast"),
        row("first grade, built-in model, stock", _STOCK, "builtin:sharpness-v1", photo),
        row("first grade, built-in model, ordfast", *grade),
        row(f"first grade, {model.name}, stock", _STOCK, model, photo),
        row(f"first grade, {model.name}, ordfast", *grade, "--model", model),
    ]
    yield "A new process, with the files in the system's cache", rows
