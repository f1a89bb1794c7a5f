"""What the segments before a JPEG's first scan say of it."""

from __future__ import annotations

import struct
from dataclasses import dataclass

from PIL import Image

from .quiet import quiet

# How a frame is coded.
HUFFMAN, ARITHMETIC = (0xC0, 0xC1, 0xC2), (0xC9, 0xCA)
PROGRESSIVE, LOSSLESS, JPEG_LS = 0xC2, 0xC3, 0xF7

_FRAMES = frozenset({*range(0xC0, 0xD0), JPEG_LS} - {0xC4, 0xC8, 0xCC})
_NO_LENGTH = frozenset({0x00, 0x01, 0xFF, *range(0xD0, 0xDA)})
_SCAN, _APP0, _APP1, _APP2, _APP14 = 0xDA, 0xE0, 0xE1, 0xE2, 0xEE
_FRAME = struct.Struct(">BHHB")
_MP_ENTRIES = 0xB002


@dataclass(slots=True)
class Header:
    coding: int = 0  # The marker of its frame.
    bits: int = 0
    width: int = 0
    height: int = 0
    channels: int = 0
    components: bytes = b""  # For each channel: a name, its sampling, and its quantisation table.
    scan: int = 0  # Where the first scan starts.
    one_scan: bool = True  # With several, the codec holds every coefficient of the picture.
    jfif: bool = False
    adobe_transform: int | None = None
    exif: bytes = b""
    xmp_orientation: bool = False
    profile: bytes = b""
    other_images: tuple[int, ...] = ()  # Where they start, in a multi-picture file.

    def is_ycbcr(self) -> bool | None:
        """Of three channels. None if nothing in the JPEG tells."""
        names, sampling, tables = (self.components[first::3] for first in range(3))
        if names.upper() == b"RGB":
            return False
        if self.jfif:
            return True
        if self.adobe_transform is not None:
            return self.adobe_transform != 0
        if len(set(sampling)) > 1 or tables[0] != tables[1] == tables[2]:  # Only chroma is spared.
            return True
        return None


def header_of(data: bytes, start: int = 0) -> Header | None:
    """None unless it has one frame, then a scan. Stray bytes between segments are passed over."""
    header, at = Header(), start + 2
    profile_parts: list[bytes] = []
    while 0 <= (at := data.find(0xFF, at)) <= len(data) - 5:
        kind = data[at + 1]
        if kind in _NO_LENGTH:
            at += 1
            continue
        end = at + 2 + (data[at + 2] << 8 | data[at + 3])
        if kind == _SCAN:
            header.scan = at
            header.one_scan = header.coding != PROGRESSIVE and data[at + 4] == header.channels
            if profile_parts:  # Each starts with its number and their count.
                header.profile = b"".join(part[2:] for part in sorted(profile_parts))
            return header if header.coding else None
        if kind in _FRAMES and at + 10 <= len(data):
            if header.coding:  # Codecs differ on which of two they would go by.
                return None
            header.coding, header.components = kind, data[at + 10 : end]
            frame = _FRAME.unpack_from(data, at + 4)
            header.bits, header.height, header.width, header.channels = frame
        elif kind == _APP0:
            header.jfif |= data.startswith(b"JFIF", at + 4)
        elif kind == _APP1 and data.startswith(b"Exif\0\0", at + 4):
            header.exif = header.exif or data[at + 4 : end]
        elif kind == _APP1:
            header.xmp_orientation |= data.find(b"tiff:Orientation", at, end) >= 0
        elif kind == _APP2 and data.startswith(b"ICC_PROFILE\0", at + 4):
            profile_parts.append(data[at + 16 : end])
        elif kind == _APP2 and data.startswith(b"MPF\0", at + 4):
            header.other_images = _other_images(data[at + 8 : end], at + 8)
        elif kind == _APP14 and data.startswith(b"Adobe", at + 4):
            header.adobe_transform = int.from_bytes(data[at + 15 : at + 16])
        at = end
    return None


def larger_image(data: bytes, header: Header) -> int | None:
    """Where the full picture starts, if the first image of a multi-picture file is its preview."""
    start, most = None, header.width * header.height
    for offset in header.other_images:
        other = header_of(data, offset) if data.startswith(b"\xff\xd8", offset) else None
        # A grey one beside a colour one is a map of depth or of gain.
        if other and other.channels == header.channels and other.width * other.height > most:
            start, most = offset, other.width * other.height
    return start


def _other_images(index: bytes, base: int) -> tuple[int, ...]:
    """The index is laid out as EXIF is (CIPA DC-007), and counts from its own start."""
    tags, order = Image.Exif(), "<" if index.startswith(b"II") else ">"
    try:
        with quiet():
            tags.load(index)
            entries = struct.iter_unpack(order + "8xI4x", tags[_MP_ENTRIES])
        return tuple(base + offset for (offset,) in entries if offset)[:16]
    except Exception:  # Editors leave stale indexes behind.
        return ()
