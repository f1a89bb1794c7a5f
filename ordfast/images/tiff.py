"""TIFF: the page that is the picture, through Pillow where it can read it, or else tifffile."""

from __future__ import annotations

import io
import itertools
import math
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image
from tifffile import COMPRESSION, PHOTOMETRIC

from ..errors import InputError, one_line
from ..model.spec import Preprocessing
from . import jpeg2000, jpeg_header, jpegxl, pillow
from .colour import develop
from .files import truncated
from .formats import HEAD_BYTES, RAW_EXTENSIONS, RAW_MESSAGE, sniff
from .levels import stretch
from .limits import DEEP_BYTES_A_PIXEL, Limits, check_pixels
from .picture import Deep, Picture, whites_of
from .quiet import mute_logger

_SENSOR_DATA = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
_GREY = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK)
_PLAIN = (*_GREY, PHOTOMETRIC.RGB)
_PREMULTIPLIED, _STRAIGHT = 1, 2  # Kinds of extra sample that are alpha.
_HEADERS: dict[str | None, Callable[[bytes], Any]] = {
    "JPEG": jpeg_header.header_of,
    "JPEG2000": jpeg2000.header_of,
    "JPEGXL": jpegxl.header_of,
}
_SMALL_SEGMENT = 2**20  # Pixels.
_PAGES_SEARCHED = 16
_SAME_PICTURE = 6  # The mean difference, of 255, between a preview and its picture at 8 x 8.


def read(stream: BinaryIO, name: str, limits: Limits) -> Picture:
    mute_logger("tifffile")
    mute_logger("imagecodecs")
    with tifffile.TiffFile(stream, name="image") as file:
        pages = _pages(file)
        first = pages[0]
        is_raw = "DNGVersion" in first.tags or any(p.photometric in _SENSOR_DATA for p in pages)
        if is_raw or os.path.splitext(name)[1].lower() in RAW_EXTENSIONS:
            raise InputError(RAW_MESSAGE)
        pictures = [page for page in pages if not page.is_mask] or pages
        largest = max(pictures, key=lambda page: page.imagewidth * page.imagelength)
        if first.is_reduced or first.is_mask:
            full = next((page for page in pictures if not page.is_reduced), largest)
            if full is first:
                _refuse_lone_preview(file, first)
            return _read_page(full, stream, limits)
        picture = _read_page(first, stream, limits)
        if _is_enlargement(largest, first):  # Not every program marks its previews.
            larger = _read_page(largest, stream, limits)
            if np.abs(_sketch(larger) - _sketch(picture)).mean() < _SAME_PICTURE:
                return larger
        return picture


def _pages(file: Any) -> list[Any]:
    """The first few, each followed by those below it."""
    pages = [file.pages.first]
    with suppress(Exception):  # Damage further on doesn't spoil the first.
        for page in itertools.islice(file.pages, _PAGES_SEARCHED):
            if page is not pages[0]:
                pages.append(page.aspage())
            pages += itertools.islice(pages[-1].pages or (), _PAGES_SEARCHED)
    return pages


def _refuse_lone_preview(file: Any, page: Any) -> None:
    """It may be one level that was taken from a pyramid, but not if it points on to more."""
    if page.subifds and not page.pages:
        raise truncated()
    if len(file.pages) == 1:
        file.filehandle.seek(file.pages.next_page_offset)
        if any(file.filehandle.read(file.tiff.offsetsize)):
            raise truncated()


def _is_enlargement(page: Any, of: Any) -> bool:
    across, down = page.imagewidth / of.imagewidth, page.imagelength / of.imagelength
    return across >= 1.5 and abs(across - down) < 0.05 * across


def _sketch(picture: Picture) -> NDArray[Any]:
    grey = develop(picture, Preprocessing()).image.convert("L")
    return np.asarray(grey.resize((8, 8), Image.Resampling.BOX), float)


