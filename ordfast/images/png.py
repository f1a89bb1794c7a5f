"""PNG, inflated and unfiltered some rows at a time, so that the file is never in memory."""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator
from contextlib import suppress
from typing import Any, BinaryIO

import numpy as np
from isal import isal_zlib
from PIL import Image, PngImagePlugin

from .. import _native
from ..model.spec import Preprocessing
from . import exif, profiles
from .damage import truncated
from .limits import ImageLimits
from .outliers import picked_from
from .picture import Deep, Picture, Pixels, Samples

_SIGNATURE_BYTES = 8
_PALETTE = 3
# By colour type: the bands, and the depths that it may have.
_KINDS = {0: (1, 1, 2, 4, 8, 16), 2: (3, 8, 16), 3: (1, 1, 2, 4, 8), 4: (2, 8, 16), 6: (4, 8, 16)}
# Each pass's first row and column, and its steps down and across.
_ADAM7 = [(0, 0, 8, 8), (0, 4, 8, 8), (4, 0, 8, 4), (0, 2, 4, 4), (2, 0, 4, 2), (0, 1, 2, 2)]
_ADAM7 += [(1, 0, 2, 1)]
_OF_THE_PIXELS = (b"IHDR", b"PLTE", b"tRNS")
_FOR_PILLOW = (b"iCCP", b"gAMA", b"cHRM", b"sRGB", b"eXIf")
_TEXTS, _KEYWORDS = (
    (b"tEXt", b"zTXt", b"iTXt"),
    (b"Raw profile type exif\0", b"XML:com.adobe.xmp\0"),
)
_MOST_KEPT_BYTES, _PIECE = 2**24, 2**18


class _Chunks:
    """Reads the file once, in order. `kept` gains the chunks that matter, by their kind."""

    def __init__(self, stream: BinaryIO) -> None:
        self._stream = stream
        self.kept: dict[bytes, bytes] = {}
        stream.seek(_SIGNATURE_BYTES)
        self._pieces = self._compressed()
        self._waiting = next(self._pieces, b"")
        self._inflater = isal_zlib.decompressobj()

    def inflated(self, count: int) -> bytes:
        parts = []
        while count:
            parts.append(self._inflater.decompress(self._waiting, count))
            self._waiting, count = self._inflater.unconsumed_tail, count - len(parts[-1])
            if count and not parts[-1] and not self._waiting:
                self._waiting = next(self._pieces, b"")
                if not self._waiting or self._inflater.eof:
                    raise truncated()
        return b"".join(parts)

    def finish(self) -> None:
        """Read on to the end, checking each piece."""
        for _ in self._pieces:
            pass

    def _compressed(self) -> Iterator[bytes]:
        while head := self._stream.read(8):  # Some programs write no last chunk.
            if len(head) < 8:
                raise truncated()
            length, kind = struct.unpack(">I4s", head)
            if kind == b"IEND":
                return
            if not kind.isalpha():
                raise truncated()
            if kind != b"IDAT":
                self._keep(kind, length)
                continue
            checksum = isal_zlib.crc32(kind)
            for start in range(0, length, _PIECE):
                piece = self._read(min(_PIECE, length - start))
                checksum = isal_zlib.crc32(piece, checksum)
                yield piece
            if checksum != int.from_bytes(self._read(4)):
                raise ValueError("its pixels don't match their checksum")

    def _keep(self, kind: bytes, length: int) -> None:
        end = self._stream.tell() + length + 4
        start = self._read(min(length, 32))
        is_wanted = kind in (*_OF_THE_PIXELS, *_FOR_PILLOW, b"sBIT", b"cICP") or (
            kind in _TEXTS and start.startswith(_KEYWORDS)
        )
        if is_wanted and length < _MOST_KEPT_BYTES:
            body = start + self._read(length - len(start))
            if isal_zlib.crc32(kind + body) == int.from_bytes(self._read(4)):
                self.kept.setdefault(kind + body[:1] * (kind in _TEXTS), body)
            elif kind in _OF_THE_PIXELS:
                raise ValueError(f"its {kind.decode()} chunk doesn't match its checksum")
        self._stream.seek(end)

    def _read(self, count: int) -> bytes:
        data = self._stream.read(count)
        if len(data) < count:
            raise truncated()
        return data


