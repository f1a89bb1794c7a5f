"""An input past a limit is refused before the memory that it asks for is taken."""

import io
import struct
import zlib

import imagecodecs
import numpy as np
import pytest
import tifffile
from PIL import Image
from pydicom import uid
from support.commands import python
from support.files import code_of, data_set, png_with, saved, seen

from ordfast import InputError

MIB, GIB = 2**20, 2**30

# The cap is on the address space, so an allocation fails even if its pages are never touched.
CAPPED = """
import glob, resource, time, numpy as np, psutil, ordfast
from PIL import Image
Image.MAX_IMAGE_PIXELS = None
grader = ordfast.load(MODEL, threads=1, max_pixels=10**6)
grader.predict(["small.dcm", "small.png"])
inputs = sorted(glob.glob("bomb-*.dcm")) + [
    Image.open("huge.png"),
    np.broadcast_to(np.uint8(0), (30_000, 30_000, 3)),
    open("long.png", "rb"),
    "text.png",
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
    small = png_with(np.eye(8, dtype="u2"), zTXt=b"k\0\0" + zlib.compress(b"a" * 7 * MIB))
    text = small[33 : small.index(b"IDAT") - 4]
    (tmp_path / "small.png").write_bytes(png_with(np.eye(8, dtype="u2")))
    (tmp_path / "text.png").write_bytes(small.replace(text, text * 900))
    with (tmp_path / "long.png").open("wb") as sparse:
        sparse.truncate(GIB)
    lines = python(f"MODEL = {str(model)!r}" + CAPPED, cwd=tmp_path).stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["too_large"] * (len(bombs) + 3) + ["None"]
    assert [line for line in lines if "not enough memory" in line] == []


@pytest.mark.parametrize("codec", ["jpeg", "png", "jpeg2k", "webp", "jpegxl"])
def test_a_tile_that_is_larger_than_its_tiff_says_isnt_decoded(codec):
    encode = getattr(imagecodecs, f"{codec}_encode")
    stream, tile = io.BytesIO(), bytes(encode(np.zeros((1100, 1100, 3), np.uint8)))
    layout = {"shape": (16, 16, 3), "dtype": "u1", "tile": (16, 16), "photometric": "rgb"}
    tifffile.imwrite(stream, iter([tile]), compression=codec.replace("2k", "2000"), **layout)
    with pytest.raises(InputError, match="a tile is far larger"):
        seen(stream.getvalue())


def test_a_gifs_frame_counts_and_not_its_screen():
    stream = io.BytesIO()
    Image.new("P", (8, 8)).save(stream, "GIF")
    data = bytearray(stream.getvalue())
    for side in (4_000, 40_000):
        struct.pack_into("<HH", data, data.index(b",\0\0\0\0") + 5, side, side)
        assert code_of(bytes(data)) == "too_large"
