"""A DICOM file's data set, with its size admitted before its pixels are read."""

from __future__ import annotations

import io
import itertools
import zlib
from collections.abc import Iterator
from typing import BinaryIO

import pydicom
from pydicom import Dataset, FileMetaDataset, encaps, filereader, uid
from pydicom.pixels.utils import get_expected_length

from ..errors import InputError
from ..model.spec import Preprocessing
from .damage import truncated
from .limits import DEEP_BYTES_A_PIXEL, ImageLimits, check_bytes
from .picture import frame_among

_PIXEL_DATA = {0x7FE00010: "OW", 0x7FE00008: "OF", 0x7FE00009: "OD"}
_PIXEL_DATA_MARKS = (
    b"\xe0\x7f\x10\0OB",
    b"\xe0\x7f\x10\0OW",
    b"\xe0\x7f\x08\0OF",
    b"\xe0\x7f\t\0OD",
)
_ELEMENT_HEAD = 12  # Of pixel data: its tag, type, two spare bytes and length.
_MAX_METADATA_BYTES = 16 * 2**20  # On each side of the pixels, in a deflated file.


def read(stream: BinaryIO, settings: Preprocessing, limits: ImageLimits) -> Dataset:
    """It holds the pixel data and the settings of one frame, and names its transfer syntax."""
    filereader.read_preamble(stream, force=True)
    meta = filereader.read_dataset(stream, False, True, stop_when=lambda tag, *_: tag.group != 2)
    if meta.get("TransferSyntaxUID") == uid.DeflatedExplicitVRLittleEndian:
        return _read_deflated(stream, meta, settings, limits)
    stream.seek(0)
    sizes = ["SOPClassUID", "Rows", "Columns", "NumberOfFrames"]
    header = pydicom.dcmread(stream, force=True, stop_before_pixels=True, specific_tags=sizes)
    frames, frame = _admit(header, meta, settings, limits)
    limits.reserve(stream.seek(0, io.SEEK_END))
    stream.seek(0)
    data = pydicom.dcmread(stream, force=True)
    if not any(tag in data for tag in _PIXEL_DATA):  # pydicom drops what it can't read to its end.
        raise truncated()
    if "TransferSyntaxUID" not in data.file_meta:  # A bare data set, from before file headers.
        implicit = data.original_encoding[0]
        data.file_meta.TransferSyntaxUID = (
            uid.ImplicitVRLittleEndian if implicit else uid.ExplicitVRLittleEndian
        )
    if frames > 1:
        element = next(data[tag] for tag in _PIXEL_DATA if tag in data)
        if data.file_meta.TransferSyntaxUID.is_encapsulated:
            coded = encaps.get_frame(element.value, frame, number_of_frames=frames)
            element.value = encaps.encapsulate([coded])
            for offsets in ("ExtendedOffsetTable", "ExtendedOffsetTableLengths"):
                data.pop(offsets, None)
        elif len(element.value) < get_expected_length(data):
            raise truncated()
        else:
            element.value = element.value[_span_of(data, frame)]
    return _as_one_frame(data, frame)


def _span_of(data: Dataset, frame: int) -> slice:
    """A frame's bytes, among uncompressed ones."""
    bands = 2 if data.PhotometricInterpretation == "YBR_FULL_422" else min(data.SamplesPerPixel, 4)
    bits = data.Rows * data.Columns * bands * min(data.BitsAllocated, 64)
    if frame * bits % 8:
        raise InputError("that frame doesn't start on a whole byte: pass --frame first")
    return slice(frame * bits // 8, ((frame + 1) * bits + 7) // 8)


def _as_one_frame(data: Dataset, frame: int) -> Dataset:
    data.NumberOfFrames = 1
    if groups := data.get("PerFrameFunctionalGroupsSequence"):
        data.PerFrameFunctionalGroupsSequence = groups[frame : frame + 1]
    return data


def _admit(
    header: Dataset, meta: Dataset, settings: Preprocessing, limits: ImageLimits
) -> tuple[int, int]:
    """How many frames there are, and which is wanted."""
    if "Rows" in header:
        limits.admit(header.Columns, header.Rows, DEEP_BYTES_A_PIXEL)
        frames = max(1, int(header.get("NumberOfFrames") or 1))
        return frames, frame_among(frames, settings)
    kind = header.get("SOPClassUID") or meta.get("MediaStorageSOPClassUID")
    if "Image Storage" in getattr(kind, "name", ""):
        raise truncated()
    raise InputError("the DICOM file holds no image")


def _read_deflated(
    stream: BinaryIO, meta: Dataset, settings: Preprocessing, limits: ImageLimits
) -> Dataset:
    """pydicom would inflate all of it at once. Here only one frame is kept."""
    pieces, held = _inflated(stream), bytearray()
    for piece in pieces:
        held += piece
        if len(held) > _MAX_METADATA_BYTES:
            if not any(mark in held for mark in _PIXEL_DATA_MARKS):
                raise _too_much_metadata()
            break
    buffer = io.BytesIO(held)
    data = filereader.read_dataset(
        buffer, False, True, stop_when=lambda tag, *_: tag == 0 or tag in _PIXEL_DATA
    )
    start = buffer.tell() + _ELEMENT_HEAD
    head = held[buffer.tell() : start]
    if not head.startswith(_PIXEL_DATA_MARKS) and len(held) > _MAX_METADATA_BYTES:
        raise _too_much_metadata()
    length = int.from_bytes(head[8:], "little")
    check_bytes(length)
    _, frame = _admit(data, meta, settings, limits)
    if not head.startswith(_PIXEL_DATA_MARKS):
        raise truncated()

    span, total, kept = _span_of(data, frame), 0, bytearray()
    first, end = start + span.start, start + min(length, span.stop)
    for piece in itertools.chain([bytes(held)], pieces):
        kept += piece[max(0, first - total) : max(0, end - total)]
        total += len(piece)
        if total > start + length + _MAX_METADATA_BYTES:
            raise _too_much_metadata()
    if total < start + length:
        raise truncated()
    tag = 0x7FE00000 | head[2]
    data.add_new(tag, _PIXEL_DATA[tag], bytes(kept))
    data.file_meta = FileMetaDataset()
    data.file_meta.TransferSyntaxUID = uid.ExplicitVRLittleEndian
    return _as_one_frame(data, frame)


def _inflated(stream: BinaryIO) -> Iterator[bytes]:
    """In pieces of at most 4 MB, since deflate shrinks nothing more than 1,032 times."""
    inflater = zlib.decompressobj(-zlib.MAX_WBITS)
    while not inflater.eof:
        deflated = stream.read(4096)
        if not deflated:
            raise truncated()
        yield inflater.decompress(deflated)


def _too_much_metadata() -> InputError:
    return InputError(
        f"a deflated DICOM file may hold {_MAX_METADATA_BYTES:,} bytes besides its pixels",
        "too_large",
    )
