"""DICOM: the first frame, as a viewer shows it."""

from __future__ import annotations

from typing import Any, BinaryIO

from numpy.typing import NDArray
from PIL import Image
from pydicom import Dataset, encaps, pixels, uid

from ..errors import InputError, MissingExtraError, one_line
from . import dicom_display, dicom_file, jpeg, jpeg2000, jpeg_header
from .levels import stretch
from .limits import Limits, check_pixels
from .picture import Picture
from .quiet import mute_logger


def read(stream: BinaryIO, limits: Limits) -> Picture:
    mute_logger("pydicom")
    data = dicom_file.read(stream, limits)
    samples = _first_frame(data, limits)
    if data.PhotometricInterpretation == "PALETTE COLOR":
        colours = pixels.apply_color_lut(samples, data)[..., :3]
        shown = stretch(colours, 0, 255 if colours.max() < 256 else 65535)
    elif samples.ndim == 3:  # YBR has been converted.
        shown = stretch(samples, 0, 2**data.BitsStored - 1)
    else:
        return Picture(Image.fromarray(dicom_display.shown(samples, data)))
    slides_path = (data.get("OpticalPathSequence") or [data])[0]
    profile = data.get("ICCProfile") or slides_path.get("ICCProfile") or b""
    return Picture(Image.fromarray(shown), profile=profile)


def _first_frame(data: Dataset, limits: Limits) -> NDArray[Any]:
    syntax = data.file_meta.TransferSyntaxUID
    if syntax in uid.JPEGTransferSyntaxes:
        _unpack_jpeg(data, limits)
        return pixels.pixel_array(data)
    try:
        decoder = pixels.get_decoder(syntax)
    except NotImplementedError as error:
        raise InputError(one_line(error)) from error
    if not decoder.is_available:
        raise MissingExtraError(f"DICOM in {syntax.name} needs the [dicom] extra's codecs")
    # A codec goes by its own header, whatever Rows and Columns say.
    if syntax in uid.JPEG2000TransferSyntaxes:
        size = jpeg2000.header_of(_encoded_frame(data))
        check_pixels(size.width, size.height, limits.max_pixels)
    if syntax in uid.JPEGLSTransferSyntaxes:
        header = jpeg.whole_header(_encoded_frame(data))
        check_pixels(header.width, header.height, limits.max_pixels)
    return pixels.pixel_array(data, index=0)


def _encoded_frame(data: Dataset) -> bytes:
    return encaps.get_frame(data.PixelData, 0, number_of_frames=data.get("NumberOfFrames") or 1)


def _unpack_jpeg(data: Dataset, limits: Limits) -> None:
    """Replace the pixel data by its first frame, uncompressed.

    pydicom's only plug-in for all kinds of JPEG is under the GPL, so imagecodecs unpacks them.
    """
    import imagecodecs

    frame = _encoded_frame(data)
    header = jpeg.whole_header(frame)
    check_pixels(header.width, header.height, limits.max_pixels)
    stored = wanted = None
    if header.channels == 3:
        stored = wanted = "RGB"  # So that libjpeg converts nothing.
        is_ycbcr = data.PhotometricInterpretation.startswith("YBR")
        is_lossless = header.coding == jpeg_header.LOSSLESS
        if not is_lossless and header.is_ycbcr() is not None:  # The JPEG knows best.
            is_ycbcr = header.is_ycbcr()
        if is_ycbcr and not is_lossless:
            stored = "YCbCr"
        data.PhotometricInterpretation = "YBR_FULL" if is_ycbcr and is_lossless else "RGB"
    samples = imagecodecs.jpeg8_decode(frame, colorspace=stored, outcolorspace=wanted)
    del data.PixelData
    data.BitsAllocated = max(data.BitsAllocated, 8 * samples.itemsize)
    data.PixelData = samples.astype(f"<u{data.BitsAllocated // 8}").tobytes()
    data.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    data.Rows, data.Columns, data.SamplesPerPixel = header.height, header.width, header.channels
    data.NumberOfFrames, data.PlanarConfiguration = 1, 0
    if header.channels == 3:
        data.BitsStored = min(data.BitsStored, header.bits)
