"""From a new process to its first grade, with warm caches."""

import pytest

from ordfast.model.folder import ModelFolder

from . import rivals
from .installed import COMMAND, chosen, new_process
from .setting import OURS

pytestmark = pytest.mark.long

_READ = """import sys, numpy, PIL.Image
model, photo, size, *rest = sys.argv[1:]
pixels = numpy.array(PIL.Image.open(photo).convert("RGB").resize([int(size)] * 2))[None]
"""
_STOCK = "import ordfast, torch; ordfast.nn.load(model).predict(torch.from_numpy(pixels))"
_OPENVINO = """sys.modules["openvino.tools.ovc"] = None  # Its import reports usage.
import openvino
settings = dict(zip(["INFERENCE_PRECISION_HINT", "CACHE_DIR"], rest))
openvino.Core().compile_model(model, "CPU", settings)(pixels)"""


def test_import(setting, race):
    entries = {one.name: new_process(one, "import ordfast") for one in setting.installs}
    race("`import ordfast`, with Python's own start", entries)


def test_first_grade(setting, race, name, precision):
    model, photo, entries = setting.model(name), setting.photos[0], {}
    size = ModelFolder(model).spec.preprocessing.size
    if setting.wants("stock PyTorch") and precision == "auto":
        entries["stock PyTorch"] = new_process(OURS, _READ + _STOCK, model, photo, size)
    if setting.wants("OpenVINO") and not setting.on_gpu:
        theirs = setting.rivals_precision(precision)
        graph = rivals.for_openvino(model, setting, theirs)
        settings = rivals.openvino_hint(theirs), setting.work / "openvino-cache"
        entries[f"OpenVINO, whole model, {theirs}"] = new_process(
            OURS, _READ + _OPENVINO, graph, photo, size, *settings
        )
    for installed in setting.installs:
        options = {
            "model": setting.stored(installed, model, precision),
            "device": setting.device,
            "precision": precision,
            "threads": setting.threads,
        }
        flags = [f"--{option}={value}" for option, value in options.items()]
        entries[installed.name] = new_process(installed, COMMAND, "grade", photo, *flags)
        with setting.start(installed, model, precision) as worker:
            entries[installed.name].notes |= chosen(worker)
    race(f"{name}, {precision}: the first grade in a new process", entries)
