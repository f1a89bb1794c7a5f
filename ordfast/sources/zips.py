"""A zip's members, none of which is inflated past the size that it declares."""

from __future__ import annotations

import bz2
import copy
import lzma
import re
import struct
import zipfile
import zlib
from collections.abc import Iterator
from functools import partial
from typing import IO

from ..errors import InputError
from .item import Member

_ENCRYPTED, _UTF8_NAME = 0x1, 0x800
_DEFLATE64 = 9
# In Shift JIS, GBK and Big5, a character's second byte may be the one that ASCII has for `\`.
_SEPARATOR_IN_A_CODE_PAGE = re.compile(rb"(?<![\x81-\xfe])\\")


def members(stream: IO[bytes]) -> Iterator[Member]:
    with zipfile.ZipFile(stream) as archive:
        for member in archive.infolist():
            name = _name(member)
            if not name.endswith("/"):
                stamp = f"{member.file_size} {member.CRC}"
                yield Member(name, member.file_size, stamp, partial(_read, archive, member))


def _name(member: zipfile.ZipInfo) -> str:
    """With `/` between its parts. No code page is guessed: bytes that aren't UTF-8 are kept."""
    if member.flag_bits & _UTF8_NAME or member.filename != member.orig_filename:
        return member.filename.replace("\\", "/")
    stored = member.filename.encode("cp437")  # Which zipfile has assumed.
    try:
        name = stored.decode()  # macOS and Linux write UTF-8 without the flag.
        if not re.search(r"[^\0-\x7f]\\(\.|/|$)", name):  # Else it only happens to be UTF-8.
            return name.replace("\\", "/")
    except UnicodeDecodeError:
        pass
    return _SEPARATOR_IN_A_CODE_PAGE.sub(b"/", stored).decode(errors="surrogateescape")


def _read(archive: zipfile.ZipFile, member: zipfile.ZipInfo, count: int) -> bytes:
    method, whole = member.compress_type, count == member.file_size
    if member.flag_bits & _ENCRYPTED:
        raise InputError("it is protected by a password")
    if method in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        with archive.open(member) as file:
            return file.read(count + 1 if whole else count)  # At the end, it checks the CRC.
    if method not in (zipfile.ZIP_BZIP2, zipfile.ZIP_LZMA):
        name = "Deflate64" if method == _DEFLATE64 else f"method {method}"
        raise InputError(f"it is compressed with {name}: zip it again with Deflate")
    # zipfile inflates these two with no bound, however few bytes it is asked for.
    with archive.open(_as_stored(member)) as packed:
        is_bzip2 = method == zipfile.ZIP_BZIP2
        with bz2.open(packed) if is_bzip2 else _open_lzma(packed, count) as inflated:
            data = inflated.read(count)
    if whole and zlib.crc32(data) != member.CRC:
        raise zipfile.BadZipFile("its CRC is wrong")
    return data


def _as_stored(member: zipfile.ZipInfo) -> zipfile.ZipInfo:
    """The member as one whose content is its compressed bytes."""
    stored = copy.copy(member)
    stored.compress_type, stored.file_size = zipfile.ZIP_STORED, member.compress_size
    del stored.CRC
    return stored


def _open_lzma(packed: IO[bytes], count: int) -> lzma.LZMAFile:
    """The header is that of APPNOTE.TXT 5.8.8. No more of a dictionary is made than is read."""
    _, _, properties, dictionary = struct.unpack("<HHBI", packed.read(9))
    options = {
        "id": lzma.FILTER_LZMA1,
        "lc": properties % 9,
        "lp": properties // 9 % 5,
        "pb": properties // 45,
        "dict_size": min(dictionary, count + 2**20),  # LZMAFile reads a little ahead.
    }
    return lzma.LZMAFile(packed, format=lzma.FORMAT_RAW, filters=[options])
