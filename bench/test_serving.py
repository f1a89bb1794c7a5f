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


@pytest.fixture(scope="module")
def both(setting, grader):
    loading = {"device": setting.device, "threads": setting.threads}
    with ordfast.load(setting.model("default"), **loading) as plain:
        yield {"not calibrated": plain, "ordfast": grader}


def test_calibrated_job(setting, race, both):
    entries = {name: Entry(partial(one.predict, setting.job)) for name, one in both.items()}
    race("The default model, with a calibration's columns and without", entries, len(setting.job))


def test_calibrated_rows(setting, race, both):
    """A whole job is too noisy to show 1%, so this times just the work that differs."""

    def entry(grader):
        maker, wanted = grader.row_maker, grader.row_maker.wanted(False)
        options = Options(grader.spec.preprocessing, grader.max_pixels, wanted)
        parts = list(grader.parts(items_of(setting.job), options))
        memory = grader.engine.encoder.encode(grader.preprocess(setting.job[0])[None])

        def work():
            for part in parts:
                for row in maker.rows(part, False, "raise"):
                    row.to_dict()
                    if wanted.pooled:
                        memory.mean(1)

        return Entry(work)

    entries = {name: entry(one) for name, one in both.items()}
    race("Of that job, pooling and making the rows, on one thread", entries, len(setting.job))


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
    rate = 3 * capacity(server, images) if race.turns else 100
    statuses, megabytes, unanswered = Counter(), [], []
    process = psutil.Process(server.process.pid)

    async def ask(number):
        try:
            status, answer = await server.clients.grade(images[number % len(images)])
        except (ConnectionError, asyncio.IncompleteReadError):
            assert unanswered  # Only a request that the server hadn't read by SIGTERM may be.
            statuses["cut off"] += 1
            return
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
            unanswered.append(number + 1 - statuses.total())
            server.process.send_signal(signal.SIGTERM)

    server.run(load())
    assert server.process.wait(60) == 0 and statuses[200]
    timed["ordfast"] |= {
        "requests/s": rate,
        "right": statuses[200],
        "503": statuses[503],
        "MB, over time": " ".join(map(str, megabytes)),
        "waiting at SIGTERM": unanswered[0],
        "of those, cut off": statuses["cut off"],
    }


def capacity(server, images):
    start = time.perf_counter()
    server.run(server.clients.grade_all(images * 4, 16))
    return 4 * len(images) / (time.perf_counter() - start)
