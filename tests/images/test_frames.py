"""A file of several pages: channels are composed, and a volume needs its frame named."""

import io
from pathlib import Path

import numpy as np
import pytest
import tifffile
from pydicom import Dataset, uid
from support.calibrated import run
from support.commands import ordfast as command
from support.commands import rows_of
from support.files import GREY_SCENE, SCENE, data_set, gap, saved, scaled, seen
from support.tasks import TINY_FLAGS

import ordfast

PLANES = SCENE.transpose(2, 0, 1)
SLICES = np.stack([np.roll(GREY_SCENE, 9 * depth, 0) for depth in range(21)])
WINDOW = {"WindowCenter": 128, "WindowWidth": 256}


def stack(planes, axes=None, about=None, **options):
    stream = io.BytesIO()
    metadata = axes and {"axes": axes, **(about or {})}
    tifffile.imwrite(stream, planes, metadata=metadata, **{"photometric": "minisblack"} | options)
    return stream.getvalue()


def ramps(*colours):
    return [np.outer(colour, np.arange(256)).astype(np.uint8) for colour in colours]


BLUE_GREEN_RED = {"Channel": {"Color": [65535, 16711935, -16776961]}}
CHANNELS = {
    "ome": lambda: stack(PLANES, "CYX", ome=True),
    "ome-in-its-own-colours": lambda: stack(PLANES[::-1], "CYX", BLUE_GREEN_RED, ome=True),
    "ome-all-white": lambda: stack(PLANES, "CYX", {"Channel": {"Color": [-1] * 3}}, ome=True),
    "ome-of-12-bits": lambda: stack(scaled(PLANES, 4095), "CYX", ome=True),
    "imagej": lambda: stack(PLANES, "CYX", {"mode": "composite"}, imagej=True),
    "imagej-with-tables": lambda: stack(
        PLANES[::-1], "CYX", {"LUTs": ramps(*np.eye(3)[::-1])}, imagej=True
    ),
    "tifffile": lambda: stack(PLANES, "CYX"),
}


@pytest.mark.parametrize("form", CHANNELS)
def test_a_page_for_each_channel_is_one_picture(form):
    assert gap(CHANNELS[form](), SCENE) == 0


def test_mixed_colours_add_up_and_stop_at_white():
    data = stack(PLANES[:2], "CYX", {"LUTs": ramps((1, 0, 1), (1, 1, 1))}, imagej=True)
    both = np.minimum(PLANES[:2].sum(0), 255).astype(np.uint8)
    assert gap(data, np.dstack([both, PLANES[1], both])) == 0


def dicom(syntax=None, slices=SLICES):
    data = data_set(slices, **WINDOW)
    if syntax and syntax.is_compressed:
        data.compress(syntax)
    return saved(data, syntax)


VOLUMES = {
    "dicom": dicom,
    "dicom-deflated": lambda: dicom(uid.DeflatedExplicitVRLittleEndian),
    "dicom-rle": lambda: dicom(uid.RLELossless),
    "dicom-jpeg2000": lambda: dicom(uid.JPEG2000Lossless),
    "tiff": lambda: stack(SLICES),
    "tiff-with-its-shape": lambda: stack(SLICES, "ZYX"),
    "imagej": lambda: stack(SLICES, "TYX", imagej=True),
    "ome": lambda: stack(SLICES.reshape(3, 7, 96, 96), "TZYX", ome=True),
}


@pytest.mark.parametrize("form", VOLUMES)
def test_a_volume_is_refused_unless_its_frame_is_named(form):
    data = VOLUMES[form]()
    with pytest.raises(ordfast.InputError, match=r"it has 21 frames.*--frame middle") as caught:
        seen(data)
    assert caught.value.code == "unsupported"
    assert gap(data, SLICES[0], frame="first") == gap(data, SLICES[10], frame="middle") == 0


@pytest.mark.parametrize("axes", ["ZCYX", "CZYX"])
def test_a_frame_of_a_volume_has_all_its_channels(axes):
    volume = np.stack([0 * PLANES, 0 * PLANES, PLANES, 0 * PLANES], axes.index("Z"))
    data = stack(volume, axes, ome=True)
    with pytest.raises(ordfast.InputError, match="it has 4 frames"):
        seen(data)
    assert gap(data, SCENE, frame="middle") == 0


def test_a_frame_has_its_own_window():
    data = data_set(np.stack([GREY_SCENE.astype("u2") + 1000 * depth for depth in range(3)]))
    data.PerFrameFunctionalGroupsSequence = [Dataset() for _ in range(3)]
    for depth, group in enumerate(data.PerFrameFunctionalGroupsSequence):
        group.FrameVOILUTSequence = [window := Dataset()]
        window.WindowCenter, window.WindowWidth = 1000 * depth + 255.5, 511
    assert gap(saved(data), GREY_SCENE // 2, frame="middle") < 0.6


def test_the_user_names_the_frame_when_grading(model, grader, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("loop.dcm").write_bytes(dicom())
    grade = ["grade", "loop.dcm", "--model", model, "--precision=fp32"]
    assert "21 frames" in rows_of(command(*grade, status=3).stdout)[0]["error"]
    run(*grade, "--frame=middle", "-o", "grades.csv")
    [row], [want] = rows_of(Path("grades.csv").read_text()), grader.predict(SLICES[10])
    assert float(row["score"]) == pytest.approx(want.score, abs=1e-4)
    assert (
        ordfast.predict("loop.dcm", model, frame="middle", precision="fp32")[0].score == want.score
    )
    again = command(*grade, "--frame=first", "-o", "grades.csv", "--resume", status=1)
    assert "begun with --frame middle, not first" in again.stderr
    run("report", "grades.csv", "-o", "grades.html")
    assert "data:image/jpeg" in Path("grades.html").read_text()
    with pytest.raises(ordfast.InputError, match="first or middle, not 'last'"):
        ordfast.load(model, frame="last")


def test_a_model_keeps_the_frame_that_it_was_trained_on(tmp_path):
    for number in range(16):
        (folder := tmp_path / "loops" / str(number % 2)).mkdir(parents=True, exist_ok=True)
        (folder / f"{number}.dcm").write_bytes(dicom(slices=SLICES[number : number + 3]))
    flags = ["--out", tmp_path / "m", "--frame=middle", "--epochs=0", *TINY_FLAGS]
    run("train", tmp_path / "loops", *flags)
    with ordfast.load(tmp_path / "m") as grader:
        np.testing.assert_array_equal(grader.preprocess(dicom()), grader.preprocess(SLICES[10]))
