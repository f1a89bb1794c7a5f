"""How ordfast behaves as a guest in another program."""

import gc
import itertools
import os
import shutil
import subprocess
import threading
from concurrent.futures import Future

import pytest
from support.commands import ORDFAST, python
from support.pictures import png

import ordfast


def test_grading_is_silent_imports_no_torch_and_changes_no_setting(photos):
    (photos / "cut.png").write_bytes(png()[:99])
    done = python("""
import logging, os, signal, sys, warnings
import numpy
from PIL import Image, ImageFile

def settings():
    return (Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES, dict(os.environ),
            list(warnings.filters), list(logging.root.handlers), numpy.geterr(),
            signal.getsignal(signal.SIGINT), numpy.random.get_state()[1].tolist())

Image.MAX_IMAGE_PIXELS, ImageFile.LOAD_TRUNCATED_IMAGES = 10, True
before = settings()
import ordfast
assert "openvino" not in sys.modules
rows = ordfast.predict("photos", device="cpu")
assert [row.error_code for row in rows] == [None] * 12 + ["corrupt"], rows
assert settings() == before
assert not {"torch", "openvino_telemetry", "openvino.tools.ovc"} & set(sys.modules)
import openvino
assert "CPU" in openvino.Core().available_devices
""")
    assert done.stdout == done.stderr == ""


@pytest.mark.skipif(not shutil.which("strace"), reason="strace isn't installed")
def test_grading_opens_no_connection_and_writes_only_its_cache_in_the_home_folder(photos, tmp_path):
    (home := tmp_path / "home").mkdir()
    trace = "strace -f -qq -o trace -e trace=connect,sendto,sendmsg,execve".split()
    command = [*trace, *ORDFAST, "grade", "photos", "--device", "cpu"]
    subprocess.run(command, env={"HOME": str(home), "PATH": os.environ["PATH"]}, check=True)
    calls = (tmp_path / "trace").read_text()
    assert "execve" in calls
    assert "AF_INET" not in calls
    assert {path.parent for path in home.rglob("*") if path.is_file()} == {home / ".cache/ordfast"}


def test_ctrl_c_after_a_grader_has_been_closed_is_no_crash():
    done = python("""
import ordfast, signal
ordfast.load(device="cpu", backend="openvino").close()
try:
    signal.raise_signal(signal.SIGINT)
except KeyboardInterrupt:
    print("interrupted")
""")
    assert done.stdout == "interrupted\n"


def test_a_home_that_cannot_be_written_is_no_obstacle(photos):
    code = "import ordfast; print(len(ordfast.predict('photos')))"
    assert python(code, env={"HOME": "/proc/nowhere"}).stdout == "12\n"


def test_a_working_folder_that_was_removed_is_no_obstacle(grader, tmp_path, monkeypatch):
    want = grader.predict(png())[0].grade
    monkeypatch.chdir(tmp_path)
    tmp_path.rmdir()
    assert grader.submit(png()).result(60).grade == want


def test_a_fork_works_before_a_model_is_loaded_and_fails_clearly_after(photos):
    done = python("""
import os, ordfast

def in_a_child():
    if os.fork() == 0:
        try:
            print(len(ordfast.predict("photos")), flush=True)
        except ordfast.BackendError as error:
            print(error, flush=True)
        os._exit(0)
    os.wait()

in_a_child()
ordfast.predict("photos")
in_a_child()
print(len(ordfast.predict("photos")))
""")
    before, after, parent = done.stdout.splitlines()
    assert (before, parent) == ("12", "12")
    assert "forked after a model was loaded" in after


def test_abandoned_streams_leave_no_thread_or_work_behind(model):
    before = set(threading.enumerate())
    with ordfast.load(model, threads=2) as grader:
        streams = [grader.stream([png()] * 500) for _ in range(20)]
        first = {next(stream).grade for stream in streams}
        del streams[:10]
        assert first == {grader.predict(png())[0].grade}
    assert set(threading.enumerate()) <= before


def test_a_program_ends_with_a_stream_still_open(photos):
    code = (
        "import itertools, ordfast; rows = ordfast.load().stream(itertools.repeat('photos/00.png'))"
    )
    assert python(f"{code}; print(next(rows).id)").stdout == "photos/00.png\n"


def test_a_long_stream_leaves_no_work_queued_behind_it(grader):
    def futures():
        return sum(type(thing) is Future for thing in gc.get_objects())

    before, rows = futures(), grader.stream(itertools.repeat(png()))
    assert all(row.grade for row in itertools.islice(rows, 2000))
    assert futures() - before < 400
    rows.close()


@pytest.mark.parametrize("parent", ["grader = ordfast.load()", "ordfast.load().close()"])
def test_a_forked_child_exits_cleanly(photos, parent):
    done = python(f"""
import os, signal, sys, ordfast
{parent}
for _ in range(3):
    if os.fork() == 0:
        signal.alarm(30)
        sys.exit(7)
    print(os.waitstatus_to_exitcode(os.wait()[1]), flush=True)
print(len(ordfast.predict("photos")))
""")
    assert done.stdout.split() == ["7", "7", "7", "12"]


def test_a_forked_pool_fails_clearly_and_a_spawned_one_grades(photos):
    done = python("""
import multiprocessing, ordfast
grader = ordfast.load(threads=1)
for method in ("fork", "spawn"):
    with multiprocessing.get_context(method).Pool(1) as pool:
        try:
            print(len(pool.map_async(grader.predict, ["photos"]).get(100)[0]))
        except ordfast.BackendError as error:
            print(error)
""")
    forked, spawned = done.stdout.splitlines()
    assert "forked after a model was loaded" in forked
    assert spawned == "12"


def test_a_grader_that_is_dropped_answers_what_it_was_given_and_ends_its_threads():
    before = set(threading.enumerate())
    grader = ordfast.load(threads=2)
    workers, future = set(threading.enumerate()) - before, grader.submit(png())
    del grader
    assert future.result(60).grade
    for worker in workers:
        worker.join(60)
    assert workers
    assert not any(worker.is_alive() for worker in workers)


def test_python_waits_at_exit_for_a_dropped_graders_engine_to_be_freed():
    done = python("""
import threading, time, weakref, ordfast
freeing = threading.Event()

def slowly():
    freeing.set()
    time.sleep(1)
    print("freed", flush=True)

grader = ordfast.load(threads=1)
weakref.finalize(grader.engine, slowly).atexit = False
del grader
assert freeing.wait(60)
""")
    assert done.stdout == "freed\n"
