"""A resumed job notices what has changed, and holds no passing failure against a file."""

import json
import os
import signal
import subprocess
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path

import numpy as np
import pyarrow.parquet
import pytest
from PIL import Image
from support.archives import tarred, zipped
from support.commands import ORDFAST, ordfast
from support.namespaces import with_mounts
from support.pictures import png

from ordfast import BackendError, load
from ordfast.archive import suspects, tables
from ordfast.archive.ids import IdSet
from ordfast.archive.job import Job, LocalRunner, Tally
from ordfast.archive.selection import Selection
from ordfast.model.spec import Preprocessing
from ordfast.sources.item import Item
from ordfast.sources.listing import Sources


def read(path):
    return list(tables.read(Path(path)))


def test_half_copied_and_replaced_files_end_as_in_a_new_job(photos, model):
    whole = {
        photos / "03.png": png(3),
        photos / "07.png": png(70),
        Path("a.tar"): tarred({f"{n}.png": png(n) for n in range(4)}),
    }
    for path in (photos / "03.png", Path("a.tar")):
        path.write_bytes(whole[path][: len(whole[path]) // 3])
    command = ["grade", photos, "a.tar", "--model", model, "--precision=fp32", "-o"]
    ordfast(*command, "out.csv", status=3)
    before = {row["id"]: row for row in read("out.csv")}
    assert before["photos/03.png"]["error_code"] == before["a.tar"]["error_code"] == "corrupt"

    for path, data in whole.items():
        path.write_bytes(data)
    # One that keeps its size and time isn't read again, so that garbage in it goes unseen.
    unseen = photos / "09.png"
    status, sound = unseen.stat(), unseen.read_bytes()
    unseen.write_bytes(bytes(status.st_size))
    os.utime(unseen, ns=(status.st_atime_ns, status.st_mtime_ns))
    ordfast(*command, "out.csv", "--resume")
    unseen.write_bytes(sound)
    ordfast(*command, "new.csv")
    after = read("out.csv")
    assert after == [pytest.approx(row, abs=1e-5) for row in read("new.csv")]
    assert after[7]["score"] != pytest.approx(before["photos/07.png"]["score"], abs=1e-3)


@pytest.mark.parametrize("name", ["a.zip", "a.tar", "a.parquet"])
def test_members_that_swap_places_are_noticed_though_no_size_changes(tmp_path, name):
    def stamps(time, *images):
        path, members = tmp_path / name, {f"{n}.bmp": data for n, data in enumerate(images)}
        if name == "a.parquet":
            pyarrow.parquet.write_table(pyarrow.table({"image": images}), path)
        else:
            path.write_bytes(zipped(members) if name == "a.zip" else tarred(members))
        os.utime(path, (time, time))
        return [item.stamp for item in Sources().expand(str(path))]

    before = stamps(1, b"one", b"two")
    assert before == stamps(1, b"one", b"two")
    assert [a != b for a, b in zip(before, stamps(2, b"two", b"one"), strict=True)] == [True] * 2


@pytest.mark.parametrize("greedy", [False, True])
@pytest.mark.parametrize("head", ["model", "corn_model"])
def test_a_nan_from_the_model_is_not_blamed_on_the_file(photos, request, head, greedy):
    Image.new("RGB", (48, 48)).save(photos / "05.png")
    with load(request.getfixturevalue(head), device="cpu", precision="fp32", threads=1) as grader:
        encode = grader.engine.encoder.encode

        def failing_on_black(pixels, threads):
            memory = np.array(encode(pixels, threads))
            memory[~pixels.any((1, 2, 3))] = np.nan
            return memory

        grader.engine.encoder.encode = failing_on_black
        job = Job(Selection((str(photos),)), {"": grader.spec}, greedy)
        rows = [entry[2] for entry in LocalRunner(grader).run(job, IdSet(), Tally(), None)]
        with pytest.raises(BackendError, match=r"05\.png: the model gave NaN in fp32"):
            grader.predict(photos / "05.png", greedy=greedy)
    assert [row["error_code"] for row in rows] == [None] * 5 + ["model_failed"] + [None] * 6
    assert {name for name in rows[5] if rows[5][name] is not None} == {"id", "error", "error_code"}


def test_auto_is_recorded_as_what_ran_and_a_resume_keeps_to_that(photos):
    stored = Path(__file__).parents[1] / "promises/stored/3/resnet"  # `auto` takes its native int8.
    command = ["grade", photos, "--model", stored, "--device=cpu", "--resume", "-o"]

    def recorded(output):
        return json.loads(Path(f"{output}.job.json").read_text())["settings"]["--precision"]

    ordfast(*command, "auto.csv")
    assert recorded("auto.csv") == "int8"
    ordfast(*command, "auto.csv", "--precision=int8")
    ordfast(*command, "exact.csv", "--precision=fp32")
    (photos / "copy.png").write_bytes((photos / "00.png").read_bytes())
    ordfast(*command, "exact.csv")
    rows = read("exact.csv")
    assert recorded("exact.csv") == "fp32"
    assert rows[-1] == pytest.approx(rows[0] | {"id": "photos/copy.png"}, abs=1e-5)


# The kernel's part is played in every new process: it kills one that reads while memory is short.
SHORT_OF_MEMORY = """
import fcntl, os, signal, time
from isal import isal_zlib

inflater = isal_zlib.decompressobj

def reading():
    with open("memory", "w") as memory:
        try:
            fcntl.flock(memory, fcntl.LOCK_EX | fcntl.LOCK_NB)  # There is room for one image.
        except BlockingIOError:
            os.kill(os.getpid(), signal.SIGKILL)
        time.sleep(0.3)
    if os.path.exists("no-room-for-one"):
        os.kill(os.getpid(), signal.SIGKILL)
    return inflater()

isal_zlib.decompressobj = reading
"""


@pytest.mark.parametrize("room_for_one", [True, False])
def test_running_out_of_memory_marks_no_sound_image_for_good(photos, tmp_path, room_for_one):
    (tmp_path / "sitecustomize.py").write_text(SHORT_OF_MEMORY)
    short = {"env": os.environ | {"PYTHONPATH": str(tmp_path)}}
    names = [f"photos/0{n}.png" for n in range(3)]
    command = ["grade", *names, "--threads=3", "--batch-size=1", "-o", "out.csv", "--resume"]
    if not room_for_one:
        Path("no-room-for-one").touch()
    for kills in range(len(names) + 1):  # noqa: B007 (each kill makes one more suspect)
        status = subprocess.run([*ORDFAST, *command], capture_output=True, **short).returncode
        if status != -signal.SIGKILL:
            break
    assert kills > 0 and status == (0 if room_for_one else 3)
    assert [row["error_code"] for row in read("out.csv")] == [
        None if room_for_one else "too_large"
    ] * 3
    if not room_for_one:
        ordfast(*command)
        assert [row["error_code"] for row in read("out.csv")] == [None] * 3


def test_no_other_image_is_read_beside_a_suspect(tmp_path):
    suspects.remember(tmp_path, ["suspect"])
    guard, order = suspects.Suspects(tmp_path, Preprocessing(), 10**6).guard, []

    def read_another():
        with guard(Item("other", png())):
            order.append("other")

    with ThreadPoolExecutor() as pool, guard(Item("suspect", png())):
        wait([pool.submit(read_another)], timeout=0.3)
        order.append("suspect")
    assert order == ["suspect", "other"]


def test_an_output_may_be_a_link_or_a_mounted_file_but_not_a_read_only_one(photos, tmp_path):
    Path("store").mkdir()
    Path("link.csv").symlink_to("store/grades.csv")
    ordfast("grade", photos, "-o", "link.csv")
    assert Path("link.csv").is_symlink() and len(read("store/grades.csv")) == 12

    for name in ("host.csv", "out.csv"):
        Path(name).touch()
    command = [*ORDFAST, "grade", photos, "-o", "out.csv", "--resume"]
    for access, status, said in [("ro", 1, "it is a read-only mount"), ("rw", 0, "Graded 12")]:
        mount = ["--bind", "-o", access, tmp_path / "host.csv", tmp_path / "out.csv"]
        done = subprocess.run(with_mounts([mount], command), capture_output=True, text=True)
        assert done.returncode == status and said in done.stderr, done.stderr
        assert ("Model" in done.stderr) == (status == 0)  # It is refused before the model loads.
    assert read("host.csv") == read("link.csv")
    assert not Path("out.csv.partial").exists()
