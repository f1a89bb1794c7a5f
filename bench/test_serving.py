"""What a calibration's columns cost, and what `ordfast serve` adds to the grader that it wraps."""

import asyncio
import signal
import time
from collections import Counter
from functools import partial

import psutil
import pytest
from support.calibrated import run
from support.pictures import png
from support.serving import served

import ordfast
from ordfast.engine.orders import Options
from ordfast.sources.inputs import items_of

from .clients import Clients
from .timing import Entry

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def calibrated(setting):
    """The default model, with all the columns. Its labels are arbitrary, like its weights."""
    model = setting.model("default")
    out, data = (model.with_name(f"{model.name}-{part}") for part in ("calibrated", "labelled"))
    if not out.exists():
        for number in range(40 if setting.smoke else 300):
            (data / str(number % 8)).mkdir(parents=True, exist_ok=True)
            (data / f"{number % 8}/{number}.png").write_bytes(png(number))
        run("calibrate", model, data, "--out", out, "--at-least=4", "--threshold=0.5")
    return out


@pytest.fixture(scope="module")
def grader(setting, calibrated):
    with ordfast.load(calibrated, device=setting.device, threads=setting.threads) as loaded:
        yield loaded


@pytest.fixture
def server(setting, calibrated):
    flags = ["--model", calibrated, "--device", setting.device, "--threads", setting.threads]
    with served(*flags) as running, asyncio.Runner() as runner:
        running.clients, running.run = Clients(running.address), runner.run
        yield running
        running.clients.close()


def test_calibrated_columns(setting, race, grader):
    """The whole job is too noisy to show 1%, so the work that differs is timed alone too."""
    photos = setting.job
    with ordfast.load(
        setting.model("default"), device=setting.device, threads=setting.threads
    ) as plain:
        graders = {"not calibrated": plain, "ordfast": grader}
        entries = {name: Entry(partial(one.predict, photos)) for name, one in graders.items()}
        race("The default model, with a calibration's columns and without", entries, len(photos))
        memory = grader.engine.encoder.encode(grader.preprocess(photos[0])[None])

        def rows_of(one):
            wanted = one.row_maker.wanted(False)
            options = Options(one.spec.preprocessing, one.max_pixels, wanted)
            parts = list(one.parts(items_of(photos), options))

            def work():
                for part in parts:
                    for row in one.row_maker.rows(part, False, "raise"):
                        row.to_dict()
                        if wanted.pooled:
                            memory.mean(1)

            return Entry(work)

        entries = {name: rows_of(one) for name, one in graders.items()}
        race("Of that, pooling and making the rows, on one thread", entries, len(photos))


def test_serving_many(setting, race, grader, server):
    photos = setting.job * (1 if setting.smoke else 8)
    images, spent = [path.read_bytes() for path in photos], Counter()

    def through_the_server():
        start = time.perf_counter(), time.thread_time()
        server.run(server.clients.grade_all(images, 16))
        spent.update(wall=time.perf_counter() - start[0], cpu=time.thread_time() - start[1])

    entries = {
        "predict": Entry(partial(grader.predict, photos)),
        "ordfast": Entry(through_the_server),
    }
    rows = race("The default model, served to 16 clients on loopback", entries, len(photos))
    if race.turns:
        share = spent["cpu"] / spent["wall"] / setting.threads
        rows["ordfast"]["clients' CPU %"] = 100 * share
        rows["ordfast"]["images/s without it"] = rows["ordfast"]["images/s"] / (1 - share)


def test_serving_one(setting, race, grader, server):
    image = setting.photos[0].read_bytes()
    entries = {
        "predict": Entry(partial(grader.predict, image)),
        "ordfast": Entry(lambda: server.run(server.clients.grade_all([image], 1))),
    }
    race("One JPEG, served to one client", entries)


def test_serving_too_many(setting, race, grader, server):
    """Requests come at three times the server's rate, however it answers, and then SIGTERM."""
    images, seconds = [path.read_bytes() for path in setting.job], 60 if race.turns else 1
    want = [row.to_dict() | {"id": "0"} for row in grader.predict(images)]
    timed = race("The server's capacity", {"ordfast": Entry(partial(capacity, server, images))})
    rate = 3 * capacity(server, images)
    statuses, megabytes, process = Counter(), [], psutil.Process(server.process.pid)

    async def ask(number):
        status, answer = await server.clients.grade(images[number % len(images)])
        statuses[status] += 1
        if status != 503:
            assert answer["rows"] == [pytest.approx(want[number % len(images)], abs=0.01)]

    async def load():
        start = time.perf_counter()
        async with asyncio.TaskGroup() as requests:
            for number in range(round(rate * seconds)):
                await asyncio.sleep(start + number / rate - time.perf_counter())
                requests.create_task(ask(number))
                if number % round(rate * seconds / 6) == 0:
                    megabytes.append(round(process.memory_info().rss / 1e6))
            megabytes.append(round(process.memory_info().rss / 1e6))
            await asyncio.sleep(0.2)  # The last ones are read, and most of the queue still waits.
            unanswered = number + 1 - statuses.total()
            server.process.send_signal(signal.SIGTERM)
        return unanswered

    unanswered = server.run(load())
    assert server.process.wait(60) == 0 and statuses[200]
    timed["ordfast"] |= {
        "requests/s": rate,
        "right": statuses[200],
        "503": statuses[503],
        "MB, over time": " ".join(map(str, megabytes)),
        "answered after SIGTERM": unanswered,
    }


def capacity(server, images):
    start = time.perf_counter()
    server.run(server.clients.grade_all(images * 4, 16))
    return 4 * len(images) / (time.perf_counter() - start)
