"""What reading an archive costs, and how a job's time and memory grow with its size."""

from __future__ import annotations

import io
import tarfile
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from PIL import Image

from ordfast.images import preprocess
from ordfast.model.spec import Preprocessing
from tests.support.models import write_small_model
from tests.support.pictures import encoded, picture

from .setting import Setting, photograph
from .startup import COMMAND, measure
from .timing import Table, race


def run(setting: Setting) -> Iterator[Table]:
    grader = setting.load(setting.own_model or setting.model("paper-pvt"))
    photos = setting.photos if setting.full else setting.photos[:32]
    pixels = np.stack([grader.preprocess(path) for path in photos])
    with tempfile.TemporaryDirectory() as scratch:
        folder, tar = _write(Path(scratch), [path.read_bytes() for path in photos], len(photos))
        contestants = {
            "pixels in memory": partial(grader.predict, pixels, preprocessed=True),
            "a folder": partial(grader.predict, folder),
            "a tar": partial(grader.predict, tar),
        }
        yield f"{len(photos)} JPEGs by their source", race(contestants, setting.turns, len(photos))

    jpeg = encoded(photograph(0, (4000, 3000)), "JPEG", quality=90)

    def whole() -> Image.Image:
        return Image.open(io.BytesIO(jpeg)).resize((256, 256), Image.Resampling.BILINEAR)

    contestants = {"full decode": whole, "ordfast": partial(preprocess, jpeg, Preprocessing(256))}
    title = f"A generated 12-megapixel baseline JPEG of {len(jpeg) / 1e6:.1f} MB, to 256 pixels"
    yield title, race(contestants, setting.turns, 1)


def scale(setting: Setting) -> Iterator[Table]:
    """With a tiny model, so that the job's own costs show. Start-up is taken off the time."""
    images = [encoded(picture(seed, (32, 32)), "JPEG") for seed in range(100)]
    rows = []
    with tempfile.TemporaryDirectory() as scratch:
        model, out = write_small_model(Path(scratch, "model")), Path(scratch, "out.csv")
        grade = partial(measure, COMMAND, "grade", "--model", model, "-o", out, "--overwrite")
        start_up = min(grade(setting.photos[0])[0] for _ in range(3))
        for count in (20_000, 200_000):
            for source in _write(Path(scratch, str(count)), images, count):
                seconds, peak = grade(source)
                figures = {"ms an image": 1000 * (seconds - start_up) / count, "peak MB": peak}
                rows.append({"name": f"{count:,} in a {source.name}", **figures})
    yield "A job at ten times the size", rows


def _write(root: Path, images: list[bytes], count: int) -> tuple[Path, Path]:
    (root / "folder").mkdir(parents=True)
    with tarfile.open(root / "tar", "w", format=tarfile.USTAR_FORMAT) as archive:
        for number in range(count):
            member, data = tarfile.TarInfo(f"{number:06}.jpg"), images[number % len(images)]
            member.size = (root / "folder" / member.name).write_bytes(data)
            archive.addfile(member, io.BytesIO(data))
    return root / "folder", root / "tar"