def read(stream: BinaryIO, settings: Preprocessing, limits: ImageLimits) -> Picture:
    chunks = _Chunks(stream)
    width, height, bits, kind, interlaced = struct.unpack(">IIBB2x?", chunks.kept.get(b"IHDR", b""))
    if bits not in _KINDS.get(kind, ())[1:]:
        raise ValueError(f"PNG has no colour type {kind} of {bits} bits")
    bands, dtype = _KINDS[kind][0], np.dtype(np.uint16 if bits == 16 else np.uint8)
    limits.admit(width, height, bands * dtype.itemsize * (2 if bits == 16 else 1))
    samples = np.empty((height, width, bands), dtype)
    for top, left, down, across in _ADAM7 if interlaced else [(0, 0, 1, 1)]:
        _fill(samples[top::down, left::across], chunks, bits)
    chunks.finish()
    kept = chunks.kept
    picture = Picture(samples)
    if kind == _PALETTE or bits < 8 or (bits, kind) == (8, 0):
        picture = _with_palette(samples, kept, kind, bits)
    elif b"tRNS" in kept and kind in (0, 2):
        is_opaque = (samples != np.frombuffer(kept[b"tRNS"], ">u2")[:bands]).any(2)
        picture = Picture(np.dstack([samples, is_opaque * dtype.type(2**bits - 1)]))
    if bits == 16:
        picture = picture._replace(tone=Deep(_whites(samples, kept)))
    orientation, profile = _about(kept)
    return picture._replace(orientation=orientation, profile=profile)


def _fill(samples: Samples, chunks: _Chunks, bits: int) -> None:
    height, width, bands = samples.shape
    length = (width * bands * bits + 7) // 8
    above, most = np.zeros(length, np.uint8), max(1, _PIECE // (length + 1))
    for top in range(0, height if width else 0, most):
        rows = np.empty((min(most, height - top), length), np.uint8)
        lines = chunks.inflated(len(rows) * (length + 1))
        _native.unfilter(lines, max(1, bands * bits // 8), above, rows)
        above, values = rows[-1], rows.view(">u2") if bits == 16 else rows
        if bits < 8:
            shifts = np.arange(8 - bits, -1, -bits, dtype=np.uint8)
            values = rows[..., None] >> shifts & 2**bits - 1
        samples[top : top + most] = values.reshape(len(rows), -1, bands)[:, :width]


def _with_palette(samples: Samples, kept: dict[bytes, bytes], kind: int, bits: int) -> Picture:
    """Greys of under 8 bits, or with one that is transparent, are a palette too."""
    clear = kept.get(b"tRNS")
    if (bits, kind) == (8, 0) and clear is None:
        return Picture(samples)
    entries: Pixels = np.zeros((256, 4), np.uint8)
    entries[:, 3] = 255
    if kind == _PALETTE:
        colours = np.frombuffer(kept[b"PLTE"][:768], np.uint8).reshape(-1, 3)
        entries[: len(colours), :3] = colours
        entries[: len(clear or b""), 3] = list(clear or b"")[:256]
    else:
        entries = entries[:, 2:]
        entries[: 2**bits, 0] = np.linspace(0, 255, 2**bits).round()
        entries[np.arange(256) == (int.from_bytes(clear[:2]) if clear else -1), 1] = 0
    shown = entries if clear else entries[:, :-1]
    return Picture(samples, lambda indices: shown[indices[..., 0]])


def _about(kept: dict[bytes, bytes]) -> tuple[int, bytes]:
    """The orientation and the profile, as Pillow reads their chunks."""
    info: dict[Any, Any] = {}
    for name, body in kept.items():
        if name[:4] in _FOR_PILLOW + _TEXTS:
            reader = PngImagePlugin.PngStream(io.BytesIO(body))
            with suppress(Exception):  # Viewers do without one that is damaged.
                reader.call(name[:4], 0, len(body))
            info |= reader.im_info
    orientation = 1
    if info:
        carrier = Image.new("1", (1, 1))
        carrier.info = info
        orientation = exif.orientation(carrier)
    if len(codes := kept.get(b"cICP", b"")) > 1:  # It overrides every other statement of colours.
        return orientation, profiles.from_codes(codes[0], codes[1])
    return orientation, profiles.from_info(info)


def _whites(samples: Samples, kept: dict[bytes, bytes]) -> tuple[int, ...]:
    """With sBIT, samples are to be scaled up to 16 bits. Some cameras leave them as they are."""
    if not kept.get(b"sBIT"):
        return (65535,) if b"iCCP" in kept or b"cICP" in kept else ()
    bits, picked = min(kept[b"sBIT"][0], 16), picked_from(samples, None)
    dark = picked[(picked > 0) & (picked < 2**bits)] if 0 < bits < 16 else picked[:0]
    # Scaling leaves the added bits of a dark sample at 0, or at 1 by rounding.
    if dark.size and np.mean(dark % 2 ** (16 - bits) > 1) > 0.25:
        return 2**bits - 1, 65535
    return (65535,)
