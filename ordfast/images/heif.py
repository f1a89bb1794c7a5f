"""HEIC and AVIF, which share a container: the primary image, turned once."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import BinaryIO

import numpy as np
from PIL import Image

from ..errors import require
from . import exif, pillow, profiles
from .limits import Limits
from .picture import Deep, Picture

_HEADER_BYTES = 2**20
_TURNING_BOX = re.compile(rb"\0\0\0\x09(?:irot|imir)")
_COLOUR_BOX = re.compile(rb"\0\0\0\x13colrnclx\0(.)\0(.)", re.DOTALL)
_EXIF_ITEM = re.compile(rb"\0\0\0(?:\0|\x06Exif\0\0)(?=II\*\0|MM\0\*)")


def read_heic(stream: BinaryIO, limits: Limits) -> Picture:
    heif = require("pillow_heif", "heic", "reading HEIC").open_heif(stream)
    limits.admit(heif.size[0], heif.size[1])
    # libheif has turned the picture by its boxes, if it has any, and EXIF only repeats those.
    stream.seek(0)
    is_turned = _TURNING_BOX.search(stream.read(_HEADER_BYTES))
    left = 1 if is_turned else exif.exif_orientation(heif.info.get("exif") or b"")
    profile = heif.info.get("icc_profile") or b""
    if codes := heif.info.get("nclx_profile"):
        profile = profiles.from_codes(codes["color_primaries"], codes["transfer_characteristics"])
    if ";" in heif.mode:  # pillow_heif has scaled them to 16 bits.
        return Picture(Deep(np.asarray(heif), (65535,)), left, profile=profile)
    image = Image.frombytes(heif.mode, heif.size, heif.data, "raw", heif.mode, heif.stride)
    return Picture(image, left, profile=profile)


def read_avif(stream: BinaryIO, limits: Limits) -> Picture:
    data = stream.read()
    item = _EXIF_ITEM.search(data) if b"Exif" in data else None
    orientation = exif.exif_orientation(data[item.end() :]) if item else 1
    picture = pillow.read("AVIF", stream, limits)
    if not _TURNING_BOX.search(data, 0, _HEADER_BYTES):  # Pillow goes by the boxes alone.
        picture = replace(picture, orientation=orientation)
    if not picture.profile and (codes := _COLOUR_BOX.search(data, 0, _HEADER_BYTES)):
        picture = replace(picture, profile=profiles.from_codes(ord(codes[1]), ord(codes[2])))
    return picture
