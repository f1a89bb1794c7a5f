"""DICOM files that are made to show one known picture."""

import io

import numpy as np
import pytest
from pydicom import Dataset, pixels, uid
from support.commands import python
from support.pictures import difference, picture

from ordfast.images import preprocess
from ordfast.model.spec import Preprocessing

COLOUR = np.asarray(picture(5, (48, 48)))
GREY = np.asarray(picture(5, (48, 48)).convert("L")).astype(np.int32)
WINDOW = {"WindowCenter": 128, "WindowWidth": 256}


def dicom(samples, photometric="MONOCHROME2", syntax=None, **elements):
    data = Dataset()
    data.SOPClassUID = uid.SecondaryCaptureImageStorage
    data.set_pixel_data(samples, photometric, 8 * samples.itemsize)
    data.update(elements)
    if syntax:
        data.compress(syntax)
    stream = io.BytesIO()
    data.save_as(stream, enforce_file_format=True)
    return stream.getvalue()


def table(first, entries):
    item = Dataset()
    item.add_new("LUTDescriptor", "US", [len(entries), first, 16])
    item.add_new("LUTData", "US", [int(entry) for entry in entries])
    return [item]


U16, REVERSED = np.uint16, np.arange(256)[::-1]
GREY_FORMS = {
    "window": lambda: dicom((GREY * 8 + 1000).astype(U16), WindowCenter=2020, WindowWidth=2041),
    "first-of-two-windows": lambda: dicom(
        GREY.astype(U16), WindowCenter=[128, 5], WindowWidth=[256, 9]
    ),
    "rescaled-and-signed": lambda: dicom(
        (GREY * 2 - 600).astype(np.int16), RescaleSlope=0.5, RescaleIntercept=300, **WINDOW
    ),
    "monochrome1": lambda: dicom((255 - GREY).astype(U16), "MONOCHROME1", **WINDOW),
    "monochrome1-said-twice": lambda: dicom(
        (255 - GREY).astype(U16), "MONOCHROME1", PresentationLUTShape="INVERSE", **WINDOW
    ),
    "modality-table": lambda: dicom(
        (265 - GREY).astype(U16), ModalityLUTSequence=table(10, REVERSED), **WINDOW
    ),
    "voi-table": lambda: dicom((255 - GREY).astype(U16), VOILUTSequence=table(0, REVERSED * 257)),
    "rle": lambda: dicom(GREY.astype(U16), syntax=uid.RLELossless, **WINDOW),
    "jpeg-ls": lambda: dicom(GREY.astype(U16), syntax=uid.JPEGLSLossless, **WINDOW),
    "jpeg2000": lambda: dicom(GREY.astype(U16), syntax=uid.JPEG2000Lossless, **WINDOW),
}


@pytest.mark.parametrize("form", GREY_FORMS)
def test_tables_and_inversion_are_applied_once(form):
    assert np.abs(preprocess(GREY_FORMS[form](), Preprocessing(48))[..., 1] - GREY).max() <= 1


def test_ybr_is_converted_once():
    stored = pixels.convert_color_space(COLOUR, "RGB", "YBR_FULL")
    assert difference(preprocess(dicom(stored, "YBR_FULL"), Preprocessing(48)), COLOUR) < 1


def test_without_its_extra_a_file_gets_a_row_that_names_it(photos):
    (photos / "IM0001").write_bytes(GREY_FORMS["window"]())
    (photos / "z.heic").write_bytes(b"\0\0\0\x18ftypheic" + bytes(99))
    done = python("""
import sys
sys.modules.update(pydicom=None, pillow_heif=None)  # As if they weren't installed.
import ordfast
for row in ordfast.predict("photos")[12:]:
    print(row.error_code, row.error)
""")
    first, second = done.stdout.splitlines()
    assert first.startswith("missing_extra reading DICOM needs the [dicom] extra")
    assert second.startswith("missing_extra reading HEIC needs the [heic] extra")
