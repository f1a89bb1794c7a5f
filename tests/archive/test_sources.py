import csv
import gzip
import io
import os
import random
import shutil
import struct
import subprocess
import tarfile
import tracemalloc
import zipfile
from collections import Counter
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydicom import uid
from support.archives import tarred, zipped
from support.commands import ordfast, python, rows_of
from support.exports import EXPORT, EXPORTED, SKIPPED, dicom_file
from support.pictures import png
from support.rows import assert_same_grades, codes, ids

from ordfast.archive import tables
from ordfast.labels import read_labels
from ordfast.sources import folders, names, packed
from ordfast.sources.listing import Sources

MEMBERS = {f"set/{seed}.png": png(seed) for seed in range(8)}
MESSY = {
    "a.JPG": png(1),
    "b.v2.jfif": png(2),
    "no_extension": png(3),
    "sub/1.2.840.113619": png(4),
    "._a.JPG": b"\0\5\x16\7",
    "__MACOSX/c.png": png(),
    ".DS_Store": b"",
    ".cache/d.png": png(),
    "Thumbs.db": b"",
    "notes.txt": b"notes",
    "inner.zip": zipped(MEMBERS),
    "README": b"text",
}
PACKERS = {
    "a.zip": zipped,
    "stored.ZIP": lambda members: zipped(members, zipfile.ZIP_STORED),
    "bzip2.zip": lambda members: zipped(members, zipfile.ZIP_BZIP2),
    "lzma.zip": lambda members: zipped(members, zipfile.ZIP_LZMA),
    "a.tar": tarred,
    "a.tar.gz": lambda members: tarred(members, "w:gz"),
    "a.tar.bz2": lambda members: tarred(members, "w:bz2"),
    "a.txz": lambda members: tarred(members, "w:xz"),
    "download": zipped,
}


@pytest.fixture(autouse=True)
def _in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write(files, root="."):
    for name, data in files.items():
        Path(root, name).parent.mkdir(parents=True, exist_ok=True)
        Path(root, name).write_bytes(data)


def listed(*inputs):
    sources = Sources()
    return [item.id for text in inputs for item in sources.expand(text)]


@pytest.mark.parametrize("name", ["folder", *PACKERS])
def test_images_get_rows_and_the_rest_is_counted(grader, name):
    write(MESSY, name) if name == "folder" else write({name: PACKERS[name](MESSY)})
    rows, sources = grader.predict(name), Sources()
    assert ids(rows) == [f"{name}/{member}" for member in list(MESSY)[:4]]
    assert_same_grades(rows, grader.predict(map(png, range(1, 5))))
    assert len(list(sources.expand(name))) == 4
    assert sources.skipped == Counter({"hidden": 5, ".txt": 1, ".zip": 1, "no extension": 1})


@pytest.mark.parametrize("name", ["folder", "folder/*", "a.zip", "a.tar.gz"])
def test_a_dicom_export_gives_its_images_and_counts_the_rest(grader, name):
    write({name: PACKERS[name](EXPORT)}) if name in PACKERS else write(EXPORT, "folder")
    root, sources = name.removesuffix("/*"), Sources()
    assert codes(grader.predict(name)) == {f"{root}/{file}": None for file in EXPORTED}
    assert len(list(sources.expand(name))) == len(EXPORTED)
    assert sources.skipped == SKIPPED


def test_no_class_of_dicom_image_is_skipped_and_a_report_that_is_named_gets_a_row(grader):
    known = [uid.UID(number) for number in uid.UID_dictionary]
    images = [kind for kind in known if "Image" in kind.name and "Storage" in kind.name]
    images += [uid.SegmentationStorage, uid.RTDoseStorage, uid.ParametricMapStorage]
    assert len(images) > 50
    assert [k.name for k in images if names.skip_reason("a", dicom_file(k).__bytes__)] == []
    write(EXPORT)
    assert codes(grader.predict(["DICOMDIR"], on_error="record")) == {"DICOMDIR": "unsupported"}


def test_an_image_is_found_under_any_extension_and_a_damaged_one_under_its_own():
    write({"a.jpg.1": png(), "b.dat": png(), "c.txt": png(), "d.dcm": b"", "e.dat": b"?"}, "set")
    assert listed("set") == ["set/a.jpg.1", "set/b.dat", "set/c.txt", "set/d.dcm"]


