"""The whole job, from JPEG files to rows, against other runtimes; and where its time goes."""

import statistics
import timeit
from functools import partial

import pytest
import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

import ordfast
from ordfast import _native
from ordfast.engine.orders import Options
from ordfast.engine.processor import float_type, instruction_set
from ordfast.model.folder import ModelFolder
from ordfast.sources.inputs import items_of

from . import encoders, rivals
from .checks import Checks
from .feeding import Feeder, joined
from .installed import chosen, digest
from .setting import OURS
from .timing import Entry

_ROUNDS_ON_A_GPU = 8  # Or its job would be four batches, and mostly start and end.


@pytest.fixture
def remembered(pytestconfig, setting):
    """Works a value out once for a model on this machine. `--cache-clear` forgets them all."""

    def remember(model, what, work_out):
        machine = (setting.device, instruction_set(), setting.own_photos)
        key = f"ordfast/{digest(ModelFolder(model).model_id, machine, what)}"
        if (value := pytestconfig.cache.get(key, None)) is None:
            pytestconfig.cache.set(key, value := work_out())
        return value

    return remember


def stock_answers(setting, model, pixels):
    batches = torch.from_numpy(pixels).split(8)
    return [part.tolist() for part in joined(map(rivals.stock(model, setting), batches))]


def compare(setting, race, start, remembered, name, precision, *, lone):
    model, photos = setting.model(name), setting.job[:1] if lone else setting.job
    pixels, feeder = setting.pixels(model, len(setting.job)), Feeder(model, setting.threads)
    want = remembered(model, pixels.tobytes(), partial(stock_answers, setting, model, pixels))
    runtimes = rivals.runtimes(model, setting.rivals_precision(precision), setting, lone=lone)
    if setting.on_gpu and not (lone or setting.smoke):
        photos = photos * _ROUNDS_ON_A_GPU
    if setting.only_prepares:
        for runtime in runtimes:
            runtime.make(1)
        for installed in setting.installs:
            setting.stored(installed, model, precision)
        return
    entries, checks = {}, Checks(want)
    for runtime in runtimes:
        batch = 1
        if not lone and race.turns:
            best = partial(feeder.best_batch, runtime, photos)
            batch = remembered(model, (runtime.name, setting.threads), best)
        rival, notes = runtime.make(batch), {} if lone else {"batch": batch}
        if not runtime.name.startswith("stock"):
            got = joined(map(rival, torch.from_numpy(pixels).split(batch)))
            notes |= checks.notes(runtime.name, got, runtime.precision)
        entries[runtime.name] = Entry(
            partial(feeder.feed, rival, runtime.shared, batch, photos), notes
        )
    for installed in setting.installs:
        worker = start(installed, model, precision)
        schedules = {installed.name: False}
        if installed == OURS and setting.wants("greedy") and not lone:
            schedules["ordfast, greedy"] = True
        for label, greedy in schedules.items():
            got = worker.answers(pixels, preprocessed=True, greedy=greedy)
            notes = checks.notes(label, got, worker.precision) | chosen(worker)
            entries[label] = Entry(partial(worker.predict, photos, greedy=greedy), notes)
    if lone:
        race(f"{name}, {precision}: the latency of one JPEG", entries)
    else:
        race(f"{name}, {precision}: {len(photos)} JPEGs to rows", entries, len(photos))
    checks.conclude()


def test_throughput(setting, race, start, remembered, name, precision):
    compare(setting, race, start, remembered, name, precision, lone=False)


def test_latency(setting, race, start, remembered, name, precision):
    compare(setting, race, start, remembered, name, precision, lone=True)


