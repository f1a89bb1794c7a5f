"""DICOM: one frame, as a viewer shows it."""

from __future__ import annotations

import functools
from typing import BinaryIO

import numpy as np
from pydicom import Dataset, encaps, pixels, uid

from ..errors import InputError, MissingExtraError, one_line
from ..model.spec import Preprocessing
from . import dicom_display, dicom_file, dicom_geometry, jpeg, jpeg2000, jpeg_header
from .levels import stretch
from .limits import ImageLimits, check_pixels
from .picture import Picture, Pixels, Pointwise, Samples, in_bands, shrink_for
from .quiet import mute_logger


def read(stream: BinaryIO, settings: Preprocessing, limits: ImageLimits) -> Picture:
    mute_logger("pydicom")
    data = dicom_file.read(stream, settings, limits)
    size, shrink = (data.Columns, data.Rows), _unpack(data, settings, limits)
    samples = np.atleast_3d(_samples_of(data))
    picture = Picture(samples)
    if shrink > 1:
        picture = picture._replace(extent=(size[0] / shrink, size[1] / shrink))
    if data.PhotometricInterpretation == "PALETTE COLOR":
        picture = picture._replace(tone=_palette(samples, data), profile=_profile(data))
    elif samples.shape[2] == 1:
        picture = picture._replace(tone=dicom_display.tone_of(samples, data))
    elif (samples.dtype, data.BitsStored) == (np.uint8, 8):  # YBR has been converted.
        picture = picture._replace(profile=_profile(data))
    else:
        tone = functools.partial(stretch, black=0, white=2**data.BitsStored - 1)
        picture = picture._replace(tone=tone, profile=_profile(data))
    return dicom_geometry.applied(picture, data, shrink) if settings.dicom_geometry else picture


def _samples_of(data: Dataset) -> Samples:
    """pydicom copies the samples to clear their spare bits, which few files have set."""
    if data.SamplesPerPixel == 1 and not data.file_meta.TransferSyntaxUID.is_encapsulated:
        samples = pixels.pixel_array(data, view_only=True, correct_unused_bits=False)
        if samples.dtype.kind == "u" and int(samples.max()) < 2**data.BitsStored:
            return samples
    return pixels.pixel_array(data, view_only=True)


def _profile(data: Dataset) -> bytes:
    slides_path = (data.get("OpticalPathSequence") or [data])[0]
    return data.get("ICCProfile") or slides_path.get("ICCProfile") or b""


def _palette(samples: Samples, data: Dataset) -> Pointwise:
    def colours(indices: Samples) -> Samples:
        return pixels.apply_color_lut(indices[..., 0], data)[..., :3]

    brightest = in_bands(samples, lambda band: colours(band).max((1, 2))).max()
    return lambda indices: stretch(colours(indices), 0, 255 if brightest < 256 else 65535)


def _unpack(data: Dataset, settings: Preprocessing, limits: ImageLimits) -> int:
    """Decode a frame that we have the better codec for, and say how far that has shrunk it."""
    syntax = data.file_meta.TransferSyntaxUID
    if data.PhotometricInterpretation == "PALETTE COLOR" or "PixelPaddingValue" in data:
        settings = Preprocessing()  # Such values can't be averaged.
    if syntax in uid.JPEGTransferSyntaxes:
        return _unpack_jpeg(data, settings, limits)
    try:
        decoder = pixels.get_decoder(syntax)
    except NotImplementedError as error:
        raise InputError(one_line(error)) from error
    # A codec goes by its own header, whatever Rows and Columns say.
    if syntax in uid.JPEG2000TransferSyntaxes:
        frame = encaps.get_frame(data.PixelData, 0, number_of_frames=1)
        size = jpeg2000.whole_header(frame)
        check_pixels(size.width, size.height, limits.max_pixels)
        agrees = size[1:5] == (data.Columns, data.Rows, data.BitsStored, data.PixelRepresentation)
        is_shown = data.PhotometricInterpretation != "YBR_FULL"  # The codec undoes ICT and RCT.
        if agrees and is_shown and (shrink := jpeg2000.shrink_of(frame, size, settings)) > 1:
            if size.bands == 3:
                data.PhotometricInterpretation = "RGB"
            _replace_pixels(data, jpeg2000.reduced(frame, size, shrink))
            return shrink
    if syntax in uid.JPEGLSTransferSyntaxes:
        header = jpeg.whole_header(encaps.get_frame(data.PixelData, 0, number_of_frames=1))
        check_pixels(header.width, header.height, limits.max_pixels)
    if not decoder.is_available:
        raise MissingExtraError(f"DICOM in {syntax.name} needs the [dicom] extra's codecs")
    return 1


def _unpack_jpeg(data: Dataset, settings: Preprocessing, limits: ImageLimits) -> int:
    """pydicom's only plug-in for all kinds of JPEG is under the GPL."""
    frame = encaps.get_frame(data.PixelData, 0, number_of_frames=1)
    header = jpeg.whole_header(frame)
    check_pixels(header.width, header.height, limits.max_pixels)
    is_ycbcr = data.PhotometricInterpretation.startswith("YBR")
    is_lossless, shrink = header.coding == jpeg_header.LOSSLESS, 1
    if header.channels == 3:
        if not is_lossless and header.is_ycbcr() is not None:  # The JPEG knows best.
            is_ycbcr = bool(header.is_ycbcr())
        data.PhotometricInterpretation = "YBR_FULL" if is_ycbcr and is_lossless else "RGB"
        data.BitsStored = min(data.BitsStored, header.bits)
    if jpeg.is_ordinary(header):
        if settings.reduced_decode and (header.width, header.height) == (data.Columns, data.Rows):
            shrink = min(shrink_for(header.width, header.height, settings), jpeg.MOST_SHRINK)
        if header.channels == 3:
            frame = jpeg_header.tidied(frame, header, is_ycbcr)
        samples: Pixels = jpeg.decoded(frame, jpeg.whole_header(frame), shrink)
    else:
        import imagecodecs

        stored = "YCbCr" if is_ycbcr and not is_lossless else "RGB"
        spaces = {"colorspace": stored, "outcolorspace": "RGB"} if header.channels == 3 else {}
        samples = jpeg.by_lenient(
            functools.partial(imagecodecs.jpeg8_decode, **spaces), frame, header
        )
    _replace_pixels(data, samples)
    return shrink


def _replace_pixels(data: Dataset, samples: Samples) -> None:
    """By uncompressed ones, which pydicom then masks and converts as it does any."""
    del data.PixelData
    data.BitsAllocated = max(data.BitsAllocated, 8 * samples.itemsize)
    data.PixelData = samples.astype(f"<u{data.BitsAllocated // 8}", copy=False).tobytes()
    data.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    data.Rows, data.Columns, data.SamplesPerPixel = np.atleast_3d(samples).shape
    data.PlanarConfiguration = 0
