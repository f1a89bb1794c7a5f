"""Images as Python programs hold them."""

import io

import numpy as np
import pytest
import torch
from PIL import Image
from support.files import GREY_SCENE, SCENE, gap, scaled
from support.pictures import encoded
from support.rows import assert_same_grades

from ordfast import InputError

IMAGE = Image.fromarray(SCENE)
PNG = encoded(IMAGE)


class Pipe(io.BytesIO):
    def seekable(self):
        return False


def after(action, stream):
    action(stream)
    return stream


FORMS = {
    "stream-that-was-shown": lambda: after(lambda s: Image.open(s).load(), io.BytesIO(PNG)),
    "stream-that-was-sniffed": lambda: after(lambda s: s.read(8), io.BytesIO(PNG)),
    "stream-just-written": lambda: after(lambda s: IMAGE.save(s, "PNG"), io.BytesIO()),
    "stream-at-its-image": lambda: after(lambda s: s.read(4), io.BytesIO(b"head" + PNG)),
    "pipe": lambda: Pipe(PNG),
    "channels-first": lambda: SCENE.transpose(2, 0, 1),
    "tensor": lambda: torch.from_numpy(SCENE).permute(2, 0, 1).contiguous(),
    "tensor-with-alpha": lambda: torch.from_numpy(np.array(IMAGE.convert("RGBA"))).permute(2, 0, 1),
    "uint16": lambda: scaled(SCENE, 4095),
    "uint16-big-endian": lambda: scaled(SCENE, 65535, ">u2"),
    "uint16-tensor": lambda: torch.from_numpy(scaled(SCENE, 65535)).permute(2, 0, 1),
    "record": lambda: {"bytes": PNG, "path": "not/here.png"},
    "record-without-a-path": lambda: {"bytes": PNG, "path": None},
}


@pytest.mark.parametrize("form", FORMS)
def test_each_is_the_picture(grader, form):
    np.testing.assert_array_equal(grader.preprocess(FORMS[form]()), grader.preprocess(SCENE))
    want = grader.predict(SCENE)
    assert_same_grades(grader.predict(FORMS[form]()), want)
    assert_same_grades(grader.predict([FORMS[form]()]), want)


def test_batches_grey_and_bgr(grader):
    batch = np.stack([SCENE, SCENE[::-1]])
    assert_same_grades(grader.predict(batch.transpose(0, 3, 1, 2)), grader.predict(batch))
    assert gap(GREY_SCENE[None], GREY_SCENE) == 0
    from_opencv = grader.preprocess(scaled(SCENE[..., ::-1], 4095), channels="bgr")
    np.testing.assert_array_equal(from_opencv, grader.preprocess(SCENE))


def test_a_record_with_only_a_path_and_a_mapping_of_ids(grader, photos):
    assert grader.predict({"bytes": None, "path": "photos/03.png"})[0].id == "photos/03.png"
    assert [row.id for row in grader.predict({"bytes": PNG, "other": PNG})] == ["bytes", "other"]


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        (lambda: after(lambda s: s.read(), Pipe(PNG)), "can't be rewound"),
        (lambda: after(lambda s: s.close(), io.BytesIO(PNG)), "closed"),
        (lambda: io.StringIO("text"), "binary mode"),
        (lambda: {"image": PNG}, "dict is not an image"),
        (lambda: torch.rand(3, 9, 9), r"float32 of shape \(3, 9, 9\)"),
    ],
)
def test_an_error_names_its_cause(grader, wrong, cause):
    with pytest.raises(InputError, match=cause):
        grader.predict([wrong()])


def test_preprocessed_pixels_are_never_deep(grader):
    with pytest.raises(InputError, match="must be uint8"):
        grader.predict(np.zeros((48, 48, 3), np.uint16), preprocessed=True)


def test_a_pil_image_is_turned_by_the_exif_that_it_still_has():
    exif = Image.Exif()
    exif[0x0112] = 6
    stored = encoded(IMAGE.transpose(Image.Transpose.ROTATE_90), exif=exif)
    by_hand = Image.open(io.BytesIO(stored)).transpose(Image.Transpose.ROTATE_270)
    assert gap(by_hand, np.rot90(SCENE, -1)) == 0
    assert gap(np.asarray(by_hand), SCENE) == 0  # What the manual says to pass.
