"""Small archives that ask for gigabytes or hours, each read under a cap on memory and time."""

import bz2
import gzip
import json
import lzma
import struct
import tarfile
import zipfile

import pytest
from support.archives import tarred, zipped
from support.commands import python
from support.pictures import png

from ordfast.sources.listing import Sources

MIB, GIB = 2**20, 2**30
END = bytes(1024)
IMAGE = tarred({"a.png": png()})

# Each archive is read in a child of its own, which the kernel ends if it passes either cap.
CAPPED = """
import json, os, psutil, resource
from ordfast.errors import InputError
from ordfast.model.spec import Preprocessing
from ordfast.images import preprocess
from ordfast.sources.listing import Sources

def code(item):
    try:
        preprocess(item.readable(), Preprocessing(size=32))
    except InputError as error:
        return error.code

for name in os.listdir():
    if os.fork() == 0:
        room = psutil.Process().memory_info().vms + 100 * 10**6
        resource.setrlimit(resource.RLIMIT_AS, (room, room))
        resource.setrlimit(resource.RLIMIT_CPU, (2, 2))
        rows = [(code(item), str(item.content)[:200]) for item in Sources().expand(name)]
        print(json.dumps([name, rows]), flush=True)
        os._exit(0)
    os.wait()
"""


def header(kind, size, name="a.png"):
    member = tarfile.TarInfo(name)
    member.type, member.size = kind, size
    return member.tobuf(tarfile.GNU_FORMAT)


def padded(data):
    return data + bytes(-len(data) % 512)


def pax(records, kind=tarfile.XHDTYPE):
    return header(kind, len(records)) + padded(records)


def record(key, value):
    text = f" {key}={value}\n"
    return f"{len(text) + 8:08}{text}".encode()


