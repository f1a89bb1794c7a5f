"""The orientation in EXIF data. Broken EXIF doesn't stop a grade."""

from __future__ import annotations

from PIL import ExifTags, Image


def exif_orientation(data: bytes) -> int:
    exif = Image.Exif()
    try:
        exif.load(data)
        return int(exif.get(ExifTags.Base.Orientation, 1))
    except Exception:
        return 1


def orientation(image: Image.Image) -> int:
    """What is left to turn after `load`, which turns TIFF itself."""
    try:
        return int(image.getexif().get(ExifTags.Base.Orientation, 1))
    except Exception:
        return 1
