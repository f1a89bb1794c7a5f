"""One queue for each grader: full batches, rows without delay, and one budget of memory."""

import io
import queue
import sqlite3
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from PIL import Image
from support.commands import ORDFAST, python
from support.engines import StandInGpu, grader_on
from support.pictures import encoded, picture, png
from support.rows import assert_same_grades

import ordfast
from ordfast.images.limits import MemoryBudget
from ordfast.resources import memory_limit

BUILTIN = "builtin:sharpness-v1"
WAIT = 60  # Seconds. Only a deadlock takes that long.
JPEGS = [encoded(Image.new("L", (64, 64), shade), "JPEG", quality=100) for shade in range(5)]


@pytest.fixture
def gpu():
    with grader_on(lambda request: StandInGpu(request, 0.05), BUILTIN, threads=16) as grader:
        yield grader


def fullness(grader):
    return np.mean(grader.engine.launches) / grader.engine.batch_size


def test_a_folder_fills_an_accelerators_batches(gpu, tmp_path):
    for number in range(2000):
        (tmp_path / f"{number:04}.jpg").write_bytes(JPEGS[number % 5])
    (tmp_path / "0777.jpg").write_bytes(b"broken")
    want = [None if number == 777 else number % 5 for number in range(2000)]
    assert [row.grade_index for row in gpu.predict(tmp_path)] == want
    assert fullness(gpu) >= 0.9


def test_separate_callers_share_batches_and_get_their_own_rows(gpu, monkeypatch):
    submitted, callers, run, turn = [], set(range(64)), gpu.engine.run, threading.Lock()

    def run_slower_than_the_callers(*arguments):
        """However busy this machine is, a batch lasts until each caller has submitted again."""
        with turn:
            while len(submitted) - sum(gpu.engine.launches) < len(callers):
                time.sleep(0.001)
            return run(*arguments)

    def caller(number):
        try:
            for _ in range(32):
                submitted.append(future := gpu.submit(JPEGS[number % 5]))
                assert future.result(WAIT).grade_index == number % 5
        finally:
            callers.remove(number)

    monkeypatch.setattr(gpu.engine, "run", run_slower_than_the_callers)
    gpu.engine.seconds = 0
    with ThreadPoolExecutor(64) as pool:
        list(pool.map(caller, range(64)))
    assert fullness(gpu) >= 0.9


def test_a_lone_image_waits_for_nobody(gpu):
    idle = queue.Queue()
    rows = gpu.stream(iter(idle.get, None))  # Another caller, whose next image may never come.
    idle.put(JPEGS[1])
    assert next(rows).grade_index == 1
    assert gpu.submit(JPEGS[2]).result(WAIT).grade_index == 2
    assert gpu.engine.launches == [1, 1]
    idle.put(None)


def test_the_two_schedules_never_share_a_batch(gpu):
    futures = [gpu.submit(JPEGS[n % 5], greedy=n % 3 == 0) for n in range(200)]
    rows = [future.result(WAIT) for future in futures]
    got = [(row.grade_index, row.probabilities is None) for row in rows]
    assert got == [(n % 5, n % 3 == 0) for n in range(200)]


def test_a_cancelled_image_is_not_graded_and_closing_finishes_the_rest(gpu):
    engine = gpu.engine
    with engine.busy:
        futures = [gpu.submit(JPEGS[0]) for _ in range(400)]
        assert all(future.cancel() for future in futures[300:])
    gpu.close()
    assert sum(engine.launches) == 300
    assert {future.result(0).grade_index for future in futures[:300]} == {0}
    with pytest.raises(ordfast.OrdfastError, match="closed"):
        gpu.submit(JPEGS[0])


def test_an_engine_that_fails_fails_its_callers_and_carries_on(gpu):
    gpu.engine.seconds = -1
    with pytest.raises(ValueError, match="sleep length"):
        gpu.submit(JPEGS[0]).result(WAIT)
    gpu.engine.seconds = 0
    assert len(gpu.predict(JPEGS)) == 5