@pytest.mark.parametrize(
    ("codec", "stored", "shown"),
    [
        ("cp932", "\u8868.png", "\u8868.png"),  # Its second byte is a backslash's.
        ("cp932", "\uff83\u8868.png", "\uff83\u8868.png"),  # And this is valid UTF-8 too.
        ("cp932", "\u4e88\u5b9a\u8868", "\u4e88\u5b9a\u8868"),
        ("cp932", "set\\\u8868\u793a.png", "set/\u8868\u793a.png"),
        ("big5", "\u6210\u529f.png", "\u6210\u529f.png"),
        ("gbk", "\u8846.png", "\u8846.png"),
        ("cp850", "set\\caf\xe9.png", "set/caf\xe9.png"),
        ("utf-8", "caf\xe9\\a.png", "caf\xe9/a.png"),
    ],
)
def test_a_name_in_a_local_code_page_keeps_its_bytes(codec, stored, shown):
    raw = stored.encode(codec)
    stand_in = "~" * len(raw)
    write({"a.zip": zipped({stand_in: png()}, zipfile.ZIP_STORED).replace(stand_in.encode(), raw)})
    (found,) = listed("a.zip")
    assert os.fsencode(names.original(found)) == f"a.zip/{shown}".encode(codec)


@pytest.mark.parametrize("name", ["a.zip", "a.tar"])
def test_members_of_one_name_get_distinct_ids(name):
    members = {"??.png": png(0), "./??.png": png(1), "??.png#3": png(2), "/??.png": png(3)}
    write({name: PACKERS[name](members)})
    found = {item.id.removeprefix(name): item.readable() for item in Sources().expand(name)}
    assert found == {
        "/??.png": png(0),
        "/??.png#2": png(1),
        "/??.png#3": png(2),
        "/??.png#4": png(3),
    }


def test_ids_stay_distinct_among_many_members_and_many_repeats():
    found = packed._Ids()
    every = [f"{number}.png" for number in range(20_000)]
    assert list(map(found.of, every)) == every
    assert list(map(found.of, every)) == [f"{name}#2" for name in every]
    assert found.of("a#15") == "a#15"
    want = ["a", *(f"a#{number}" for number in range(2, 5002) if number != 15)]
    assert [found.of("a") for _ in range(5000)] == want


SHARE_FOLDERS = [
    *"#recycle #snapshot #Recycle @Recycle @Recently-Snapshot .@__thumb ~snapshot".split(),
    *".snapshot .zfs lost+found $Recycle.Bin RECYCLER FOUND.000 @GMT-2025.01.01-03.00.00".split(),
    "System Volume Information",
]


@pytest.mark.parametrize("name", ["share", "a.zip", "a.tar"])
def test_a_shares_bins_and_snapshots_are_skipped_and_counted(name):
    ours = ["#1/a.png", "Recycler/a.png", "recycled/a.png", "snapshots/a.png"]
    files = dict.fromkeys([*ours, *(f"{folder}/x/a.png" for folder in SHARE_FOLDERS)], png())
    write(files, name) if name == "share" else write({name: PACKERS[name](files)})
    sources = Sources()
    assert [item.id for item in sources.expand(name)] == [f"{name}/{file}" for file in ours]
    assert sources.skipped == {"hidden": len(SHARE_FOLDERS)}


def test_a_bin_or_a_snapshot_that_is_named_is_read():
    write({f"{folder}/x/a.png": png() for folder in SHARE_FOLDERS}, "share")
    for folder in SHARE_FOLDERS:
        for inside in ("", "/x", "/*/*.png", "/x/a.png"):
            assert listed("share", f"share/{folder}{inside}") == [f"share/{folder}/x/a.png"]


def test_a_bin_is_no_grade_and_a_snapshot_that_is_named_trains():
    images = {f"{number % 3}/{number}.png": png(number) for number in range(9)}
    for root in ("share", "share/#snapshot/monday", "share/1/@Recycle"):
        write(images, root)
    for root in ("share", "share/#snapshot/monday"):
        assert {e.path for e in read_labels(root).examples} == {Path(root, n) for n in images}


def test_webdataset_shards_by_glob_keep_their_ids_apart_and_extract_nothing():
    sample = {"0.cls": b"3", "0.left.png": png(), "../up.png": png(), "/root.png": png()}
    write({f"shards/{n}.tar": tarred(sample) for n in (1, 0)})
    inside = ("0.left.png", "../up.png", "root.png")
    assert listed("shards/*.tar") == [f"shards/{n}.tar/{m}" for n in (0, 1) for m in inside]
    assert sorted(map(str, Path().rglob("*"))) == ["shards", "shards/0.tar", "shards/1.tar"]


