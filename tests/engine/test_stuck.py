"""Whatever befalls a caller or a worker, each image ends with one row or one error."""

import concurrent.futures
import os
import queue
import random
import sys
import threading
import time
from collections import Counter
from contextlib import suppress
from functools import partial

import numpy as np
import pytest
from support.archives import tarred
from support.engines import StandInGpu, grader_on
from support.pictures import png, write_folder

import ordfast
from ordfast.engine import stream
from ordfast.images.limits import MemoryBudget
from ordfast.mutex import Mutex

BUILTIN = "builtin:sharpness-v1"
WAIT = 60  # Seconds. Only a deadlock takes that long.
PIXELS = [np.full((256, 256, 3), shade, np.uint8) for shade in range(5)]
SEEDS = int(os.environ.get("ORDFAST_TEST_SEEDS", 30))


class Flaky(StandInGpu):
    """Some batches can't be allocated, or given back."""

    def __init__(self, request, slots=0, failing=0.0, seed=0):
        super().__init__(request, 0)
        self.accelerator_slots, self.batch_size = slots, 4
        self.failing, self._generator = failing, random.Random(seed)

    def lend_pixels(self):
        if self._generator.random() < self.failing:
            raise MemoryError

    def take_back(self, pixels):
        self.lend_pixels()


def interrupted(step, call):
    """Ctrl-C at that one of the places where Python looks for it: where a function starts, or a
    call into C returns. Says whether the call got so far."""

    def count(frame, event, argument):
        nonlocal step
        if event in ("call", "c_return") and (step := step - 1) == 0:
            raise KeyboardInterrupt

    sys.setprofile(count)
    try:
        call()
    except KeyboardInterrupt:
        pass
    finally:
        sys.setprofile(None)
    return step <= 0


@pytest.fixture
def grader():
    with grader_on(Flaky, BUILTIN, threads=2) as made:
        yield made


@pytest.mark.filterwarnings("ignore::pytest.PytestUnraisableExceptionWarning")
@pytest.mark.parametrize("seed", range(SEEDS))
def test_every_image_ends_once_whatever_happens(seed, caplog):
    caplog.set_level("CRITICAL", "concurrent.futures")
    generator, futures, endings = random.Random(seed), {}, Counter()
    flaky = partial(Flaky, slots=2 * (seed % 2), failing=0.1, seed=seed)
    grader = grader_on(flaky, BUILTIN, threads=generator.choice([1, 2, 5]))

    def submit():
        future = grader.submit(PIXELS[shade := generator.randrange(5)], preprocessed=True)
        future.add_done_callback(lambda done: threading.current_thread().daemon and sys.exit())
        return future, shade

    def submit_and_keep():
        future, shade = submit()
        futures[future] = shade
        future.add_done_callback(lambda done: endings.update([done]))

    def predict(count):
        with suppress(MemoryError):
            rows = grader.predict(PIXELS[:count] * 3, preprocessed=True)
            assert [row.grade_index for row in rows] == [*range(count)] * 3

    def stream_some():
        rows, got = grader.stream(iter(PIXELS * 4), preprocessed=True), []
        with suppress(MemoryError):
            got += (next(rows).grade_index for _ in range(generator.randrange(20)))
        rows.close()
        numbers = [int(name) for name, _ in rows.unanswered]
        assert got == ([*range(5)] * 4)[: len(got)]
        assert numbers == [*range(len(got), len(got) + len(numbers))]

    def cancel():
        for future in generator.sample(list(futures), min(3, len(futures))):
            future.cancel()

    calls = [lambda: submit()[0].exception(), partial(predict, 1), partial(predict, 5), stream_some]
    calls.append(lambda: grader.predict(PIXELS[0], preprocessed=True) and submit()[0].cancel())
    for _ in range(60):
        generator.choice([submit_and_keep] * 4 + [cancel, stream_some, partial(predict, 4)])()
        with suppress(MemoryError):
            interrupted(generator.randint(1, 250), generator.choice(calls))
    workers = grader._scheduler.workers
    assert all(worker.is_alive() for worker in workers)
    interrupted(generator.randint(1, 8), grader.close)
    closing = threading.Thread(target=grader.close, daemon=True)
    closing.start()
    closing.join(WAIT)
    assert not closing.is_alive() and not concurrent.futures.wait(futures, 0).not_done
    assert endings == Counter(futures.keys())
    for future, shade in futures.items():
        if not future.cancelled() and not isinstance(future.exception(0), MemoryError):
            assert future.result(0).grade_index == shade


@pytest.mark.parametrize("step", range(1, 8))
def test_an_interrupt_never_leaves_a_lock_held(step):
    lock = Mutex()

    def use():
        with lock:
            pass

    interrupted(step, use)
    with concurrent.futures.ThreadPoolExecutor(1) as other:
        assert other.submit(lock.acquire, blocking=False).result()


@pytest.mark.parametrize("step", range(1, 16))
def test_an_interrupt_never_leaves_the_memory_budget_taken(step):
    budget = MemoryBudget(10)
    interrupted(step, partial(budget.take, "first", 10))
    budget.give_back("first")
    second = threading.Thread(target=budget.take, args=("second", 10), daemon=True)
    second.start()
    second.join(WAIT)
    assert not second.is_alive()