def test_submit_gives_predicts_row_or_error(grader, photos):
    images = [picture(seed) for seed in range(9)]
    futures = [grader.submit(image) for image in images]
    assert_same_grades([future.result(WAIT) for future in futures], grader.predict(images))
    assert grader.submit({"mine": png()}).result(WAIT).id == "mine"
    assert grader.submit(b"text", on_error="record").result(WAIT).error_code == "unsupported"
    assert isinstance(grader.submit(b"text").exception(WAIT), ordfast.InputError)
    with pytest.raises(ordfast.InputError, match="exactly one image"):
        grader.submit(photos)


@pytest.mark.parametrize("wrapped", [False, True])
def test_a_stream_answers_each_request_before_the_next_one_comes(grader, wrapped):
    requests = queue.Queue()
    source = iter(lambda: requests.get(timeout=WAIT), None)
    rows = grader.stream((image for image in source) if wrapped else source)
    for seed in range(4):
        requests.put(png(seed))
        assert_same_grades([next(rows)], grader.predict(png(seed)))
    requests.put(None)
    assert list(rows) == []


def test_the_command_answers_each_line_of_a_pipe(photos):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with subprocess.Popen(["timeout", str(WAIT), *ORDFAST, "grade", "-"], **pipes) as job:
        print("photos/03.png", file=job.stdin, flush=True)
        assert job.stdout.readline().startswith("id,")
        assert job.stdout.readline().startswith("photos/03.png,")


@pytest.mark.parametrize("sized", [False, True])
def test_finished_rows_come_before_the_sources_error(grader, sized):
    class Failing:
        def __iter__(self):
            yield from map(png, range(11))
            raise KeyError("the source broke")

        def __len__(self):
            return 99

    rows = []
    with pytest.raises(KeyError, match="the source broke"):
        for row in grader.stream(Failing() if sized else iter(Failing())):
            rows.append(row)
    assert_same_grades(rows, grader.predict(list(map(png, range(11)))))


def test_a_source_that_sqlite_ties_to_its_thread_stays_there(grader):
    database = sqlite3.connect(":memory:")
    database.execute("create table scans as select ? as image union select ?", (png(0), png(1)))

    def scans():
        yield from (image for (image,) in database.execute("select image from scans"))

    cursor = database.execute("select image from scans")
    for source in (scans(), (image for (image,) in cursor)):
        assert len(list(grader.stream(source))) == 2


def test_sixteen_huge_jpegs_on_sixteen_threads_stay_within_two_gigabytes(tmp_path):
    stream = io.BytesIO()
    Image.new("L", (10_000, 10_000), 90).save(stream, "JPEG", progressive=True)
    for number in range(16):  # The codec takes 200 MB for each.
        (tmp_path / f"{number}.jpg").write_bytes(stream.getvalue())
    done = python(f"""
import os, ordfast
os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:2])  # More cores get a larger budget.
rows = ordfast.predict({str(tmp_path)!r}, device="cpu", threads=16)
assert [row.error for row in rows] == [None] * 16
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])
""")
    assert int(done.stdout) < 2 * 2**20


def test_the_budget_admits_in_order_and_never_blocks_for_ever():
    budget, granted = MemoryBudget(100), []
    budget.take("first", 60)

    def take(owner, size):
        budget.take(owner, size)
        granted.append(owner)
        budget.give_back(owner)

    huge = threading.Thread(target=take, args=("huge", 500))
    huge.start()
    huge.join(0.2)
    assert granted == []
    take("first", 60)  # It waits too, so no image is being decoded, and the queue moves on.
    assert granted == ["huge", "first"]


@pytest.mark.parametrize(
    ("group", "file"), [("0::/a/b", "a/memory.max"), ("4:memory:/", "memory/memory.limit_in_bytes")]
)
def test_a_cgroup_bounds_the_memory(tmp_path, group, file):
    assert memory_limit(tmp_path) > 2**20
    for name, text in {"proc/self/cgroup": group, f"sys/fs/cgroup/{file}": "1048576\n"}.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text)
    assert memory_limit(tmp_path) == 2**20


def test_a_long_job_of_small_images_gets_the_bits_of_a_short_one(model):
    pixels = np.stack([picture(seed, (48, 48)) for seed in range(7)])
    with ordfast.load(model, device="cpu", backend="openvino", threads=2) as grader:
        want = [row.probabilities for row in grader.predict(pixels)]
        assert [row.probabilities for row in grader.predict([pixels] * 100)] == want * 100
