"""Which names in a folder or archive get a row, and the ids that they get."""

from __future__ import annotations

import hashlib
import os
import posixpath
import re
from collections.abc import Callable

from ..errors import InputError
from ..images import formats
from ..text import FORMULA_STARTS
from . import dicom_classes

HEAD_BYTES = 1024  # Enough for any format's mark, and for a DICOM file's class.
MAX_LENGTH = 2**16  # Of a name in an archive.

# These are images on their word. A DICOM extension isn't, since reports have it too.
_TRUSTED = formats.EXTENSIONS - {".dcm", ".dic", ".dicom", ".ima", ".img"}
_SELDOM_IMAGES = frozenset(
    ".7z .avi .bz2 .ckpt .cls .crc .csv .dll .doc .docx .exe .gz .h5 .htm .html .ini .ipynb .json "
    ".jsonl .lock .log .mat .md .md5 .mov .mp3 .mp4 .nii .npy .npz .parquet .pdf .pkl .pt .pth .py "
    ".rar .safetensors .sha256 .svg .tar .tgz .toml .tsv .txt .wav .xls .xlsx .xml .xmp .xz .yaml "
    ".yml .zip".split()
)
_SYSTEM_FILES = frozenset(
    {"__macosx", "network trash folder", "temporary items", "lost+found", "@snapshots"}
    | {"thumbs.db", "desktop.ini", "$recycle.bin", "system volume information", "dfsrprivate"}
    | {"#recycle", "#snapshot", "@eadir", "@sharebin", "@sharesnap", "@tmp"}  # Synology
    | {"@recycle", "@recently-snapshot", "@__thumb", "@transcode", "network recycle bin"}  # QNAP
    | {"~snapshot", "~snapshtable"}  # NetApp
)
# Windows's. Only in capitals, since a person may call a folder Recycler.
_SYSTEM_FOLDERS = re.compile(r"RECYCLER|FOUND\.\d{3}|@GMT-[\d.]{10}-[\d.]{8}")
_EXTENSION = re.compile(r"\.(?!\d+$)[^.\s]{1,12}$")
_ESCAPES = re.compile(r"[\x00\udc80-\udcff]|\\(?=x[0-9a-f]{2})")


def extension(name: str) -> str:
    """In lower case, or "" if there is none. The last number of a DICOM UID isn't one."""
    found = _EXTENSION.search(name.rpartition("/")[2])
    return found[0].lower() if found else ""


def is_hidden(name: str) -> bool:
    """True for one part of a path that a system made, not a person."""
    if name.startswith("."):
        return name not in (".", "..")
    return name.lower() in _SYSTEM_FILES or bool(_SYSTEM_FOLDERS.fullmatch(name))


def is_image_name(name: str) -> bool:
    """True for one part of a path that gets a row without a look at its content."""
    dot = name.rfind(".")
    return name[dot:].lower() in _TRUSTED and name[0] != "."


def is_seldom_an_image(name: str) -> bool:
    """True for a document, table, video or the like, by its extension."""
    return extension(name) in _SELDOM_IMAGES


def skip_reason(name: str, head: Callable[[], bytes]) -> str | None:
    """What a found file is counted under if it gets no row. `head` reads its first bytes.

    If `head` fails for a file that might be an image, its `InputError` is raised.
    """
    parts = name.split("/")
    if any(is_hidden(part) for part in parts):
        return "hidden"
    if is_image_name(parts[-1]):
        return None
    suffix = extension(name)
    try:
        start = head()
    except InputError:
        if suffix not in _SELDOM_IMAGES:
            raise
        return suffix
    kind = formats.sniff(start)
    if kind == "DICOM":
        return dicom_classes.skip_reason(start)
    if kind == "PPM" and suffix:  # Its mark is plain text, such as a table's "P1 3".
        kind = None
    if kind or suffix in formats.EXTENSIONS:
        return None
    return kind_of(name)


def kind_of(name: str) -> str:
    """What a file that isn't an image is counted under."""
    return printable(extension(name)) or "no extension"


def printable(name: str) -> str:
    r"""Valid UTF-8 for any name, with each stray byte as `\xNN`. No two names meet."""
    if name.isprintable() and "\\" not in name:  # Nearly every name, and far quicker to tell.
        return name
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


def digest(name: str) -> bytes:
    """Stands for a name in a set of those that have been seen, in less memory."""
    return hashlib.blake2b(os.fsencode(name), digest_size=15).digest()
