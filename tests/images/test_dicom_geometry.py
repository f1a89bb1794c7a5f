"""New models see the shape of DICOM's pixels, and nothing behind its shutters."""

import numpy as np
import pytest
from PIL import Image
from pydicom import Dataset
from support.files import GREY_SCENE, SCENE, data_set, gap, saved, seen

WINDOW = {"WindowCenter": 128, "WindowWidth": 256}
TALL = np.repeat(GREY_SCENE, 2, 0)  # As a viewer shows pixels that are twice as tall as wide.
ROWS, COLUMNS = np.mgrid[1:97, 1:97]


def shared(sequence, **elements):
    group, item = Dataset(), Dataset()
    item.update(elements)
    setattr(group, sequence, [item])
    return {"SharedFunctionalGroupsSequence": [group]}


@pytest.mark.parametrize("fit", ["pad", "crop"])
@pytest.mark.parametrize(
    ("tags", "shown"),
    [
        ({"PixelAspectRatio": [2, 1]}, TALL),
        ({"PixelSpacing": [0.2, 0.1]}, TALL),
        ({"ImagerPixelSpacing": [0.1, 0.2]}, np.repeat(GREY_SCENE, 2, 1)),
        (shared("PixelMeasuresSequence", PixelSpacing=[1, 0.5]), TALL),
        ({"PixelSpacing": [0, 0], "PixelAspectRatio": 3}, GREY_SCENE),
    ],
)
def test_pixels_that_are_not_square(tags, shown, fit):
    data, how = saved(data_set(GREY_SCENE, **WINDOW, **tags)), {"size": 32, "fit": fit}
    got = seen(data, dicom_geometry=True, **how).astype(int)
    assert np.abs(got - seen(shown, **how)).mean() < 1
    np.testing.assert_array_equal(seen(data, **how), seen(GREY_SCENE, **how))


RECTANGLE = {
    "ShutterShape": "RECTANGULAR",
    "ShutterLeftVerticalEdge": 11,
    "ShutterRightVerticalEdge": 80,
    "ShutterUpperHorizontalEdge": 21,
    "ShutterLowerHorizontalEdge": 96,
}
CIRCLE = {"CenterOfCircularShutter": [40, 50], "RadiusOfCircularShutter": 35}
IN_RECTANGLE = (COLUMNS >= 11) & (COLUMNS <= 80) & (ROWS >= 21)
IN_CIRCLE = np.hypot(ROWS - 40, COLUMNS - 50) < 35.5
TRIANGLE = {"ShutterShape": "POLYGONAL", "VerticesOfThePolygonalShutter": [1, 1, 96, 1, 96, 96]}
SHUTTERS = {
    "rectangle": (RECTANGLE, IN_RECTANGLE),
    "circle": (CIRCLE | {"ShutterShape": "CIRCULAR"}, IN_CIRCLE),
    "both": (
        RECTANGLE | CIRCLE | {"ShutterShape": ["CIRCULAR", "RECTANGULAR"]},
        IN_CIRCLE & IN_RECTANGLE,
    ),
    "polygon": (TRIANGLE, ROWS >= COLUMNS),
    "of-a-frame": (shared("FrameDisplayShutterSequence", **RECTANGLE), IN_RECTANGLE),
    "with-no-numbers": ({"ShutterShape": "CIRCULAR"}, ROWS > 0),
    "outside-the-picture": (
        RECTANGLE | {"ShutterLeftVerticalEdge": 200, "ShutterRightVerticalEdge": 300},
        ROWS > 0,
    ),
}


@pytest.mark.parametrize("form", SHUTTERS)
def test_a_shutter_is_black(form):
    tags, shown = SHUTTERS[form]
    data = saved(data_set(GREY_SCENE, **WINDOW, **tags))
    is_wrong = seen(data, dicom_geometry=True)[..., 0] != GREY_SCENE * shown
    is_on_the_rim = abs(np.hypot(ROWS - 40, COLUMNS - 50) - 35.25) < 0.3
    assert not (is_wrong & ~is_on_the_rim).any()
    assert gap(data, GREY_SCENE) == 0


def test_a_shutter_has_its_own_grey_over_colour():
    data = saved(data_set(SCENE, "RGB", ShutterPresentationValue=65535, **RECTANGLE))
    want = Image.composite(
        Image.fromarray(SCENE), Image.new("RGB", (96, 96), "white"), Image.fromarray(IN_RECTANGLE)
    )
    assert gap(data, want, dicom_geometry=True) == 0
