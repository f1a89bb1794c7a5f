"""DICOM as a viewer shows it: modality and VOI tables applied, then the right way round."""

from __future__ import annotations

from typing import Any, BinaryIO

import numpy as np
import pydicom
from numpy.typing import NDArray
from PIL import Image
from pydicom import encaps, pixels, uid

from ..errors import InputError, MissingExtraError, one_line
from .colour import stretch
from .limits import Limits
from .picture import Picture, Pixels

# pydicom's only plug-in for all of these is under the GPL, so imagecodecs unpacks them.
_DEEP_JPEG = (uid.JPEGExtended12Bit, uid.JPEGLossless, uid.JPEGLosslessSV1)
_PIXEL_DATA = ("PixelData", "FloatPixelData", "DoubleFloatPixelData")


def read(stream: BinaryIO, limits: Limits) -> Picture:
    data = pydicom.dcmread(stream, force=True)
    if not any(keyword in data for keyword in _PIXEL_DATA):
        if "Rows" in data:
            raise InputError("damaged image: the DICOM file ends before its pixels", "corrupt")
        raise InputError("the DICOM file holds no image")
    limits.admit(data.Columns, data.Rows)
    samples = _first_frame(data)
    if data.PhotometricInterpretation == "PALETTE COLOR":
        colours = pixels.apply_color_lut(samples, data)[..., :3]
        shown = stretch(colours, 0, 255 if colours.max() < 256 else 65535)
    elif samples.ndim == 3:  # pydicom has converted YBR.
        shown = stretch(samples, 0, 2**data.BitsStored - 1)
    else:
        shown = _apply_voi(_apply_modality(samples, data), data)
        inverse = data.get("PresentationLUTShape") == "INVERSE"
        if data.PhotometricInterpretation == "MONOCHROME1" or inverse:
            shown = 255 - shown
    return Picture(Image.fromarray(shown))


def _first_frame(data: pydicom.Dataset) -> NDArray[Any]:
    if "TransferSyntaxUID" not in data.file_meta:  # A bare data set, from before file headers.
        implicit = data.original_encoding[0]
        data.file_meta.TransferSyntaxUID = (
            uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
        )
    syntax = data.file_meta.TransferSyntaxUID
    if syntax in _DEEP_JPEG:
        _unpack_jpeg(data)
    else:
        try:
            decoder = pixels.get_decoder(syntax)
        except NotImplementedError as error:
            raise InputError(one_line(error)) from error
        if not decoder.is_available:
            raise MissingExtraError(f"DICOM in {syntax.name} needs the [dicom] extra's codecs")
    return pixels.pixel_array(data, index=0)


def _unpack_jpeg(data: pydicom.Dataset) -> None:
    """Replace the pixel data by its first frame, uncompressed and in its stored colours."""
    import imagecodecs

    frame = encaps.get_frame(data.PixelData, 0, number_of_frames=data.get("NumberOfFrames") or 1)
    stored = "RGB" if data.SamplesPerPixel == 3 else None
    samples = imagecodecs.jpeg8_decode(frame, colorspace=stored, outcolorspace=stored)
    del data.PixelData
    data.PixelData = samples.astype(f"<u{data.BitsAllocated // 8}").tobytes()
    data.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    data.NumberOfFrames, data.PlanarConfiguration = 1, 0
    data.PhotometricInterpretation = data.PhotometricInterpretation.removesuffix("_422")


def _settings(data: pydicom.Dataset, sequence: str) -> pydicom.Dataset:
    """Enhanced images keep their tables in functional groups, and older ones at the top."""
    for groups in ("PerFrameFunctionalGroupsSequence", "SharedFunctionalGroupsSequence"):
        if data.get(groups) and (found := data[groups][0].get(sequence)):
            return found[0]
    return data


def _apply_modality(samples: NDArray[Any], data: pydicom.Dataset) -> NDArray[Any]:
    settings = _settings(data, "PixelValueTransformationSequence")
    if settings.get("ModalityLUTSequence"):
        return pixels.apply_modality_lut(samples, settings)
    slope, intercept = settings.get("RescaleSlope") or 1, settings.get("RescaleIntercept") or 0
    return samples.astype(np.float32) * float(slope) + float(intercept)


def _apply_voi(values: NDArray[Any], data: pydicom.Dataset) -> Pixels:
    """The first VOI table, else the first window (PS3.3 C.11.2), else the image's own range."""
    settings = _settings(data, "FrameVOILUTSequence")
    if settings.get("VOILUTSequence"):
        bits = settings.VOILUTSequence[0].LUTDescriptor[2]
        return stretch(pixels.apply_voi(np.rint(values).astype(np.int64), settings), 0, 2**bits - 1)
    centres, widths = settings.get("WindowCenter"), settings.get("WindowWidth")
    if centres is None or not widths:
        return stretch(values, float(values.min()), float(values.max()))
    centre, width = float(np.ravel(centres)[0]), float(np.ravel(widths)[0])
    function = settings.get("VOILUTFunction") or "LINEAR"
    if function == "SIGMOID":
        return stretch(np.tanh(2 * (values - centre) / width), -1, 1)
    if function == "LINEAR":
        centre, width = centre - 0.5, max(width - 1, 1e-3)
    return stretch(values, centre - width / 2, centre + width / 2)
