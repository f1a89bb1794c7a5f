"""TIFF, through tifffile. Pillow reads the few old kinds that it doesn't."""

from __future__ import annotations

import io
import math
from collections.abc import Callable
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np
import tifffile
from PIL import Image
from tifffile import COMPRESSION, PHOTOMETRIC

from ..errors import InputError, one_line
from ..model.spec import Preprocessing
from . import jpeg, jpeg2000, jpegxl, pillow, tiff_pages, webp
from .colour import develop, through_pillow
from .damage import has_zeros, refuse_zeros, truncated
from .exif import exif_orientation
from .formats import HEAD_BYTES, RAW_MESSAGE, sniff
from .limits import DEEP_BYTES_A_PIXEL, ImageLimits, check_pixels
from .picture import Deep, Picture, Samples, in_bands, whites_of
from .quiet import mute_logger

_SENSOR_DATA = (PHOTOMETRIC.CFA, PHOTOMETRIC.LINEAR_RAW)
_GREY = (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.MINISBLACK)
_PLAIN = (*_GREY, PHOTOMETRIC.RGB)
_PREMULTIPLIED, _STRAIGHT = 1, 2  # Kinds of extra sample that are alpha.
_FOR_PILLOW = ("CCITTRLE", "CCITTFAX3", "CCITTFAX4", "CCIRLEW", "OJPEG", "THUNDERSCAN", "SGILOG")
_HEADERS: dict[str | None, Callable[[bytes], Any]] = {
    "JPEG": jpeg.whole_header,
    "JPEG2000": jpeg2000.whole_header,
    "JPEGXL": jpegxl.header_of,
}
_READERS: dict[str | None, Callable[..., Picture]] = {"JPEG": jpeg.read, "WEBP": webp.read}
_SMALL_SEGMENT = 2**20  # Pixels.
_BYTES_AT_ONCE = 2**20
_SAME_PICTURE = 6  # The mean difference, of 255, between a preview and its picture at 8 x 8.


def read(stream: BinaryIO, settings: Preprocessing, limits: ImageLimits) -> Picture:
    mute_logger("tifffile")
    mute_logger("imagecodecs")
    with tifffile.TiffFile(stream, name="image", _multifile=False) as file:
        pages = tiff_pages.first_pages(file)
        first = pages[0]
        if "DNGVersion" in first.tags or any(p.photometric in _SENSOR_DATA for p in pages):
            raise InputError(RAW_MESSAGE)
        pictures = [page for page in pages if not page.is_mask] or pages
        largest = max(pictures, key=lambda page: page.imagewidth * page.imagelength)
        full = first
        if first.is_reduced or first.is_mask:
            full = next((page for page in pictures if not page.is_reduced), largest)
            if full is first:
                tiff_pages.refuse_lone_preview(file, first)
        elif tiff_pages.is_enlargement(largest, first):  # Not every program marks its previews.
            sketches = [_sketch(_read_page(p, p, stream, limits)) for p in (first, largest)]
            if np.abs(sketches[0] - sketches[1]).mean() < _SAME_PICTURE:
                full = largest
        chosen = tiff_pages.channels_of_frame(file, full, pages, settings)
        is_alone = sum(page.shape == full.shape and not page.is_mask for page in pages) == 1
        others = pages if chosen == [full] and is_alone else []
        read = [
            _read_page(page, tiff_pages.smallest_level(page, others, settings), stream, limits)
            for page in chosen
        ]
        if len(read) == 1:
            return read[0]
        return _composed(read, tiff_pages.colours_of_channels(file, len(read)))


def _sketch(picture: Picture) -> Samples:
    pixels = develop(picture, Preprocessing()).pixels().mean(2, dtype=np.float32)
    return np.asarray(Image.fromarray(pixels).resize((8, 8), Image.Resampling.BOX))


def _composed(channels: list[Picture], colours: Samples) -> Picture:
    """Each channel adds its colour, as in ImageJ's composite."""
    if any(channel.samples.shape[2] > 1 or callable(channel.tone) for channel in channels):
        raise InputError("a TIFF whose channels are each in colour is not a picture")
    planes = np.dstack([channel.samples for channel in channels])
    top = math.inf if planes.dtype.kind == "f" else np.iinfo(planes.dtype).max
    mixed = in_bands(planes, lambda band: np.minimum(band @ colours, top).astype(planes.dtype))
    return channels[0]._replace(samples=mixed, profile=b"")


