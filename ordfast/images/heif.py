"""HEIC and AVIF, which share a container: the primary image, turned once."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from typing import BinaryIO

import numpy as np

from ..errors import require
from ..model.spec import Preprocessing
from . import exif, pillow, profiles
from .damage import refuse_zeros
from .limits import ImageLimits
from .picture import Deep, Picture

_HEADER_BYTES = 2**20
_TURNING_BOX = re.compile(rb"\0\0\0\x09(?:irot|imir)")
_COLOUR_BOX = re.compile(rb"\0\0\0\x13colrnclx\0(.)\0(.)", re.DOTALL)
_CODED_ITEM = re.compile(rb"infe\x02...(..)\0\0(?:av01|hvc1)", re.DOTALL)
_LOCATIONS = re.compile(rb"(\0...)iloc([\0-\2])\0\0\0", re.DOTALL)
_EXIF_ITEM = re.compile(rb"\0\0\0(?:\0|\x06Exif\0\0)(?=II\*\0|MM\0\*)")


def read_heic(stream: BinaryIO, settings: Preprocessing, limits: ImageLimits) -> Picture:
    data = stream.read()
    heif = require("pillow_heif", "heic", "reading HEIC").open_heif(data)
    limits.admit(heif.size[0], heif.size[1])
    _refuse_holes(data)
    # libheif has turned the picture by its boxes, if it has any, and EXIF only repeats those.
    is_turned = _TURNING_BOX.search(data, 0, _HEADER_BYTES)
    left = 1 if is_turned else exif.exif_orientation(heif.info.get("exif") or b"")
    profile = heif.info.get("icc_profile") or b""
    if codes := heif.info.get("nclx_profile"):
        profile = profiles.from_codes(codes["color_primaries"], codes["transfer_characteristics"])
    tone = None
    if ";" in heif.mode or "a" in heif.mode:  # pillow_heif has scaled deep samples to 16 bits.
        tone = Deep((65535 if ";" in heif.mode else 255,), premultiplied="a" in heif.mode)
    return Picture(np.asarray(heif)[:, : heif.size[0]], tone, left, profile=profile)


def read_avif(stream: BinaryIO, settings: Preprocessing, limits: ImageLimits) -> Picture:
    data = stream.read()
    _refuse_holes(data)
    item = _EXIF_ITEM.search(data) if b"Exif" in data else None
    orientation = exif.exif_orientation(data[item.end() :]) if item else 1
    picture = pillow.read("AVIF", stream, limits)
    if not _TURNING_BOX.search(data, 0, _HEADER_BYTES):  # Pillow goes by the boxes alone.
        picture = picture._replace(orientation=orientation)
    if not picture.profile and (codes := _COLOUR_BOX.search(data, 0, _HEADER_BYTES)):
        picture = picture._replace(profile=profiles.from_codes(ord(codes[1]), ord(codes[2])))
    return picture


def _refuse_holes(data: bytes) -> None:
    """In coded pictures alone: EXIF and the like may hold any zeros."""
    coded = {int.from_bytes(item) for item in _CODED_ITEM.findall(data, 0, _HEADER_BYTES)}
    for item, start, length in _extents(data):
        if item in coded:
            refuse_zeros(data, start, start + length)


def _extents(data: bytes) -> Iterator[tuple[int, int, int]]:
    """Where each item's data lie in the file, by ISO/IEC 14496-12, 8.11.3."""
    box = _LOCATIONS.search(data, 0, _HEADER_BYTES)
    if box is None:
        return
    fields = io.BytesIO(data[box.end() : box.start() + int.from_bytes(box[1])])

    def number(size: int) -> int:
        return int.from_bytes(fields.read(size))

    version, sizes = box[2][0], fields.read(2)
    (offset_size, length_size), (base_size, index_size) = (divmod(size, 16) for size in sizes)
    id_size, end = 4 if version == 2 else 2, len(fields.getvalue())
    number(id_size)  # How many items follow.
    while fields.tell() < end:
        item, method = number(id_size), number(2) % 16 if version else 0
        _, base = number(2), number(base_size)
        for _ in range(min(number(2), end)):
            number(index_size if version else 0)
            start, length = base + number(offset_size), number(length_size)
            if method == 0:
                yield item, start, length
