"""Small pictures for the ids in a grades file, from files, archives or, if asked, URLs."""

from __future__ import annotations

import base64
import io
import os
import re
from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from PIL import Image

from ..errors import InputError
from ..images import preprocess
from ..model.spec import Preprocessing
from ..sources import names, packed
from ..sources.item import Item
from ..sources.listing import Sources, is_url

_SMALL = Preprocessing(size=128, fit="pad", srgb=True)
_LARGE = Preprocessing(size=512, fit="pad", srgb=True)


def thumbnails(
    ids: Iterable[str], bases: Iterable[Path], *, remote: bool, large: bool = False
) -> dict[str, str]:
    """Data URLs by id, for those that can be read. A relative id is tried under each base."""
    wanted: dict[tuple[str, str], set[str]] = defaultdict(set)
    for item_id in ids:
        if (remote or not is_url(item_id)) and (holder := _holder(item_id, bases)):
            wanted[holder].add(item_id)
    found = {}
    for (source, prefix), missing in wanted.items():
        for item in Sources().expand(source, prefix):  # One pass over each archive.
            if item.id in missing:
                missing.remove(item.id)
                with suppress(InputError):
                    found[item.id] = _data_url(item, _LARGE if large else _SMALL)
            if not missing:
                break
    return found


def _holder(item_id: str, bases: Iterable[Path]) -> tuple[str, str] | None:
    """The file or archive that holds an id, and the start of the id that names it."""
    prefixes = [item_id[: slash.start()] for slash in re.finditer("/", item_id)] + [item_id]
    if is_url(item_id):
        prefix = next((p for p in prefixes if packed.kind_by_name(p.partition("?")[0])), item_id)
        return names.original(prefix), prefix
    for base in bases:
        for prefix in prefixes:
            if os.path.isfile(path := base / names.original(prefix)):
                return str(path), prefix
    return None


def _data_url(item: Item, size: Preprocessing) -> str:
    content = item.readable()
    encoded = io.BytesIO()
    Image.fromarray(preprocess(content, size, name=item.id)).save(encoded, "JPEG", quality=75)
    return f"data:image/jpeg;base64,{base64.b64encode(encoded.getvalue()).decode()}"
