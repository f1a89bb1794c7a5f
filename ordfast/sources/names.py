"""Which names in a folder or archive get a row, and the ids that they get."""

from __future__ import annotations

import os
import posixpath
import re
from collections.abc import Callable

from ..images import formats

_SYSTEM_FILES = frozenset({"__macosx", "thumbs.db", "desktop.ini", "$recycle.bin", "@eadir"})
_EXTENSION = re.compile(r"\.(?!\d+$)[^.\s]{1,12}$")
_ESCAPES = re.compile(r"[\x00\udc80-\udcff]|\\(?=x[0-9a-f]{2})")
FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def extension(name: str) -> str:
    """In lower case, or "" if there is none. The last number of a DICOM UID isn't one."""
    found = _EXTENSION.search(name.rpartition("/")[2])
    return found[0].lower() if found else ""


def is_hidden(name: str) -> bool:
    """True for one part of a path that a system made, not a person."""
    return (name.startswith(".") and name not in (".", "..")) or name.lower() in _SYSTEM_FILES


def skip_reason(name: str, head: Callable[[], bytes]) -> str | None:
    """What a found file is counted under if it gets no row. `head` reads its first bytes."""
    if any(is_hidden(part) for part in name.split("/")):
        return "hidden"
    suffix = extension(name)
    if suffix:
        return None if suffix in formats.EXTENSIONS else printable(suffix)
    return None if formats.sniff(head()) else "no extension"


def printable(name: str) -> str:
    r"""Valid UTF-8 for any name, with each stray byte as `\xNN`. No two names meet."""
    return _ESCAPES.sub(lambda found: f"\\x{ord(found[0]) & 0xFF:02x}", name)


def original(name: str) -> str:
    """The inverse of `printable`."""

    def restore(found: re.Match[str]) -> str:
        byte = int(found[1], 16)
        return chr(byte if byte < 0x80 else 0xDC00 + byte)

    return re.sub(r"\\x([0-9a-f]{2})", restore, name)


def normalise(path: str) -> str:
    """A path as typed, with `/` between its parts and no empty or `.` parts.

    `..` is resolved only where no symbolic link makes that another file.
    """
    typed = path.replace(os.sep, "/")
    short = posixpath.normpath(typed)
    if ".." in typed and os.path.realpath(short) != os.path.realpath(typed):
        parts = [part for part in typed.split("/") if part not in ("", ".")]
        return "/" * typed.startswith("/") + "/".join(parts)
    return short


def path_id(path: str) -> str:
    """The id of a normalised path. `./` keeps it text in a spreadsheet, and the same file."""
    return printable(f"./{path}" if path.startswith(FORMULA_STARTS) else path)