def _read_page(page: Any, level: Any, stream: BinaryIO, limits: ImageLimits) -> Picture:
    """`level` is the page, or a smaller copy of it, for which the page's tags speak."""
    height = page.imagelength * page.imagedepth * (page.samplesperpixel // 5 + 1)
    check_pixels(page.imagewidth, height, limits.max_pixels)
    if level.is_tiled and level.tilewidth * level.tilelength > 2**24:  # Each is decoded whole.
        check_pixels(level.tilewidth, level.tilelength, limits.max_pixels)
    ends = map(sum, zip(level.dataoffsets, level.databytecounts, strict=False))
    if max(ends, default=0) > page.parent.filehandle.size:
        raise truncated()
    limits.admit(level.imagewidth, level.imagelength, DEEP_BYTES_A_PIXEL)
    codec = getattr(level.compression, "name", level.compression)
    is_subsampled = level.photometric == PHOTOMETRIC.YCBCR and "JP" not in str(codec)
    if str(codec).startswith("CCI"):  # No fax code is all zeros.
        for data, _ in page.parent.filehandle.read_segments(
            level.dataoffsets, level.databytecounts
        ):
            refuse_zeros(data or b"", 0, len(data or b""))
    if level is page.parent.pages.first and (codec in _FOR_PILLOW or is_subsampled):
        return pillow.load(pillow.open_as("TIFF", stream), stream)
    if level.compression not in tifffile.TIFF.DECOMPRESSORS:
        raise InputError(f"TIFF compression {codec} is not supported")
    if level.compression in tifffile.TIFF.IMAGE_COMPRESSIONS:
        _check_segments(level, limits)
    try:
        samples = level.asarray(maxworkers=1, buffersize=_BYTES_AT_ONCE)
    except NotImplementedError as error:
        raise InputError(f"this kind of TIFF is not supported: {one_line(error)}") from error
    if level.axes.startswith("S"):
        samples = np.moveaxis(samples, 0, -1)
    if "Z" in level.axes:
        raise InputError("a TIFF volume is not a picture")
    picture = _picture(level, page.tags, np.atleast_3d(samples))
    xmp = page.tags.valueof("XMP")
    otherwise = exif_orientation(b"", xmp) if isinstance(xmp, bytes) else 1
    return picture._replace(orientation=int(page.tags.valueof("Orientation", otherwise)))


def _check_segments(page: Any, limits: ImageLimits) -> None:
    """A tile or strip that is an image of its own is decoded at the size that it states itself."""
    most = max(4 * math.prod(page.chunks), _SMALL_SEGMENT)
    for data, _ in page.parent.filehandle.read_segments(
        page.dataoffsets, page.databytecounts, buffersize=2**20
    ):
        if data and _stated_pixels(data) > most:
            raise InputError("damaged image: a tile is far larger than the TIFF says", "corrupt")
        if data and has_zeros(data, 0, len(data)):  # Our own readers can tell if that is damage.
            whole = page.jpegtables[:-2] + data[2:] if page.jpegtables else data
            if reader := _READERS.get(sniff(whole[:HEAD_BYTES])):
                reader(io.BytesIO(whole), Preprocessing(), limits)


def _stated_pixels(data: bytes) -> int:
    kind = sniff(data[:HEAD_BYTES])
    if kind in ("PNG", "WEBP"):
        return math.prod(pillow.open_as(kind, io.BytesIO(data)).size)
    header = _HEADERS[kind](data) if kind in _HEADERS else None
    return header.width * header.height if header else 0


def _picture(page: Any, tags: Any, samples: Samples) -> Picture:
    photometric, profile = page.photometric, tags.valueof("InterColorProfile", b"")
    is_jpeg = page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG)
    if photometric == PHOTOMETRIC.YCBCR and is_jpeg:  # The codec has converted it.
        photometric = PHOTOMETRIC.RGB
    if page.compression == COMPRESSION.APERIO_JP2000_YCBC:
        photometric = PHOTOMETRIC.YCBCR
    if samples.dtype == bool:
        samples = samples.view(np.uint8)
    if photometric in _PLAIN:
        return _plain_picture(page, tags, samples, photometric)._replace(profile=profile)
    if photometric == PHOTOMETRIC.PALETTE and page.colormap is not None:
        colours = (page.colormap.T >> (0 if page.colormap.max() < 256 else 8)).astype(np.uint8)

        def shown(pixels: Samples) -> Samples:
            alpha = pixels[..., 1 : 1 + (_STRAIGHT in page.extrasamples)].astype(np.uint8)
            return np.dstack([colours.take(pixels[..., 0], 0, mode="clip"), alpha])

        return Picture(samples, shown, profile=profile)
    modes = {PHOTOMETRIC.SEPARATED: "CMYK", PHOTOMETRIC.YCBCR: "YCbCr", PHOTOMETRIC.CIELAB: "LAB"}
    mode = modes.get(photometric)
    if mode is None or samples.dtype.kind != "u" or samples.shape[2] < Image.getmodebands(mode):
        kind = getattr(photometric, "name", photometric)
        raise InputError(f"a TIFF of {samples.dtype} {kind} samples is not supported")

    def converted(band: Samples) -> Samples:
        levels = band[..., : Image.getmodebands(mode)] >> max(page.bitspersample - 8, 0)
        return through_pillow(levels.astype(np.uint8), mode, profile)

    return Picture(samples, converted, profile=b"" if mode == "CMYK" else profile)


def _plain_picture(page: Any, tags: Any, samples: Samples, photometric: int) -> Picture:
    extras, count = tuple(page.extrasamples), samples.shape[2]
    has_alpha = extras[0] in (_PREMULTIPLIED, _STRAIGHT) if extras else count == 4
    if photometric == PHOTOMETRIC.RGB:
        samples = samples[..., : 3 + has_alpha]  # Further bands, such as infrared, aren't shown.
    elif count not in (3, 1 + has_alpha):
        raise InputError(f"a TIFF of {count} bands is not a picture")
    inverted, bits = photometric == PHOTOMETRIC.MINISWHITE, int(np.max(page.bitspersample))
    premultiplied = extras[:1] == (_PREMULTIPLIED,)
    if (samples.dtype, bits) == (np.uint8, 8) and not inverted and not premultiplied:
        return Picture(samples)
    whites: tuple[int, ...] = ()
    if samples.dtype.kind == "u":
        # A largest value of all 16 bits is that tag's default, and so says nothing.
        largest = int(np.max(tags.valueof("MaxSampleValue", 0)))
        is_depth = largest in {2**bits - 1 for bits in range(8, 16)} and samples.itemsize > 1
        whites = (largest,) if is_depth else ()
        if samples.itemsize <= 2:
            whites += whites_of(bits, tags.valueof("InterColorProfile", b""))
    no_data = None
    if samples.dtype != np.uint8:
        with suppress(ValueError):
            no_data = float(tags.valueof("GDAL_NODATA", "").replace(",", "."))
    return Picture(samples, Deep(whites, no_data, inverted, premultiplied))
