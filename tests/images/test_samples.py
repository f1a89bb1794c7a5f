"""Other projects' test files, each against a clean twin or another reader than the product's."""

import imagecodecs
import numpy as np
import pillow_heif
import png
import pydicom
import pytest
import tifffile
from PIL import Image
from support.pictures import difference

from ordfast import InputError
from ordfast.images import preprocess
from ordfast.model.spec import Preprocessing

ERRORS = {
    "truncated_end_chunk.png": "corrupt",
    "truncated_image.png": "corrupt",
    "truncated_jpeg.jpg": "corrupt",
    "ultrahdr.jpg": "corrupt",  # Headers with no picture after them.
    "MR_truncated.dcm": "corrupt",
    "reportsi.dcm": "unsupported",
}
TWINS = {
    "Landscape_": "Landscape_1.jpg",
    "Portrait_": "Portrait_1.jpg",
    "MR_small_": "MR_small.dcm",
    "testimg": "testorig.jpg",
    "pil_sample_cmyk": "pil_sample_rgb.jpg",
    "hopper.Lab": "hopper.jpg",
    "SC_rgb_rle_2frame": "SC_rgb_rle.dcm",
    "SC_rgb_dcmtk": "SC_rgb_rle.dcm",
    "SC_rgb_jpeg_dcmtk": "SC_rgb_rle.dcm",
    "SC_ybr": "SC_rgb_rle.dcm",
}
QUARTER_TURNS = {
    "hopper_orientation_6.jpg": -1,
    "hopper_orientation_6.webp": -1,
    "xmp_tags_orientation_exiftool.png": 2,
}
# A mean difference, of 255. Printing inks can't show all of their twin's colours.
LIMIT, LIMITS = 3, {"pil_sample_cmyk.jpg": 5}


def seen(image):
    return preprocess(image, Preprocessing(size=64, frame="first"))


def shown(values, white):
    """Samples (H, W, 1 to 4) as 8 bits, on white."""
    values = np.atleast_3d(values) / white
    if values.shape[2] in (2, 4):
        values = values[..., :-1] * values[..., -1:] + 1 - values[..., -1:]
    return np.rint(255 * values.clip(0, 1)).astype(np.uint8)


def by_depth(values):
    """For samples that state none, their own range."""
    if values.dtype.itemsize == 1 or 0 <= values.min() <= values.max() <= 255:
        return shown(values, 255)
    black = min(float(values.min()), max(0, float(values.max()) - 255))
    return shown(values - black, float(values.max()) - black)


def read_png(path):
    width, height, rows, info = png.Reader(bytes=path.read_bytes()).asDirect()
    return shown(np.array(list(rows)).reshape(height, width, -1), 2 ** info["bitdepth"] - 1)


def read_tiff(path):
    page = tifffile.TiffFile(path).pages.first  # For its tags: libtiff reads the samples.
    values = imagecodecs.tiff_decode(path.read_bytes())
    if 8 < page.bitspersample < 16:
        return shown(values, 2**page.bitspersample - 1)
    if page.colormap is not None:
        return shown(page.colormap.T[values.astype(int)], 65535)
    return 255 - by_depth(values) if page.photometric == 0 else by_depth(values)


def read_dicom(path):
    """By pydicom's own functions for each step."""
    data = pydicom.dcmread(path)
    if "JPEG" in data.file_meta.TransferSyntaxUID.name and data.SamplesPerPixel == 1:
        frame = pydicom.encaps.get_frame(data.PixelData, 0, number_of_frames=1)
        values = imagecodecs.imread(frame)
    else:
        values = data.pixel_array
    if data.PhotometricInterpretation == "PALETTE COLOR":
        return shown(pydicom.pixels.apply_color_lut(values, data), 65535)
    if values.ndim == 3:
        return values
    values = pydicom.pixels.apply_modality_lut(values, data)
    ends = np.array([values.min(), values.max()])
    if "VOILUTSequence" in data:
        ends = 0, 2 ** data.VOILUTSequence[0].LUTDescriptor[2] - 1
        values = pydicom.pixels.apply_voi(values, data)
    elif "WindowCenter" in data:
        wide = np.array([-(2**20), 2**20])
        values, ends = (pydicom.pixels.apply_voi_lut(v, data) for v in (values, wide))
    grey = shown(values - float(ends[0]), float(ends[1]) - float(ends[0]))
    return 255 - grey if data.PhotometricInterpretation == "MONOCHROME1" else grey


def read_other(path):
    if path.name == "monkey12.jpg":
        return shown(imagecodecs.imread(path.read_bytes()), 4095)
    if path.suffix in (".heic", ".heif"):
        return by_depth(np.asarray(pillow_heif.open_heif(path, convert_hdr_to_8bit=False)))
    if path.suffix in (".gif", ".jp2", ".pgm") or path.name == "iss634.webp":
        image = Image.open(path)
        return by_depth(np.asarray(image if image.mode.startswith("I") else image.convert("RGBA")))
    return by_depth(imagecodecs.imread(path.read_bytes()))


def expected(path):
    twin = next((twin for start, twin in TWINS.items() if path.name.startswith(start)), path.name)
    readers = {".png": read_png, ".tif": read_tiff, ".tiff": read_tiff, ".dcm": read_dicom}
    source = path.with_name(twin)
    return np.rot90(readers.get(source.suffix, read_other)(source), QUARTER_TURNS.get(twin, 0))


def samples(data):
    notes = ("LICENSE", "README", "SOURCE")
    return [p for p in sorted(data.glob("formats/*/*")) if not any(n in p.name for n in notes)]


def test_each_gives_the_right_pixels(data):
    pictures = [path for path in samples(data) if path.name not in ERRORS]
    assert len(pictures) > 100
    gaps = {path.name: difference(seen(path), seen(expected(path))) for path in pictures}
    assert {name: gap for name, gap in gaps.items() if not gap < LIMITS.get(name, LIMIT)} == {}


@pytest.mark.parametrize("name", ERRORS)
def test_each_damaged_one_gets_its_error(data, name):
    [path] = data.glob(f"formats/*/{name}")
    with pytest.raises(InputError) as caught:
        seen(path)
    assert caught.value.code == ERRORS[name]