def _read_page(page: Any, stream: BinaryIO, limits: Limits) -> Picture:
    width, height = page.imagewidth, page.imagelength * page.imagedepth
    check_pixels(width, height * (page.samplesperpixel // 5 + 1), limits.max_pixels)
    if page.is_tiled and page.tilewidth * page.tilelength > 2**24:  # Each is decoded whole.
        check_pixels(page.tilewidth, page.tilelength, limits.max_pixels)
    ends = map(sum, zip(page.dataoffsets, page.databytecounts, strict=False))
    if max(ends, default=0) > page.parent.filehandle.size:
        raise truncated()
    is_deep = np.max(page.bitspersample) > 8 or page.sampleformat != 1
    if is_deep and page.photometric in _PLAIN:
        limits.admit(width, height, DEEP_BYTES_A_PIXEL)
        return _read_with_tifffile(page)
    limits.admit(width, height)
    # Pillow can't be asked which layouts and codecs it lacks. Of WebP it would complain aloud.
    if page is page.parent.pages.first and page.compression != COMPRESSION.WEBP:
        with suppress(SyntaxError, OSError, ValueError, KeyError):
            return pillow.load(pillow.open_as("TIFF", stream), stream)
    return _read_with_tifffile(page)


def _read_with_tifffile(page: Any) -> Picture:
    if page.compression not in tifffile.TIFF.DECOMPRESSORS:
        codec = getattr(page.compression, "name", page.compression)
        raise InputError(f"TIFF compression {codec} is not supported")
    if page.compression in tifffile.TIFF.IMAGE_COMPRESSIONS:
        _check_segments(page)
    try:
        samples = page.asarray(maxworkers=1)
    except NotImplementedError as error:
        raise InputError(f"this kind of TIFF is not supported: {one_line(error)}") from error
    if page.axes.startswith("S"):
        samples = np.moveaxis(samples, 0, -1)
    if "Z" in page.axes:
        raise InputError("a TIFF volume is not a picture")
    profile = page.tags.valueof("InterColorProfile", b"")
    image = _image(page, np.atleast_3d(samples), profile)
    return Picture(image, int(page.tags.valueof("Orientation", 1)), profile=profile)


def _check_segments(page: Any) -> None:
    """A tile or strip that is an image of its own is decoded at the size that it states itself."""
    most = max(4 * math.prod(page.chunks), _SMALL_SEGMENT)
    for data, _ in page.parent.filehandle.read_segments(
        page.dataoffsets, page.databytecounts, buffersize=2**20
    ):
        if data and _stated_pixels(data) > most:
            raise InputError("damaged image: a tile is far larger than the TIFF says", "corrupt")


def _stated_pixels(data: bytes) -> int:
    kind = sniff(data[:HEAD_BYTES])
    if kind in ("PNG", "WEBP"):
        return math.prod(pillow.open_as(kind, io.BytesIO(data)).size)
    header = _HEADERS[kind](data) if kind in _HEADERS else None
    return header.width * header.height if header else 0


def _image(page: Any, samples: NDArray[Any], profile: bytes) -> Image.Image | Deep:
    photometric = page.photometric
    is_jpeg = page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)
    if photometric == PHOTOMETRIC.YCBCR and is_jpeg:  # The codec has converted it.
        photometric = PHOTOMETRIC.RGB
    if page.compression == COMPRESSION.APERIO_JP2000_YCBC:
        photometric = PHOTOMETRIC.YCBCR
    if photometric in _PLAIN:
        return _plain_image(page, samples, photometric, profile)
    if photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        white = 255 if page.colormap.max() < 256 else 65535
        colours = stretch(page.colormap.T, 0, white)
        return Image.fromarray(colours[samples[..., 0].astype(np.intp)])
    modes = {PHOTOMETRIC.SEPARATED: "CMYK", PHOTOMETRIC.YCBCR: "YCbCr", PHOTOMETRIC.CIELAB: "LAB"}
    mode = modes.get(photometric)
    if mode is None or samples.dtype.kind != "u" or samples.shape[2] < Image.getmodebands(mode):
        kind = getattr(photometric, "name", photometric)
        raise InputError(f"a TIFF of {samples.dtype} {kind} samples is not supported")
    bands = samples[..., : Image.getmodebands(mode)] >> max(page.bitspersample - 8, 0)
    return Image.frombytes(mode, bands.shape[1::-1], bands.astype(np.uint8).tobytes())


def _plain_image(
    page: Any, samples: NDArray[Any], photometric: int, profile: bytes
) -> Image.Image | Deep:
    extras = tuple(page.extrasamples)
    has_alpha = bool(extras) and extras[0] in (_PREMULTIPLIED, _STRAIGHT)
    count = samples.shape[2]
    if photometric == PHOTOMETRIC.RGB:
        samples = samples[..., : 3 + has_alpha]  # Further bands, such as infrared, aren't shown.
    elif count not in (3, 1 + has_alpha):
        raise InputError(f"a TIFF of {count} bands is not a picture")
    whites: tuple[int, ...] = ()
    if samples.dtype.kind in "bu":
        # A largest value of all 16 bits is that tag's default, and so says nothing.
        largest = int(np.max(page.tags.valueof("MaxSampleValue", 0)))
        is_depth = largest in {2**bits - 1 for bits in range(8, 16)} and samples.itemsize > 1
        whites = (largest,) if is_depth else ()
        if samples.itemsize <= 2:
            whites += whites_of(int(np.max(page.bitspersample)), profile)
    no_data = None
    if samples.dtype != np.uint8:
        with suppress(ValueError):
            no_data = float(page.tags.valueof("GDAL_NODATA", "").replace(",", "."))
    return Deep(
        samples.astype(np.uint8) if samples.dtype == bool else samples,
        whites,
        no_data,
        inverted=photometric == PHOTOMETRIC.MINISWHITE,
        premultiplied=has_alpha and extras[0] == _PREMULTIPLIED,
    )
