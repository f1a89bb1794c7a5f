"""What reading an archive costs, and how a job's time and memory grow with its size."""

import io
import tarfile
from functools import partial

import pytest
from support.pictures import encoded, picture

from .installed import COMMAND, new_process
from .setting import OURS
from .timing import Entry

pytestmark = pytest.mark.long


def write_sources(root, images, count):
    (root / "folder").mkdir(parents=True)
    with tarfile.open(root / "tar", "w", format=tarfile.USTAR_FORMAT) as archive:
        for number in range(count):
            member, data = tarfile.TarInfo(f"{number:06}.jpg"), images[number % len(images)]
            member.size = (root / "folder" / member.name).write_bytes(data)
            archive.addfile(member, io.BytesIO(data))
    return root / "folder", root / "tar"


def test_sources(setting, race, start, tmp_path):
    model, count = setting.model("paper-pvt"), len(setting.job)
    worker = start(OURS, model)
    folder, tar = write_sources(tmp_path, [path.read_bytes() for path in setting.job], count)
    in_memory = partial(worker.predict, setting.pixels(model, count), preprocessed=True)
    entries = {
        "pixels in memory": Entry(in_memory),
        "a folder": Entry(partial(worker.predict, folder)),
        "a tar": Entry(partial(worker.predict, tar)),
    }
    race(f"paper-pvt: {count} JPEGs by their source", entries, count, ours="a folder")


@pytest.mark.parametrize("count", [20_000, 200_000])
def test_scale(setting, race, tmp_path, count):
    """With a tiny model, so that the job's own costs show. The time includes starting."""
    count //= 1000 if setting.smoke else 1
    images = [encoded(picture(seed, (32, 32)), "JPEG") for seed in range(100)]
    flags = ["--model", setting.model("tiny"), "-o", tmp_path / "out.csv", "--overwrite"]
    entries = {
        f"a {source.name}": new_process(OURS, COMMAND, "grade", source, *flags)
        for source in write_sources(tmp_path, images, count)
    }
    race(f"`ordfast grade` on {count:,} small JPEGs", entries, count, ours="a folder")
