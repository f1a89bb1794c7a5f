"""Files as clinics keep them, generated: a fundus photograph, an X-ray, and a web photograph."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

import imagecodecs
import numpy as np
from PIL import ExifTags, Image
from pydicom import uid
from support.files import data_set, saved, tiff
from support.pictures import encoded, picture

from .setting import photograph


def fundus(scale: float) -> Image.Image:
    """A grainy disc on black."""
    width, height = round(3216 * scale), round(2136 * scale)
    rows, columns = np.ogrid[:height, :width]
    inside = np.hypot(rows - height / 2, columns - width / 2) < 0.6 * height
    grain = np.random.default_rng(0).normal(0, 2, (height, width, 3))
    colours = np.asarray(picture(0, (width, height))) * (0.9, 0.5, 0.25) + grain
    return Image.fromarray((colours.clip(0, 255) * inside[..., None]).astype(np.uint8))


def x_ray(scale: float) -> np.ndarray:
    width, height = round(2500 * scale), round(3000 * scale)
    smooth = np.asarray(picture(1, (width, height)).convert("L"), np.float32)
    grain = np.random.default_rng(1).normal(0, 12, smooth.shape)
    levels = np.interp(smooth, (smooth.min(), smooth.max()), (0, 4095)) + grain
    return levels.clip(0, 4095).astype(np.uint16)


def dicom(scale: float, syntax: uid.UID | None = None) -> bytes:
    data = data_set(x_ray(scale), BitsStored=12, HighBit=11, WindowCenter=2048, WindowWidth=4096)
    if syntax:
        data.compress(syntax)
    return saved(data)


def web(orientation: int) -> bytes:
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    return encoded(photograph(0, (500, 375)), "JPEG", quality=85, exif=exif)


FILES: dict[str, Callable[[float], bytes]] = {
    "fundus.jpg": lambda scale: encoded(fundus(scale), "JPEG", quality=92),
    "fundus-progressive.jpg": lambda s: encoded(fundus(s), "JPEG", quality=92, progressive=True),
    "fundus.png": lambda scale: encoded(fundus(scale)),
    "fundus.webp": lambda scale: encoded(fundus(scale), "WEBP", quality=90),
    "x-ray.dcm": dicom,
    "x-ray.tif": lambda scale: tiff(x_ray(scale)),
    "x-ray.png": lambda scale: imagecodecs.png_encode(x_ray(scale)),
    "x-ray-jpeg2000.dcm": lambda scale: dicom(scale, uid.JPEG2000Lossless),
    "web.jpg": lambda _: web(1),
    "web-turned.jpg": lambda _: web(6),
}


def written(name: str, folder: Path, scale: float) -> Path:
    path = folder / name
    if not path.exists():
        folder.mkdir(parents=True, exist_ok=True)
        path.write_bytes(FILES[name](scale))
    return path
