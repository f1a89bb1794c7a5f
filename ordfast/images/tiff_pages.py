"""Which pages of a TIFF are its picture: not a preview, one frame, and perhaps several channels."""

from __future__ import annotations

import itertools
import math
import re
from contextlib import suppress
from typing import Any

import numpy as np

from ..errors import InputError
from ..model.spec import Preprocessing
from .damage import truncated
from .picture import Samples, frame_among, shrink_for

_PAGES_SEARCHED = 16
# ImageJ's, for channels that name none: red, green, blue, grey, cyan, magenta and yellow.
_COLOURS = [(1, 0, 0), (0, 1, 0), (0, 0, 1), (1, 1, 1), (0, 1, 1), (1, 0, 1), (1, 1, 0)]
_OME_CHANNEL = re.compile(r"<(?:\w+:)?Channel\s[^>]*>")
_OME_COLOUR = re.compile(r"""\sColor=["'](-?\d+)""")


def first_pages(file: Any) -> list[Any]:
    """The first few, each followed by those below it."""
    pages = [file.pages.first]
    with suppress(Exception):  # Damage further on doesn't spoil the first.
        for page in itertools.islice(file.pages, _PAGES_SEARCHED):
            if page is not pages[0]:
                pages.append(page.aspage())
            pages += itertools.islice(pages[-1].pages or (), _PAGES_SEARCHED)
    return pages


def refuse_lone_preview(file: Any, page: Any) -> None:
    """It may be one level that was taken from a pyramid, but not if it points on to more."""
    if page.subifds and not page.pages:
        raise truncated()
    if len(file.pages) == 1:
        file.filehandle.seek(file.pages.next_page_offset)
        if any(file.filehandle.read(file.tiff.offsetsize)):
            raise truncated()


def is_enlargement(page: Any, of: Any) -> bool:
    across, down = page.imagewidth / of.imagewidth, page.imagelength / of.imagelength
    return across >= 1.5 and abs(across - down) < 0.05 * across


def channels_of_frame(file: Any, full: Any, pages: list[Any], settings: Preprocessing) -> list[Any]:
    """A page for each channel. `full` is the first page that is a picture."""
    if full is pages[0] and (file.is_ome or file.is_imagej or file.is_shaped):
        series = file.series[0]
        axes = series.axes[: -len(series.keyframe.axes)].rstrip("YXS")
        shape = series.shape[: len(axes)]
        if math.prod(shape) > 1 and math.prod(shape) * full.size == series.size:
            is_grey = file.is_imagej and file.imagej_metadata.get("mode") == "grayscale"
            if is_grey and dict(zip(axes, shape, strict=True)).get("C", 1) > 3:
                axes = axes.replace("C", "Z")  # As tifffile labels a volume, unless it is told.
            return _of_series(series, axes, shape, settings)
    own = [page for page in pages if not page.is_subifd]
    alike = [p for p in own if p.shape == full.shape and not (p.is_reduced or p.is_mask)]
    if len(alike) == _PAGES_SEARCHED:
        return [file.pages[frame_among(len(file.pages), settings)].aspage()]
    return [alike[frame_among(len(alike), settings)]] if len(alike) > 1 else [full]


def _of_series(
    series: Any, axes: str, shape: tuple[int, ...], settings: Preprocessing
) -> list[Any]:
    channels = shape[axes.index("C")] if "C" in axes else 1
    frame = frame_among(math.prod(shape) // channels, settings)
    if channels > len(_COLOURS):
        raise InputError(f"a TIFF of {channels} channels is not a picture")
    others = [1 if axis == "C" else size for axis, size in zip(axes, shape, strict=True)]
    first = int(np.ravel_multi_index(np.unravel_index(frame, others), shape))
    step = math.prod(shape[axes.index("C") + 1 :]) if "C" in axes else 1
    places = range(first, first + channels * step, step)
    pages = [series[place] if place < len(series) else None for place in places]
    if any(page is None for page in pages):
        raise InputError("the TIFF describes pages that it doesn't hold")
    return [page.aspage() for page in pages if page is not None]


def colours_of_channels(file: Any, count: int) -> Samples:
    """(count, 3): the share of red, green and blue that each is shown in."""
    stated: list[Any] = []
    if file.is_ome:
        found = map(_OME_COLOUR.search, _OME_CHANNEL.findall(file.ome_metadata)[:count])
        stated = [list((int(one[1]) % 2**32).to_bytes(4)[:3]) for one in found if one]
    elif file.is_imagej:
        stated = [table[:, -1].tolist() for table in file.imagej_metadata.get("LUTs", ())]
    if len(stated) == count and stated != stated[:1] * count:
        return np.array(stated, np.float32) / 255
    return np.array(_COLOURS[:count], np.float32)


def smallest_level(page: Any, others: list[Any], settings: Preprocessing) -> Any:
    """Of the page's pyramid, with enough detail. `others` may be levels if they are marked so."""
    if not settings.reduced_decode:
        return page
    least = page.imagewidth // shrink_for(page.imagewidth, page.imagelength, settings)
    alike = [p for p in others if p.is_tiled == page.is_tiled]  # A slide's label isn't tiled.
    marked = [
        p
        for p in alike
        if not p.is_subifd and (p.is_reduced or (page.parent.is_svs and p.is_tiled))
    ]
    levels = [
        level
        for level in [*itertools.islice(page.pages or (), _PAGES_SEARCHED), *marked]
        if level.imagewidth >= least
        and is_enlargement(page, level)
        and (level.dtype, level.samplesperpixel) == (page.dtype, page.samplesperpixel)
        and (level.bitspersample, level.is_mask) == (page.bitspersample, False)
    ]
    return min(levels, key=lambda level: level.imagewidth, default=page)
