"""What the segments before a JPEG's first scan say of it."""

from __future__ import annotations

import re
import struct
from collections.abc import Iterator
from dataclasses import dataclass, field

from PIL import Image

from .damage import HOLE
from .quiet import quiet

# How a frame is coded.
HUFFMAN, ARITHMETIC = (0xC0, 0xC1, 0xC2), (0xC9, 0xCA)
PROGRESSIVE, LOSSLESS, JPEG_LS = 0xC2, 0xC3, 0xF7
END = b"\xff\xd9"

_FRAMES = frozenset({*range(0xC0, 0xD0), JPEG_LS} - {0xC4, 0xC8, 0xCC})
_NO_LENGTH = frozenset({0x00, 0x01, 0xFF, *range(0xD0, 0xDA)})
_CODES, _SCAN, _APP0, _APP1, _APP2, _APP14 = 0xC4, 0xDA, 0xE0, 0xE1, 0xE2, 0xEE
_FRAME = struct.Struct(">BHHB")
_MP_ENTRIES = 0xB002
_ADOBE = b"\xff\xee\0\x0eAdobe\0\x64\0\0\0\0"  # The number of its colour transform follows.
_USUAL_SAMPLING = b"\x11\x21\x22\x12\x41\x14"  # Of luma, across and down, to chroma's one.
_RESTART = re.compile(rb"\xff([\xd0-\xd7])")
_SEQUENTIAL = (0xC0, 0xC1, 0xC9)
_AFTER_A_SCAN = re.compile(rb"\xff[^\0\xd0-\xd7\xff]")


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
    xmp: bytes = b""
    profile: bytes = b""
    other_images: tuple[int, ...] = ()  # Where they start, in a multi-picture file.
    tables: list[slice] = field(default_factory=list)  # The segments that decoding needs.

    def has_usual_sampling(self) -> bool:
        """TurboJPEG refuses any other."""
        sampling = self.components[1::3]
        usual = sampling[:1] + b"\x11\x11" + sampling[:1]
        return self.channels == 1 or (usual.startswith(sampling) and usual[0] in _USUAL_SAMPLING)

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
        elif kind == _APP1 and data.startswith(b"http://ns.adobe.com/xap/1.0/\0", at + 4):
            header.xmp = data[at:end]
        elif kind == _APP2 and data.startswith(b"ICC_PROFILE\0", at + 4):
            profile_parts.append(data[at + 16 : end])
        elif kind == _APP2 and data.startswith(b"MPF\0", at + 4):
            header.other_images = _other_images(data[at + 8 : end], at + 8)
        elif kind == _APP14 and data.startswith(b"Adobe", at + 4):
            header.adobe_transform = int.from_bytes(data[at + 15 : at + 16])
        if kind < _APP0 or kind == JPEG_LS:
            header.tables.append(slice(at, end))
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


def tidied(data: bytes, header: Header, is_ycbcr: bool | None = None) -> bytes:
    """With none of the oddities that cameras write before the pixels, of which libjpeg warns.

    Those are stray bytes, unknown versions, broken profiles, and a scan's unused fields.
    """
    if header.channels == 3 and is_ycbcr is None:
        is_ycbcr = header.jfif or (header.adobe_transform != 0 and header.components[::3] != b"RGB")
    transform = int(bool(is_ycbcr)) if header.channels == 3 else 2 * bool(header.adobe_transform)
    start = header.scan + 2 + int.from_bytes(data[header.scan + 2 : header.scan + 4])
    scan = data[header.scan : start]
    if header.coding in _SEQUENTIAL:
        scan = scan[:-3] + b"\0\x3f\0"
    tables = [data[segment] for segment in header.tables]
    return b"".join([data[:2], _ADOBE, bytes([transform]), *tables, scan, memoryview(data)[start:]])


def may_hold_zeros(data: bytes, header: Header) -> bool:
    """Whether a run of them would mean a plain background, and has taken no restart marker."""
    for segment in (data[where] for where in header.tables):
        at = 4
        while segment[1] == _CODES and at + 17 < len(segment):
            if segment[at + 17]:  # The first symbol, whose code is zeros, isn't "no change".
                return False
            at += 17 + sum(segment[at + 1 : at + 17])
    restarts = _RESTART.findall(data, header.scan) if header.one_scan else []
    return all(marker[0] % 8 == number % 8 for number, marker in enumerate(restarts))


def has_hole_in_detail(data: bytes, header: Header) -> bool:
    """Of a progressive JPEG, whose scans of detail count plain blocks, with no code for each."""
    return data.find(HOLE, header.scan) >= 0 and any(
        first > 0 and data.find(HOLE, span.start, span.stop) >= 0
        for span, first, _ in _segments(data, header)
    )


def without_refinements(data: bytes, header: Header) -> bytes:
    """A progressive JPEG without the scans that add the last bits of fine detail.

    They are half of the work. One that is cut off or has a hole is left whole, to be refused.
    """
    segments = list(_segments(data, header))
    if (
        data.find(HOLE, header.scan) >= 0
        or not segments
        or not data.startswith(END, segments[-1][0].stop)
    ):
        return data
    kept = [data[span] for span, first, refines in segments if not (first and refines)]
    return b"".join([data[: header.scan], *kept, END])


def _segments(data: bytes, header: Header) -> Iterator[tuple[slice, int, bool]]:
    """From the first scan on. A scan has its first coefficient, and may refine an earlier one."""
    at = header.scan
    while data[at + 1] != END[1]:
        start = at + 2 + int.from_bytes(data[at + 2 : at + 4])
        after = _AFTER_A_SCAN.search(data, start)
        if after is None:
            return
        first, _, precision = data[start - 3 : start] if data[at + 1] == _SCAN else bytes(3)
        yield slice(at, after.start()), first, precision >> 4 > 0
        at = after.start()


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