def squeezed(start, piece, size, end=END, codec=gzip):
    """`piece` repeated to that size. A compressed file may be many streams, one after another."""
    run = codec.compress(piece * (MIB // len(piece)))
    return codec.compress(start) + run * (size // MIB) + codec.compress(end)


def lying_zip(method, size):
    data = bytearray(zipped({"a.png": png() + bytes(2**27)}, method))
    struct.pack_into("<I", data, data.index(b"PK\1\2") + 24, size)
    return data


def old_sparse_header():
    block = bytearray(header(tarfile.GNUTYPE_SPARSE, 0))
    block[482], block[148:156] = 1, b" " * 8
    block[148:156] = b"%06o\0 " % sum(block)
    return bytes(block)


def sparse(stored, **keys):
    records = [record(f"GNU.sparse.{key}", value) for key, value in keys.items()]
    return pax(b"".join(records)) + header(tarfile.REGTYPE, stored)


def wide_dictionary():
    data = bytearray(zipped({"a.png": png()}, zipfile.ZIP_LZMA))
    struct.pack_into("<I", data, 30 + len("a.png") + 5, 2**32 - 1)
    return data


LARGE, DAMAGED = ["too_large"], ["corrupt"]
REGIONS = b"%011o\0%011o\0" % (1, 1) * 21 + b"\1" + bytes(7)
CASES = {
    "bzip2.zip": (lambda: lying_zip(zipfile.ZIP_BZIP2, 1000), DAMAGED),
    "lzma.zip": (lambda: lying_zip(zipfile.ZIP_LZMA, 1000), DAMAGED),
    "dictionary.zip": (wide_dictionary, [None]),
    "name.tgz": (lambda: squeezed(header(tarfile.GNUTYPE_LONGNAME, GIB), b"a", GIB), LARGE),
    "link.tgz": (lambda: squeezed(header(tarfile.GNUTYPE_LONGLINK, GIB), b"a", GIB), LARGE),
    "names.tgz": (
        lambda: squeezed(b"", header(tarfile.GNUTYPE_LONGNAME, 65024) + b"a" * 65024, GIB),
        LARGE,
    ),
    "pax.tgz": (lambda: squeezed(header(tarfile.XHDTYPE, GIB), b"a", GIB), LARGE),
    "global.tgz": (lambda: squeezed(header(tarfile.XGLTYPE, GIB), b"a", GIB), LARGE),
    "globals.tar": (lambda: pax(record("a", "b" * 10**5), tarfile.XGLTYPE) + IMAGE, LARGE),
    "digits.tar": (lambda: pax(record("comment", "1" * 10**6)) + IMAGE, LARGE),
    "overlap.tar": (lambda: pax(b"2 " * 400_000 + b"a=b\n") + IMAGE, DAMAGED),
    "old-sparse-map.tgz": (lambda: squeezed(old_sparse_header(), REGIONS, GIB), LARGE),
    "sparse-map.tgz": (
        lambda: squeezed(sparse(GIB, major=1, minor=0) + b"999999999\n", b"1\n", GIB),
        LARGE,
    ),
    "holes.tar": (lambda: sparse(0, map="0,0", size=2**40) + IMAGE, [*LARGE, None]),
    "few-holes.tar": (lambda: sparse(0, map="0,0", size=500 * MIB) + END, ["unsupported"]),
    "padding.tgz": (lambda: squeezed(IMAGE, b"\0", 4 * GIB), [None, *LARGE]),
    "member.tgz": (lambda: squeezed(header(tarfile.REGTYPE, 4 * GIB), b"\0", 4 * GIB), LARGE * 2),
    "skipped.tbz2": (
        lambda: squeezed(header(tarfile.REGTYPE, 4 * GIB, "a.txt"), b"\0", 4 * GIB, codec=bz2),
        LARGE,
    ),
    "name.txz": (
        lambda: squeezed(header(tarfile.GNUTYPE_LONGNAME, GIB), b"a", GIB, codec=lzma),
        LARGE,
    ),
    "backwards.tar": (lambda: header(tarfile.REGTYPE, -512) + END, DAMAGED),
    "pax-backwards.tar": (lambda: pax(record("size", -1536)) + IMAGE, DAMAGED),
}


def test_each_is_refused_for_what_it_declares_within_the_caps(tmp_path):
    for name, (make, _) in CASES.items():
        (tmp_path / name).write_bytes(make())
    outcomes = dict(map(json.loads, python(CAPPED, cwd=tmp_path).stdout.splitlines()))
    found = {name: [code for code, _ in rows] for name, rows in outcomes.items()}
    assert found == {name: want for name, (_, want) in CASES.items()}
    assert [name for name, rows in outcomes.items() if "memory" in str(rows)] == []


@pytest.mark.parametrize("form", [tarfile.GNU_FORMAT, tarfile.PAX_FORMAT])
def test_long_names_large_attributes_and_padding_as_tools_write_them_are_read(form, tmp_path):
    member = tarfile.TarInfo("caf\xe9/" * 500 + "1" * 200 + ".png")
    member.size, member.pax_headers = len(png()), {"SCHILY.xattr.user.note": "a=\n" * 10**5}
    one = (member.tobuf(form) + padded(png())).ljust(MIB, b"\0")
    (tmp_path / "a.tar").write_bytes(one + IMAGE)
    found = [(item.id, item.readable()) for item in Sources().expand(str(tmp_path / "a.tar"), "t")]
    assert found == [(f"t/{member.name}", png()), ("t/a.png", png())]


def test_a_member_just_past_the_limit_spares_the_rest_of_a_gzip(tmp_path):
    size = 513 * MIB
    data = squeezed(header(tarfile.REGTYPE, size, "huge.png"), b"\0", size, IMAGE)
    (tmp_path / "a.tgz").write_bytes(data)
    huge, image = (item.taken().content for item in Sources().expand(str(tmp_path / "a.tgz")))
    assert (huge.code, image) == ("too_large", png())


def test_a_sparse_member_is_read_with_its_holes(tmp_path):
    size = len(png())
    data = sparse(size, map=f"0,{size}", size=size + 9000) + padded(png()) + END
    (tmp_path / "a.tar").write_bytes(data)
    items = Sources().expand(str(tmp_path / "a.tar"))
    assert [item.readable() for item in items] == [png() + bytes(9000)]
