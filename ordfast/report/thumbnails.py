"""The pictures that rows were graded from: in files, in archives or, if asked, at URLs."""

from __future__ import annotations

import base64
import io
import os
import re
from collections import defaultdict
from collections.abc import Container, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from PIL import Image

from ..archive.ids import UNKNOWN, stamp_file, stamp_of
from ..errors import InputError
from ..images import MAX_PIXELS, preprocess
from ..model.spec import Frame, Preprocessing
from ..sources import names, packed
from ..sources.item import Item
from ..sources.listing import Sources, is_url

SIDE = 512
_QUALITIES = (80, 65, 50, 35, 20)
_CHANGED = "The file has changed since it was graded, so its picture isn't shown."
_UNCHECKED = "Nothing says whether this is still the picture that was graded."


class Found(NamedTuple):
    url: str | None = None
    remark: str | None = None
    path: str | None = None  # In full, if it is local. A member has its archive's before its name.

    @property
    def has_changed(self) -> bool:
        return self.remark == _CHANGED


class Pictures(NamedTuple):
    """A relative id is tried under each of the `folders`. Each picture may take `most_bytes`."""

    folders: Sequence[Path]
    frame: Frame | None
    remote: bool = False
    most_bytes: int = 2**17

    def find(self, stamps: Mapping[str, Container[int] | None]) -> dict[str, Found]:
        """By id. Each must have one of its stamps, or None if it was graded just now."""
        found: dict[str, Found] = {}
        for folder in self.folders:
            wanted: dict[tuple[str, str], set[str]] = defaultdict(set)
            for item_id in stamps:
                is_open = item_id not in found or (
                    found[item_id].has_changed and not is_url(item_id)
                )
                may_read = self.remote or not is_url(item_id)
                if is_open and may_read and (holder := _holder(item_id, folder)):
                    wanted[holder].add(item_id)
            for (source, prefix), missing in wanted.items():
                for item in Sources().expand(source, prefix):  # One pass over each archive.
                    if item.id in missing:
                        missing.remove(item.id)
                        path = os.path.abspath(source) + item.id.removeprefix(prefix)
                        one = self._of(item, stamps[item.id])
                        found[item.id] = one if is_url(source) else one._replace(path=path)
                    if not missing:
                        break
        return found

    def _of(self, item: Item, stamps: Container[int] | None) -> Found:
        try:
            found = Found(data_url(item.readable(), self.frame, self.most_bytes, name=item.id))
        except InputError as error:
            found = Found(remark=f"Its picture can't be shown: {error}")
        stamp_file(item)  # After it is read, so that no change is missed.
        stamp = stamp_of(item)
        if stamps is None or (stamp != UNKNOWN and stamp in stamps):
            return found
        if stamp == UNKNOWN or UNKNOWN in stamps:
            return found._replace(remark=found.remark or _UNCHECKED)
        return Found(remark=_CHANGED)


def _holder(item_id: str, folder: Path) -> tuple[str, str] | None:
    """The file or archive that holds an id, and the start of the id that names it."""
    prefixes = [item_id[: slash.start()] for slash in re.finditer("/", item_id)] + [item_id]
    if is_url(item_id):
        prefix = next((p for p in prefixes if packed.kind_by_name(p.partition("?")[0])), item_id)
        return names.original(prefix), prefix
    for prefix in prefixes:
        if os.path.isfile(path := folder / names.original(prefix)):
            return str(path), prefix
    return None


def data_url(
    image: Any, frame: Frame | None, most_bytes: int, name: str = "", max_pixels: int = MAX_PIXELS
) -> str:
    settings = Preprocessing(
        SIDE, "pad", srgb=True, reduced_decode=True, dicom_geometry=True, frame=frame
    )
    picture = Image.fromarray(preprocess(image, settings, name=name, max_pixels=max_pixels))
    while True:
        for quality in _QUALITIES:
            picture.save(encoded := io.BytesIO(), "JPEG", quality=quality, optimize=True)
            if (
                len(text := base64.b64encode(encoded.getvalue())) <= most_bytes
                or picture.width < 64
            ):
                return f"data:image/jpeg;base64,{text.decode()}"
        picture = picture.reduce(2)
