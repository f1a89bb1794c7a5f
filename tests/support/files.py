"""Pictures as the files that Pillow can't write, and what the model sees of a file."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image
from pydicom import Dataset, encaps, uid

from ordfast import InputError
from ordfast.images import preprocess
from ordfast.model.spec import Preprocessing


def discs(seed=0, size=96):
    """uint8 (size, size, 3), sharp, and from black to white."""
    rng = np.random.default_rng(seed)
    y, x = np.mgrid[:size, :size]
    scene = np.full((size, size, 3), 110, np.uint8)
    for _ in range(40):
        row, column, radius = *rng.integers(0, size, 2), rng.integers(size // 24, size // 6)
        scene[(y - row) ** 2 + (x - column) ** 2 < radius**2] = rng.integers(0, 256, 3)
    scene[:8, -8:], scene[-8:, -8:] = 0, 255
    return scene


SCENE = discs()
GREY_SCENE = np.asarray(Image.fromarray(SCENE).convert("L"))


def scaled(pixels, white, dtype=np.uint16):
    values = pixels / 255 * white
    return (values if np.dtype(dtype).kind == "f" else np.rint(values)).astype(dtype)


def seen(image, name="", max_pixels=10**7, **settings):
    settings = Preprocessing(**{"size": 96} | settings)
    return preprocess(image, settings, name=name, max_pixels=max_pixels)


def gap(image, want, **settings):
    """The mean difference, of 255, between what is seen of `image` and of the pixels `want`."""
    size = settings.get("size", 96)
    return np.abs(seen(image, **settings).astype(int) - seen(want, size=size)).mean()


def code_of(image, **options):
    with pytest.raises(InputError) as caught:
        seen(image, **options)
    return caught.value.code


def tiff(samples, **options):
    return tiff_pages((samples, options))


def tiff_pages(*pages):
    stream = io.BytesIO()
    layout = {key: pages[0][1].pop(key) for key in ("bigtiff", "byteorder") if key in pages[0][1]}
    with tifffile.TiffWriter(stream, **layout) as file:
        for samples, options in pages:
            colour = {"photometric": "rgb"} if samples.shape[2:] == (3,) else {}
            file.write(samples, metadata=None, **colour | options)
    return stream.getvalue()


def png_with(samples, **chunks):
    data = imagecodecs.png_encode(np.ascontiguousarray(samples))
    for kind, body in chunks.items():
        named = kind.encode() + body
        chunk = struct.pack(">I", len(body)) + named + struct.pack(">I", zlib.crc32(named))
        data = data[:33] + chunk + data[33:]
    return data


def data_set(samples, photometric="MONOCHROME2", **elements):
    data = Dataset()
    data.SOPClassUID = uid.SecondaryCaptureImageStorage
    data.set_pixel_data(samples, photometric, 8 * samples.itemsize)
    data.update(elements)
    return data


def saved(data, syntax=None):
    if syntax:
        data.file_meta.TransferSyntaxUID = syntax
    stream = io.BytesIO()
    data.save_as(stream, enforce_file_format=True)
    return stream.getvalue()


def dicom_around(frame, samples, photometric, syntax=uid.JPEGBaseline8Bit):
    """A DICOM file whose one compressed frame is `frame`."""
    data = data_set(samples, "RGB" if samples.ndim == 3 else photometric)
    data.PhotometricInterpretation = photometric
    data.PixelData = encaps.encapsulate([bytes(frame)])
    data["PixelData"].VR = "OB"
    return saved(data, syntax)