def test_overlapping_inputs_give_one_row_a_file():
    write(MEMBERS | {"set/deep/x.png": png(), "a.zip": zipped({"y.png": png()})})
    os.symlink("set", "link")
    inputs = ["set/3.png", "set/deep", "set", "./set/", "link", "**/*.png", "a.zip", "*.zip"]
    for seed in range(20):
        found = listed(*random.Random(seed).sample(inputs, len(inputs)))
        assert sorted(Path(name).stem for name in found) == [*"01234567xy"]


def test_a_path_that_exists_wins_over_a_glob():
    write({"Photos [2019]/a.png": png(), "Photos 2/b.png": png()})
    assert listed("Photos [2019]") == listed("Photos [2019]/*.png") == ["Photos [2019]/a.png"]
    assert listed("Photos [2-3]") == ["Photos 2/b.png"]


def test_loops_pipes_and_files_that_vanish_never_hang(grader):
    write(MEMBERS)
    os.symlink(".", "set/loop")
    os.symlink("self.png", "set/self.png")
    os.symlink("gone", "set/dangling.png")
    os.mkfifo("set/pipe.png")
    assert codes(grader.predict("set")[8:]) == {
        "set/dangling.png": "unreachable",
        "set/pipe.png": "unsupported",
        "set/self.png": "unreachable",
    }
    assert len(listed("set/**/?.png")) == 8


def test_a_large_folder_is_walked_in_sorted_order():
    every = [f"{n * 7919 % 9001}.png" for n in range(9001)]
    write(dict.fromkeys(every, b""))
    assert [path for path, _ in folders.walk(".", Counter())] == sorted(every)


@given(st.binary(min_size=1) | st.text(r"\xe9f").map(str.encode))
def test_any_name_has_a_valid_id_that_leads_back_to_it(raw):
    name = os.fsdecode(raw)
    assert names.original(names.printable(name).encode().decode()) == name


def test_a_tar_is_read_in_constant_memory():
    def peak(count):
        write({"a.tar": tarred({f"{n}.png": b"x" for n in range(count)})})
        tracemalloc.start()
        assert sum(1 for _ in Sources().expand("a.tar")) == count
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return most

    assert peak(300) + 100_000 > peak(3000)


