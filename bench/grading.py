"""The whole job, from JPEG files to rows, against other runtimes; and where its time goes."""

from __future__ import annotations

import importlib.util
import timeit
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import torch
from PIL import Image
from torch.utils.flop_counter import FlopCounterMode
from torchvision.transforms import v2

import ordfast
from ordfast.model.folder import ModelFolder
from ordfast.pipeline import Options
from ordfast.sources.inputs import items_of

from . import rivals
from .decoders import CachedDecoder
from .setting import Setting
from .timing import Table, race


def run(setting: Setting) -> Iterator[Table]:
    model = setting.own_model or setting.model("paper-pvt")
    photos = setting.photos[: len(setting.photos) // 32 * 32 if setting.full else 32]
    grader, fed = (
        setting.load(model, setting.precision),
        partial(_fed, model, photos, setting.threads),
    )
    entries = {"stock": (fed(rivals.stock(model, setting), 32), "fp32")}
    entries |= {name: (fed(*how), kind) for name, *how, kind in _rivals(model, setting)}
    graders = {f"ordfast, {grader.precision}": grader}
    if setting.full and not setting.on_gpu:
        graders["ordfast, int8"] = setting.load(setting.quantised(model), "int8")
    for name, one in graders.items():
        entries[name] = partial(_ours, one, photos), one.precision
    want = entries["stock"][0]()
    agreement = {}
    for name, (contestant, precision) in list(entries.items())[1:]:
        got = contestant()
        agreement[name] = {"same grades %": 100 * rivals.same_grades(got, want).mean()}
        # Reading differs a little: ordfast turns a photo upright, and may decode it reduced.
        ours = name.startswith("ordfast")
        if ours or precision != "int8":  # A rival that int8 harms is still timed, beside the harm.
            rivals.check(name, got, want, "fp16" if ours and precision == "fp32" else precision)
    contestants = {name: contestant for name, (contestant, _) in entries.items()}
    rows = race(contestants, setting.turns, len(photos))
    yield (
        f"{model.name}, {len(photos)} JPEGs to rows, greedy",
        [row | agreement.get(row["name"], {}) for row in rows],
    )
    yield from _stages(model, graders, photos, setting)
    alone = {"stock": _fed(model, photos[:1], 1, rivals.stock(model, setting), 1)}
    alone |= {name: partial(_ours, one, photos[:1]) for name, one in graders.items()}
    yield (
        f"{model.name}, the latency of one JPEG",
        race(alone, 40 if setting.full else setting.turns),
    )


def _rivals(model: Path, setting: Setting) -> Iterator[tuple[str, rivals.Rival, int, bool, str]]:
    """A name, the rival, its batch, whether several threads call it, and its precision."""
    fast, batch = setting.precision, 32 if setting.on_gpu else 8
    best = rivals.at_its_best(rivals.whole(model, CachedDecoder), setting, compiled=setting.full)
    yield f"PyTorch, {fast}, cached" + ", compiled" * setting.full, best, batch, False, fast
    if setting.on_gpu and importlib.util.find_spec("tensorrt"):
        yield (
            "TensorRT, whole model, fp16",
            rivals.tensorrt(model, setting, batch),
            batch,
            False,
            fast,
        )
    if setting.full and not setting.on_gpu:
        yield "ONNX Runtime, whole model, fp32", rivals.onnx_runtime(model), 4, True, "fp32"
        yield f"OpenVINO, whole model, {fast}", rivals.openvino(model, setting, 4), 4, True, fast
        quantised = rivals.openvino(model, setting, 4, int8=True)
        yield "OpenVINO, whole model, int8", quantised, 4, True, "int8"


def _ours(grader: ordfast.Grader, photos: list[Path]) -> rivals.Answers:
    return rivals.answers_of(grader.predict(photos, greedy=True))


def _fed(
    model: Path,
    photos: list[Path],
    threads: int,
    rival: rivals.Rival,
    batch: int,
    shared: bool = False,
) -> Callable[[], rivals.Answers]:
    """The rival, fed by torchvision's transforms on all the threads."""
    settings = ModelFolder(model).spec.preprocessing
    side, pool = settings.size + 2 * settings.margin, ThreadPoolExecutor(threads)
    if settings.fit == "pad" or not settings.enlarge:
        raise SystemExit("torchvision has no transform for this model's preprocessing")
    resize = v2.Resize(side if settings.fit == "crop" else (side, side))
    transform = v2.Compose([resize, v2.CenterCrop(settings.size), v2.PILToTensor()])

    def read(path: Path) -> torch.Tensor:
        return transform(Image.open(path).convert("RGB")).permute(1, 2, 0)

    def grade(paths: list[Path]) -> rivals.Answers:
        return rival(torch.stack(list((map if shared else pool.map)(read, paths))))

    def run_all() -> rivals.Answers:
        batches = (photos[first : first + batch] for first in range(0, len(photos), batch))
        return rivals.joined((pool.map if shared else map)(grade, batches))

    return run_all


def _stages(
    model: Path, graders: dict[str, ordfast.Grader], photos: list[Path], setting: Setting
) -> Iterator[Table]:
    """The limit is PyTorch's best large matrix product in the floating type: int8 can pass it."""
    square = torch.randn(2048, 2048, device=setting.device).to(rivals.DTYPES[setting.precision])
    products, options = [], {name: Options(greedy=True) for name in graders}
    for _ in range(setting.turns):
        products += timeit.repeat(lambda: (square @ square, setting.wait()), number=1, repeat=8)
        for name, grader in graders.items():
            list(grader.pipeline.run(items_of(photos), options[name]))
    limit, count = 2 * 2048**3 / min(products) / 1e9, setting.turns * len(photos)
    encoder, size = ordfast.nn.load(model).encoder, ModelFolder(model).spec.preprocessing.size
    with FlopCounterMode(display=False) as counter:
        encoder(torch.zeros(1, size, size, 3))
    rows = []
    for name in graders:
        spent = {stage: 1000 * s / count for stage, s in options[name].clock.seconds.items()}
        rows.append({"name": name} | {f"{stage} ms": ms for stage, ms in spent.items()})
        if "encoding" in spent:
            rate = counter.get_total_flops() * setting.threads / spent["encoding"] / 1e6
            rows[-1] |= {"encoder GOP/s": rate, "% of the limit": 100 * rate / limit}
    yield f"One thread's time an image; a matrix product runs at {limit:.0f} GOP/s", rows