@pytest.mark.long
def test_stages(setting, race, name, precision):
    """The limit is PyTorch's best large matrix product in the floating type.

    Integers and Winograd's convolution can pass it.
    """
    model, side = setting.model(name), 64 if setting.smoke else 2048
    dtype = rivals.DTYPES[float_type(setting.rivals_precision(precision))]
    square = torch.randn(side, side).to(setting.device, dtype)
    products = timeit.repeat(lambda: (square @ square)[0, 0].item(), number=1, repeat=24)
    limit = 2 * side**3 / min(products) / 1e9
    loading = {"device": setting.device, "precision": precision, "threads": setting.threads}
    with ordfast.load(setting.stored(OURS, model, precision), **loading) as grader:
        settings, clocks = grader.spec.preprocessing, []

        def grade():
            options = Options(settings, grader.max_pixels)
            list(grader.parts(items_of(setting.job), options))
            clocks.append(options.clock.seconds)

        title = (
            f"{name}, {precision}: a thread's time an image; a product runs at {limit:.0f} GOP/s"
        )
        row = race(title, {"ordfast": Entry(grade, chosen(grader))}, len(setting.job))["ordfast"]
    for stage in clocks[0]:
        row[f"{stage} ms"] = 1000 * statistics.median(c[stage] for c in clocks) / len(setting.job)
    if "encoding ms" in row:
        rate = operations(model, settings.size) * setting.threads / row["encoding ms"] / 1e6
        row |= {"encoder GOP/s": rate, "% of the limit": 100 * rate / limit}


@pytest.mark.long
def test_encoder(setting, race, remembered, name, precision):
    """The peak is the same number of multiply-adds in ordfast's precision, on registers alone.

    They are counted as PyTorch does them, so with Winograd's convolution a row can pass the peak.
    """
    if setting.on_gpu:
        pytest.skip("the peak is a CPU core's")
    model, checks = setting.model(name), Checks()
    pixels, stored = setting.pixels(model, 8), setting.stored(OURS, model, precision)
    work, encoder = len(pixels) * operations(model, pixels.shape[1]), ordfast.nn.load(model).encoder
    with torch.inference_mode():
        features = encoder.features(torch.from_numpy(pixels))
        features, memory = features.numpy(), encoder.memory(features).numpy()

    def entry(label, encode, want, taken, notes):
        notes = (
            {"precision": taken} | notes | checks.token_notes(label, encode(pixels), want, taken)
        )
        return {label: Entry(partial(encode, pixels), notes)}

    def rival(label, ways, want):
        best = next(iter(ways))
        if race.turns:
            best = remembered(model, (label, theirs), partial(encoders.fastest, ways, pixels))
        return entry(label, ways[best].make(), want, ways[best].precision, {"setting": best})

    theirs, others = setting.rivals_precision(precision), {}
    if setting.wants("OpenVINO") and ModelFolder(model).spec.decoder:  # Others' graphs may go on.
        others |= rival("OpenVINO", encoders.openvino_ways(model, setting, theirs), memory)
    # The tools that quantise for ncnn aren't in its package.
    if setting.wants("ncnn") and encoders.is_convolutional(encoder) and precision != "int8":
        ways = encoders.ncnn_ways(model, setting, encoder, theirs)
        others |= rival("ncnn, the backbone alone", ways, features)
    with ordfast.load(stored, device="cpu", precision=precision, threads=1) as grader:
        taken = grader.precision
        spin = partial(_native.spin, isa=instruction_set(), precision=taken)
        peak = Entry(partial(spin, rounds=round(work / spin(rounds=1))), {"precision": taken})
        ours = entry("ordfast", grader.engine.encoder.encode, memory, taken, chosen(grader))
        entries = {"the core's peak": peak} | others | ours
        rows = race(f"{name}, {precision}: the encoder alone on one core", entries, len(pixels))
    for row in filter(None, rows.values()):
        row["GOP/s"] = work / row["median ms"] / 1e6
        row["% of the peak"] = 100 * rows["the core's peak"]["median ms"] / row["median ms"]
    checks.conclude()


def operations(model, size):
    """The encoder's, for one image. PyTorch doesn't count those of its fused attention."""
    encoder = ordfast.nn.load(model).encoder
    with sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        encoder(torch.zeros(1, size, size, 3))
    return counter.get_total_flops()
