"""The shape of DICOM's pixels (PS3.3 C.7.6.3.1.7), and its display shutters (C.7.6.11)."""

from __future__ import annotations

from contextlib import suppress

import numpy as np
from PIL import Image, ImageChops, ImageDraw
from pydicom import Dataset

from ..model.spec import Preprocessing
from .colour import develop
from .dicom_display import settings_of
from .picture import Picture

# Each is the vertical size, and then the horizontal one.
_SIZES = ("PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing", "PixelAspectRatio")
_MOST_OBLONG = 16
_EDGES = ("LeftVertical", "UpperHorizontal", "RightVertical", "LowerHorizontal")


def applied(picture: Picture, data: Dataset, shrink: int) -> Picture:
    """`picture` is the frame of `data`, with each side divided by `shrink`."""
    picture = picture._replace(aspect=_aspect(settings_of(data, "PixelMeasuresSequence"), data))
    shutter = settings_of(data, "FrameDisplayShutterSequence")
    if not shutter.get("ShutterShape"):
        return picture
    shown = _opening(shutter, picture.samples.shape[1::-1], picture.aspect, shrink)
    if shown.getextrema() != (0, 255):  # It hides nothing, or was left from another picture.
        return picture
    pixels = develop(picture, Preprocessing()).pixels()
    grey = int(shutter.get("ShutterPresentationValue") or 0) >> 8
    np.copyto(pixels, np.uint8(grey), where=~np.asarray(shown)[..., None])
    return picture._replace(samples=pixels, tone=None)


def _aspect(measures: Dataset, data: Dataset) -> float:
    for keyword in _SIZES:
        with suppress(TypeError, ValueError, ZeroDivisionError):
            down, across = map(float, measures.get(keyword) or data.get(keyword))
            if 1 / _MOST_OBLONG <= down / across <= _MOST_OBLONG:
                return down / across
    return 1.0


def _opening(shutter: Dataset, size: tuple[int, ...], aspect: float, shrink: int) -> Image.Image:
    """What every shape leaves open. One that lacks its numbers is passed over."""
    shown = Image.new("1", (size[0], size[1]), 255)
    for shape in set(np.ravel(shutter.ShutterShape)):
        inside = Image.new("1", shown.size)
        with suppress(AttributeError, KeyError, TypeError, ValueError):
            draw, points = _outline(shutter, shape, aspect)
            getattr(ImageDraw.Draw(inside), draw)([(n - 1) // shrink for n in points], fill=255)
            shown = ImageChops.logical_and(shown, inside)
    return shown


def _outline(shutter: Dataset, shape: str, aspect: float) -> tuple[str, list[int]]:
    """Pillow's name for the shape, and its columns and rows in turn, counted from 1."""
    if shape == "RECTANGULAR":
        return "rectangle", [int(shutter[f"Shutter{edge}Edge"].value) for edge in _EDGES]
    if shape == "CIRCULAR":  # Its radius is in columns.
        row, column = map(int, shutter.CenterOfCircularShutter)
        across = int(shutter.RadiusOfCircularShutter)
        down = round(across / aspect)
        return "ellipse", [column - across, row - down, column + across, row + down]
    if shape == "POLYGONAL":
        vertices = np.array(shutter.VerticesOfThePolygonalShutter, int).reshape(-1, 2)
        return "polygon", vertices[:, ::-1].ravel().tolist()
    raise ValueError(shape)
