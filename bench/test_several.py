"""What further models cost, when they grade in the first one's pass."""

import shutil
from functools import partial

import pytest

import ordfast

from .setting import OURS
from .timing import Entry

clinic_files = pytest.importorskip("bench.clinic_files")

pytestmark = pytest.mark.long


def compare(setting, race, title, folders, files):
    loading = {"device": setting.device, "threads": setting.threads}
    with (
        ordfast.load(folders[0], **loading) as one,
        ordfast.MultiGrader(folders, **loading) as several,
    ):
        entries = {
            "one model": Entry(partial(one.predict, files)),
            f"{len(folders)} models": Entry(partial(several.predict, files)),
        }
        race(title, entries, len(files), ours="one model")


def test_several_models_on_one_encoder(setting, race, tmp_path):
    model = setting.model("default", writer=OURS)
    copies = [shutil.copytree(model, tmp_path / name) for name in "abcde"]
    title = f"default, and copies that share its encoder: {len(setting.job)} JPEGs to rows"
    compare(setting, race, title, copies, setting.job)


def test_several_unrelated_models(setting, race, tmp_path):
    file = clinic_files.written("fundus.png", setting.work / "formats", 0.2 if setting.smoke else 1)
    names = ("default", "resnet50")
    folders = [shutil.copytree(setting.model(n, writer=OURS), tmp_path / n) for n in names]
    compare(setting, race, "default, and resnet50 too: 32 of fundus.png", folders, [file] * 32)
