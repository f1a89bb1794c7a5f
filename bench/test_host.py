"""What the host adds around the encoder: reading, Python's lock, and filling a GPU's batches."""

import re
import shutil
import subprocess
import sysconfig
import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import numpy as np
import pytest
from PIL import Image
from support.engines import StandInGpu, grader_on
from support.pictures import difference, encoded

from ordfast.images import preprocess
from ordfast.model.folder import ModelFolder
from ordfast.model.spec import Preprocessing

from .setting import photograph
from .timing import Entry

pytestmark = pytest.mark.long

_SAMPLES_A_SECOND = 500


@pytest.fixture(scope="module")
def small_jpegs(setting, tmp_path_factory):
    """A folder of JPEGs of 64 pixels a side, and their number."""
    folder, count = tmp_path_factory.mktemp("small"), 128 if setting.smoke else 2000
    images = [encoded(photograph(seed, (64, 64)), "JPEG", quality=85) for seed in range(100)]
    for number in range(count):
        (folder / f"{number:04}.jpg").write_bytes(images[number % 100])
    return folder, count


def test_tiny_model(setting, race, start, small_jpegs):
    (folder, count), model = small_jpegs, setting.model("tiny")
    workers = {one.name: start(one, model) for one in setting.installs}
    entries = {name: Entry(partial(worker.predict, folder)) for name, worker in workers.items()}
    assert [entry.run() for entry in entries.values()] == [count] * len(entries)
    race(f"A tiny model on a folder of {count:,} small JPEGs", entries, count)


def test_python_lock(setting, race, start, small_jpegs, tmp_path):
    """On one thread, which leaves a core for py-spy to sample from."""
    (folder, count), model = small_jpegs, setting.model("tiny")
    workers = {one.name: start(one, model, threads=1) for one in setting.installs}
    entries = {name: Entry(partial(worker.predict, folder)) for name, worker in workers.items()}
    rows = race("The same on one thread, and its time under Python's lock", entries, count)
    for name, worker in workers.items():
        share = share_under_lock(worker, folder, 2 * race.turns or 1, tmp_path / "samples")
        rows[name]["under the lock %"] = 100 * share
        if race.turns:
            rows[name]["µs an image under it"] = 1e6 * share / rows[name]["images/s"]


def share_under_lock(worker, folder, seconds, file):
    spy = shutil.which("py-spy", path=sysconfig.get_path("scripts")) or "py-spy"
    options = f"--gil --nonblocking --format=raw --rate={_SAMPLES_A_SECOND} --duration={seconds}"
    command = [spy, "record", *options.split(), f"--output={file}", f"--pid={worker.process.pid}"]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, **pipes) as sampler:
        while sampler.poll() is None:
            worker.predict(folder)
        said = sampler.stdout.read()
    if "Permission" in said:
        pytest.skip(f"py-spy may not read another process here: {said}")
    counts = re.search(r"Samples: (\d+) Errors: (\d+)", said)
    assert counts, said
    # A sample fails when the stack changes under the sampler, and so the lock was held then too.
    return sum(map(int, counts.groups())) / (seconds * _SAMPLES_A_SECOND)


@pytest.mark.parametrize("source", ["a folder", "64 callers", "one image"])
def test_batch_fullness(setting, race, small_jpegs, source):
    folder, count = small_jpegs
    images = [path.read_bytes() for path in sorted(folder.iterdir())]
    with (
        grader_on(StandInGpu, setting.model("tiny"), threads=16) as grader,
        ThreadPoolExecutor(64) as callers,
    ):
        gpu, count = grader.engine, 1 if source == "one image" else count
        jobs = {
            "a folder": lambda: grader.predict(folder),
            "64 callers": lambda: list(callers.map(lambda i: grader.submit(i).result(), images)),
            "one image": lambda: grader.submit(images[0]).result(),
        }
        full_batches = partial(time.sleep, gpu.seconds * np.ceil(count / gpu.batch_size))
        entries = {"the stand-in's own time": Entry(full_batches), "ordfast": Entry(jobs[source])}
        title = f"16 threads and a stand-in GPU, {1000 * gpu.seconds:.0f} ms a batch: {source}"
        rows = race(title, entries, count)
        rows["ordfast"]["batches full %"] = 100 * float(np.mean(gpu.launches)) / gpu.batch_size


def simplejpeg_and_cykooz(size, reduced):
    """The fastest pair of libraries that we know. It checks nothing, and ignores EXIF."""
    import cykooz_resizer as cykooz
    import simplejpeg

    resizer, rgb = cykooz.Resizer(), cykooz.PixelType.U8x3
    bilinear = cykooz.ResizeOptions(cykooz.ResizeAlg.convolution(cykooz.FilterType.bilinear))
    least = {"min_height": size * 3 // 2, "min_width": size * 3 // 2} if reduced else {}

    def read(path):
        pixels = simplejpeg.decode_jpeg(path.read_bytes(), **least)
        given = cykooz.ImageData(pixels.shape[1], pixels.shape[0], rgb, pixels.tobytes())
        resized = cykooz.ImageData(size, size, rgb)
        resizer.resize(given, resized, bilinear)
        return np.frombuffer(resized.get_buffer(), np.uint8).reshape(size, size, 3)

    return read


@pytest.mark.parametrize("kind", ["web", "large"])
def test_reading(setting, race, start, tmp_path, kind):
    photos, model = setting.photos, setting.model("default")
    if kind == "large":
        photos = [tmp_path / "large.jpg"]
        photograph(0, (800, 600) if setting.smoke else (4000, 3000)).save(photos[0], quality=90)
    size = ModelFolder(model).spec.preprocessing.size

    def pillow(path):
        return np.asarray(Image.open(path).convert("RGB").resize((size, size), Image.BILINEAR))

    readers = {
        "Pillow": pillow,
        "simplejpeg + cykooz.resizer": simplejpeg_and_cykooz(size, reduced=False),
        "simplejpeg, reduced + cykooz.resizer": simplejpeg_and_cykooz(size, reduced=True),
    }
    entries, want = {}, [preprocess(path, Preprocessing(size)) for path in photos]
    for name, read in readers.items():
        gap = np.median(list(map(difference, map(read, photos), want)))
        assert gap < 2, f"{name} gives other pixels"
        entries[name] = Entry(partial(read_all, read, photos), {"from ours, of 255": float(gap)})
    for installed in setting.installs:
        entries[installed.name] = Entry(partial(start(installed, model).preprocess, photos))
    what = "a 12-megapixel JPEG" if kind == "large" else f"{len(photos)} photographs"
    race(f"Reading {what} to {size} pixels, on one thread", entries, len(photos))


def read_all(read, photos):
    for path in photos:
        read(path)
