"""An input past a limit is refused before the memory that it asks for is taken."""

import io
import struct
import zlib

import numpy as np
from PIL import Image
from pydicom import uid
from support.commands import python
from support.files import data_set, saved

MIB, GIB = 2**20, 2**30

# The cap is on the address space, so an allocation fails even if its pages are never touched.
CAPPED = """
import glob, resource, time, numpy as np, psutil, ordfast
from PIL import Image
Image.MAX_IMAGE_PIXELS = None
grader = ordfast.load(MODEL, threads=1, max_pixels=10**6)
grader.predict(["small.dcm", "small.dcm"])
inputs = sorted(glob.glob("bomb-*.dcm")) + [
    Image.open("huge.png"),
    np.broadcast_to(np.uint8(0), (30_000, 30_000, 3)),
    open("long.png", "rb"),
]
for image in inputs:
    room = psutil.Process().memory_info().vms + 100 * 10**6
    resource.setrlimit(resource.RLIMIT_AS, (room, resource.RLIM_INFINITY))
    resource.setrlimit(resource.RLIMIT_CPU, (int(time.process_time()) + 3, resource.RLIM_INFINITY))
    [row] = grader.predict([image], on_error="record")
    print(row.error_code, row.error)
"""


def deflated_zeros(before, count):
    """`before`, then `count` zeros. After a full flush, a block can simply be repeated."""
    deflater = zlib.compressobj(wbits=-zlib.MAX_WBITS)
    start = deflater.compress(before) + deflater.flush(zlib.Z_FULL_FLUSH)
    block = deflater.compress(bytes(4 * MIB)) + deflater.flush(zlib.Z_FULL_FLUSH)
    return start + block * (count // (4 * MIB)) + deflater.flush()


def element(group, number, kind, length):
    return struct.pack("<HH2s2xI", group, number, kind, length)


def dicom_bombs():
    def parts(side):
        data = data_set(np.zeros((8, 8), "u2"), Rows=side, Columns=side)
        whole = saved(data, uid.DeflatedExplicitVRLittleEndian)
        start = 144 + int.from_bytes(whole[140:144], "little")
        body = zlib.decompress(whole[start:], -zlib.MAX_WBITS)
        return whole[:start], body[: body.index(b"\xe0\x7f\x10\0")], body

    meta, header, body = parts(8)
    forms = {
        "huge": (parts(32768)[1] + element(0x7FE0, 0x10, b"OW", 2 * GIB), 2 * GIB),
        "wide": (parts(14336)[1] + element(0x7FE0, 0x10, b"OW", 392 * MIB), 392 * MIB),
        "frames": (header + element(0x7FE0, 0x10, b"OW", 2 * GIB), 2 * GIB),
        "private": (header + element(0x29, 0x1010, b"OB", 2 * GIB), 2 * GIB),
        "sequence": (header + element(0x40, 0x275, b"SQ", 2**32 - 1), 2 * GIB),
        "padding": (body + element(0xFFFC, 0xFFFC, b"OB", 2 * GIB), 2 * GIB),
        "bare": (b"", 2 * GIB),
    }
    return {name: meta + deflated_zeros(*form) for name, form in forms.items()}


def huge_png(side):
    stream = io.BytesIO()
    Image.new("RGB", (8, 8)).save(stream, "PNG")
    data = bytearray(stream.getvalue())
    struct.pack_into(">II", data, 16, side, side)
    struct.pack_into(">I", data, 29, zlib.crc32(data[12:29]))
    return data


def test_each_is_refused_under_a_cap_on_memory_and_time(model, tmp_path):
    bombs = dicom_bombs()
    for name, data in bombs.items():
        (tmp_path / f"bomb-{name}.dcm").write_bytes(data)
    (tmp_path / "small.dcm").write_bytes(saved(data_set(np.eye(8, dtype="u2"))))
    (tmp_path / "huge.png").write_bytes(huge_png(18_000))
    with (tmp_path / "long.png").open("wb") as sparse:
        sparse.truncate(GIB)
    lines = python(f"MODEL = {str(model)!r}" + CAPPED, cwd=tmp_path).stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["too_large"] * (len(bombs) + 3)
    assert [line for line in lines if "not enough memory" in line] == []
