"""What an `s3://` address names, read as a local path would be: an object, a folder or a glob."""

from __future__ import annotations

import glob
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from ..errors import InputError
from ..images import formats
from . import names, packed, s3
from .transfers import OutageError


@dataclass(frozen=True)
class Pattern:
    """The keys below `root` that `parts` match, and all that is in the folders that they match."""

    bucket: str
    root: str  # Empty, or ends in "/".
    parts: tuple[str, ...] = ()

    @property
    def prefix(self) -> str:
        """What all of those keys start with."""
        return self.root + (re.split(r"[*?\[]", self.parts[0])[0] if self.parts else "")

    def below_match(self, key: str) -> str | None:
        """The rest of `key` after what is matched: "" if all of it is, and None if none of it."""
        if not key.startswith(self.root):
            return None
        found = key.removeprefix(self.root).split("/")
        depth = max(_matched_depths(self.parts, found), default=None)
        return None if depth is None else "/".join(found[depth:])


def _matched_depths(parts: Sequence[str], found: Sequence[str]) -> set[int]:
    """How many of a key's parts the pattern can match. As on a disk, no wildcard finds `.name`."""
    depths = {0}
    for index, part in enumerate(parts):
        if part == "**" and index < len(parts) - 1:
            for depth, name in enumerate(found):
                if depth in depths and not names.is_hidden(name):
                    depths.add(depth + 1)
        else:
            depths = {d + 1 for d in depths if d < len(found) and _is_match(found[d], part)}
    return depths


def _is_match(name: str, part: str) -> bool:
    return name == part or (fnmatchcase(name, part) and not names.is_hidden(name))


@dataclass(frozen=True)
class _Page:
    """The folders among the keys that sort after `start`, up to `end` or else to the last."""

    start: str
    end: str | None
    folders: frozenset[str]

    def covers(self, key: str) -> bool:
        return self.start < key and (self.end is None or key <= self.end)


class Paths:
    """It remembers what it has listed, so that a list of keys doesn't cost a request for each."""

    def __init__(self) -> None:
        self._pages: defaultdict[tuple[str, str], list[_Page]] = defaultdict(list)
        self._forbidden: set[tuple[str, str]] = set()

    def pattern(self, url: str) -> Pattern | None:
        """None for one object. A name that exists wins over a glob."""
        bucket, key, version = s3.split(url)
        if version:
            return None
        parts = tuple(key.rstrip("/").split("/")) if key else ()
        root = ""
        for index, part in enumerate(parts):
            is_last = index == len(parts) - 1 and not key.endswith("/")
            if glob.escape(part) != part:
                if is_last and s3.store().size(bucket, key) is not None:
                    return None
                if not _has_keys(bucket, f"{root}{part}/"):
                    return Pattern(bucket, root, parts[index:])
            elif is_last and not self._is_folder(bucket, root, key):
                return None
            root += f"{part}/"
        return Pattern(bucket, root)

    def _is_folder(self, bucket: str, parent: str, key: str) -> bool:
        if names.extension(key) in formats.EXTENSIONS or packed.kind_by_name(key):
            return False
        page = self._page(bucket, parent, key)
        has_keys = f"{key}/" in page.folders if page else _has_keys(bucket, f"{key}/")
        return has_keys and not s3.store().size(bucket, key)  # Some tools mark one by an empty key.

    def _page(self, bucket: str, parent: str, key: str) -> _Page | None:
        """A page of the parent's listing that tells of `key`, from its second key on."""
        is_first = (bucket, parent) not in self._pages
        pages = self._pages[bucket, parent]
        if is_first or (bucket, parent) in self._forbidden:
            return None
        if known := next((page for page in reversed(pages) if page.covers(f"{key}/")), None):
            return known
        start = key if pages else ""  # Most folders fit on their first page.
        after = {"StartAfter": start} if start else {}
        try:
            answer = s3.store().page(bucket, parent, Delimiter="/", **after)
        except OutageError:
            raise
        except InputError:
            self._forbidden.add((bucket, parent))
            return None
        folders = frozenset(entry["Prefix"] for entry in answer.get("CommonPrefixes", ()))
        listed = [start, *folders, *(entry["Key"] for entry in answer.get("Contents", ()))]
        pages.append(_Page(start, max(listed) if answer.get("IsTruncated") else None, folders))
        return pages[-1] if pages[-1].covers(f"{key}/") else None


def _has_keys(bucket: str, prefix: str) -> bool:
    """False too if listing is forbidden, as it is for one who may only read objects."""
    try:
        return bool(s3.store().page(bucket, prefix, MaxKeys=1).get("Contents"))
    except OutageError:
        raise
    except InputError:
        return False