def test_an_image_that_was_submitted_before_a_close_gets_its_row(grader):
    scheduler, taken, go_on = grader._scheduler, threading.Event(), threading.Event()

    class StallsTheFirstTaker(Mutex):
        def __enter__(self):
            if not taken.is_set():
                taken.set()
                go_on.wait(WAIT)
            return super().__enter__()

    time.sleep(0.2)  # The new workers are waiting for a message by now.
    scheduler._lock = StallsTheFirstTaker()
    future = grader.submit(PIXELS[3], preprocessed=True)
    assert taken.wait(WAIT)
    threading.Timer(0.2, go_on.set).start()
    grader.close()
    assert future.result(0).grade_index == 3


def test_a_cancelled_future_is_done_at_once_for_those_who_wait(grader):
    with grader.engine.busy:
        futures = [grader.submit(PIXELS[0]) for _ in range(50)]
        assert futures[-1].cancel()
        assert concurrent.futures.wait(futures[-1:], WAIT).done == {futures[-1]}
        with pytest.raises(TimeoutError):
            futures[0].result(0.01)


def test_a_callback_that_waits_for_a_row_gets_an_error(grader):
    outcomes = queue.Queue()

    def waits(_):
        with pytest.raises(ordfast.OrdfastError, match="can't wait for a row") as raised:
            grader.predict(PIXELS * 20)
        outcomes.put(raised.value)

    with grader.engine.busy:
        grader.submit(PIXELS[0]).add_done_callback(waits)
    assert outcomes.get(timeout=WAIT) and grader.predict(PIXELS[3])[0].grade_index == 3


def test_submit_waits_for_room(grader, monkeypatch):
    monkeypatch.setattr(stream, "_MOST_SUBMITTED", 10)
    futures = []
    caller = threading.Thread(target=lambda: futures.extend(map(grader.submit, PIXELS * 6)))
    with grader.engine.busy:
        caller.start()
        caller.join(0.3)
        assert len(futures) <= 10
    caller.join(WAIT)
    assert [future.result(WAIT).grade_index for future in futures] == [*range(5)] * 6


@pytest.mark.parametrize("kind", [queue.Queue, queue.SimpleQueue])
def test_an_ended_stream_takes_nothing_more_from_a_queue_of_arrays(grader, kind):
    requests = kind()
    for shade in range(5):
        requests.put(PIXELS[shade])
        rows = grader.stream(iter(requests.get, None))
        assert next(rows).grade_index == shade
        rows.close()
        assert rows.unanswered == []


def test_a_stream_that_ends_early_hands_back_what_it_took(grader):
    asked, late = threading.Event(), threading.Event()

    def source():
        yield from [PIXELS[0], b"not an image", ("mine", PIXELS[2])]
        asked.set()
        late.wait(WAIT)
        yield PIXELS[3]

    with grader.engine.busy:
        rows = grader.stream(source())
        first = concurrent.futures.ThreadPoolExecutor(1).submit(next, rows)
        assert asked.wait(WAIT)
    assert first.result(WAIT).grade_index == 0
    with pytest.raises(ordfast.InputError):
        next(rows)
    late.set()
    for thread in threading.enumerate():
        if thread.name == "ordfast-source" and thread.is_alive():
            thread.join(1)
    again = grader.predict(rows.unanswered)
    assert [(row.id, row.grade_index) for row in again] == [("mine", 2), ("3", 3)]


@pytest.mark.parametrize("queued", [True, False])
@pytest.mark.parametrize("kind", ["batch", "folder", "tar"])
def test_the_rest_of_a_batch_or_a_folder_is_handed_back(grader, tmp_path, kind, queued):
    given = tmp_path / kind
    if kind == "batch":
        given = np.stack(PIXELS * 16)
    elif kind == "folder":
        write_folder(given, 80)
    else:
        given.write_bytes(tarred({f"{seed}.png": png(seed) for seed in range(80)}))
    requests = queue.Queue()
    requests.put(given)
    rows = grader.stream(iter(requests.get, None) if queued else iter([given]))
    first = next(rows)
    rows.close()
    got = [(row.id, row.grade_index) for row in (first, *grader.predict(rows.unanswered))]
    assert got == [(row.id, row.grade_index) for row in grader.predict(given)]
    assert len(rows.unanswered) == 79


def test_an_image_is_in_the_queue_or_unanswered_as_soon_as_a_stream_is_closed(grader, tmp_path):
    [path] = write_folder(tmp_path / "photos", 1).iterdir()
    for _ in range(20):
        requests = queue.Queue()
        requests.put(path)
        rows = grader.stream(iter(requests.get, None))
        next(rows)
        requests.put(path)
        rows.close()
        assert len(rows.unanswered) + requests.qsize() == 1


def test_too_many_threads_are_refused():
    with pytest.raises(ordfast.InputError, match="at most 1,024"):
        ordfast.load(threads=20_000)
