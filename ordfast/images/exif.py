"""The orientation in EXIF data. Broken EXIF doesn't stop a grade."""

from __future__ import annotations

import re

from PIL import ExifTags, Image

_IN_XMP = re.compile(rb'tiff:Orientation(?:="|>)(\d)')


def exif_orientation(exif: bytes, xmp: bytes = b"") -> int:
    """XMP's stands in where EXIF has none."""
    found = _IN_XMP.search(xmp)
    otherwise = int(found[1]) if found else 1
    if not exif:
        return otherwise
    tags = Image.Exif()
    try:
        tags.load(exif)
        return int(tags.get(ExifTags.Base.Orientation, otherwise))
    except Exception:
        return 1


def orientation(image: Image.Image) -> int:
    """What is left to turn after `load`, which turns TIFF itself."""
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:
        return 1