@pytest.mark.parametrize("mode", ["w", "w:gz"])
def test_a_tar_that_is_cut_off_anywhere_says_so(grader, mode):
    whole, want = tarred(MEMBERS, mode), grader.predict(list(MEMBERS.values()))
    after_three = sum(512 + -(-len(png(seed)) // 512) * 512 for seed in range(3))
    for end in (after_three, after_three + 100, after_three + 900):
        write({"a.tar": whole[:end]})
        rows = grader.predict("a.tar")
        graded = [row for row in rows if not row.error]
        assert_same_grades(graded, want[: len(graded)])
        assert (rows[-1].id, rows[-1].error_code) == ("a.tar", "corrupt")


def outcomes(data):
    write({"a.tar": data})
    return [getattr(item.taken().content, "code", None) for item in Sources().expand("a.tar")]


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
def test_a_tar_with_zeros_in_place_of_members_says_so(pack):
    whole = tarred({f"{seed}.png": png(seed) for seed in range(64)})
    with tarfile.open(fileobj=io.BytesIO(whole)) as archive:
        starts = [member.offset for member in archive]

    def zeroed(start, end):
        return pack(whole[:start] + bytes(end - start) + whole[end:])

    for first in (0, 1, 30, 56):
        assert outcomes(zeroed(starts[first], len(whole))) == [None] * first + ["corrupt"]
    assert outcomes(zeroed(starts[30], starts[40])) == [None] * 54 + ["corrupt"]
    for end in (starts[30] + 512, starts[30] + 1024, starts[40] + 1024):
        assert outcomes(zeroed(starts[30], end))[-1] == "corrupt"
    assert outcomes(pack(whole) + zeroed(starts[30], len(whole))) == [None] * 94 + ["corrupt"]


@pytest.mark.parametrize("count", [49, 63, 99])
def test_zeros_do_not_pass_for_a_large_record(count):
    whole = tarred({f"{number}.png": bytes(range(256)) * 2 for number in range(count)})
    kept = whole[: (count - 15) * 1024]
    assert outcomes(kept.ljust((count + 1) * 1024, b"\0")) == [None] * (count - 15) + ["corrupt"]


@pytest.mark.skipif(not shutil.which("tar"), reason="tar isn't installed")
def test_sound_tars_of_any_usual_blocking_pass_alone_and_joined():
    write(MEMBERS)
    tars = [tarred({}), tarred(MEMBERS).rstrip(b"\0")]
    tars[1] += bytes(-len(tars[1]) % 512 + 1024)  # As libraries write it, with only an end mark.
    for factor in (1, 2, 7, 16, 19, 20, 512, 1024, 2048, 4096):
        command = ["tar", "-b", str(factor), "-cf", "-", "set"]
        tars.append(subprocess.run(command, capture_output=True, check=True).stdout)
    assert [outcomes(one) for one in tars] == [[]] + [[None] * 8] * 11
    assert outcomes(b"".join(tars) + b"a signature") == [None] * 88


@pytest.mark.parametrize("kind", tables.FORMATS)
def test_an_output_with_the_longest_names_is_resumed(kind):
    stray = "\udce9" * 40_000 + ".png"
    link = tarfile.TarInfo("link.png")
    link.type, link.linkname = tarfile.SYMTYPE, stray
    write({"a.tar": link.tobuf() + tarred({stray: png(), "=" + stray: b""})})
    limit, found = csv.field_size_limit(), []
    for _ in range(2):
        ordfast("grade", "a.tar", "-o", f"out{kind}", "--resume", status=3)
        found.append(list(tables.read(Path(f"out{kind}"))))
    assert found[0] == found[1] and csv.field_size_limit() == limit
    assert [row["error_code"] for row in found[1]] == ["unsupported", None, "corrupt"]
    assert found[1][1]["id"] == f"a.tar/{names.printable(stray)}"


@pytest.mark.parametrize(
    ("offset", "value", "code", "message"),
    [
        (8, 1, "unsupported", "password"),
        (10, 9, "unsupported", "Deflate64"),
        (16, 0, "corrupt", "CRC"),
    ],
)
def test_a_zip_member_that_cannot_be_read_spares_the_rest(grader, offset, value, code, message):
    data = bytearray(zipped(MEMBERS))
    struct.pack_into("<H", data, data.index(b"PK\1\2") + offset, value)
    write({"a.zip": data})
    first, *rest = grader.predict("a.zip")
    assert first.error_code == code
    assert message in first.error
    assert_same_grades(rest, grader.predict(list(MEMBERS.values())[1:]))


def test_input_past_a_limit_takes_no_memory():
    honest, lying = (bytearray(zipped({"a.png": png() + bytes(2**27)})) for _ in range(2))
    for data, size in ((honest, 2**32 - 2), (lying, 5000)):
        struct.pack_into("<I", data, data.index(b"PK\1\2") + 24, size)
    write({"honest.zip": honest, "lying.zip": lying, "huge.png": png()})
    os.truncate("huge.png", 2**32)
    done = python("""
import ordfast, tracemalloc
grader = ordfast.load()
tracemalloc.start()
rows = grader.predict(["honest.zip", "lying.zip", "huge.png"], on_error="record")
print(*(row.error_code for row in rows), tracemalloc.get_traced_memory()[1] < 2**24)
""")
    assert done.stdout.split() == ["too_large", "corrupt", "too_large", "True"]


def test_a_list_as_people_save_it_in_a_file_or_a_pipe():
    write(MEMBERS | {"caf\xe9 1.png": png()})
    text = "\ufeffset/1.png\r\n\r\n caf\xe9 1.png \r\nset/1.png\r\ngone.png".encode()
    write({"paths": text})
    for arguments, given_text in [(["--list", "paths"], b""), (["-"], text)]:
        rows = rows_of(ordfast("grade", *arguments, input=given_text, status=3).stdout)
        assert [(row["id"], row["error_code"]) for row in rows] == [
            ("set/1.png", ""),
            ("caf\xe9 1.png", ""),
            ("gone.png", "unreachable"),
        ]


def test_shards_add_up_to_the_whole(photos):
    write({"a.zip": zipped(MEMBERS)})
    whole, *shards = (
        rows_of(ordfast("grade", photos, "a.zip", "--shard", shard).stdout)
        for shard in ("0/1", "0/2", "1/2")
    )
    assert all(shards) and len(whole) == 20
    assert sorted(shards[0] + shards[1], key=whole.index) == whole
