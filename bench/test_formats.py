"""A clinic's own formats: reading one file, and the whole job with the default model."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

import pytest
import torch
from support.pictures import difference

from ordfast.images import preprocess
from ordfast.model.folder import ModelFolder

from . import rivals
from .setting import OURS
from .timing import Entry

clinic_files = pytest.importorskip("bench.clinic_files")
readers = pytest.importorskip("bench.readers")

pytestmark = [pytest.mark.long, pytest.mark.parametrize("file", clinic_files.FILES)]


@pytest.fixture
def path(setting, file):
    return clinic_files.written(file, setting.work / "formats", 0.2 if setting.smoke else 1)


def ours_and_the_rival(setting, start, **loading):
    """Each reads as its own training would have had it."""
    return {
        one.name: start(one, setting.model("default", writer=one), **loading)
        for one in setting.installs
    }


def test_format_reading(setting, race, start, path):
    settings = ModelFolder(setting.model("default", writer=OURS)).spec.preprocessing
    entries, ours = {}, preprocess(path, settings)
    for name, read in readers.readers_of(path.name).items():
        gap = difference(read(path, settings.size), ours)
        assert gap < 3, f"{name} gives other pixels"
        entries[name] = Entry(partial(read, path, settings.size), {"from ours, of 255": float(gap)})
    for name, worker in ours_and_the_rival(setting, start, threads=1).items():
        entries[name] = Entry(partial(worker.preprocess, [path]))
    race(f"Reading {path.name} to {settings.size} pixels, on one thread", entries)


def test_format_job(setting, race, start, path):
    model, precision = setting.model("default"), setting.best_float
    if setting.on_gpu:
        pytest.skip("the rival is OpenVINO")
    size = ModelFolder(model).spec.preprocessing.size
    paths = [path] * setting.threads * (4 if "jpeg2000" in path.name else 16)
    name, read = next(iter(readers.readers_of(path.name).items()))
    network = rivals.openvino(model, setting, precision, False, 1)

    def grade(path):
        return network(torch.from_numpy(read(path, size)[None]))

    with ThreadPoolExecutor(setting.threads) as pool:
        entries = {f"{name} and OpenVINO, {precision}": Entry(lambda: list(pool.map(grade, paths)))}
        for name, worker in ours_and_the_rival(setting, start).items():
            entries[name] = Entry(partial(worker.predict, paths))
        race(f"default: {len(paths)} of {path.name} to rows", entries, len(paths))
