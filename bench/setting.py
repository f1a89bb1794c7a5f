"""What a run of the benchmarks works with: the device, contestants, models and photographs."""

from __future__ import annotations

import sys
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image
from support.pictures import picture

import ordfast.quantization
from ordfast.engine.processor import fastest_float, instruction_set
from ordfast.images import Pixels, preprocess
from ordfast.labels.folders import images_under
from ordfast.model.folder import ModelFolder

from .installed import COMMAND, Installed, Worker, digest

OURS = Installed("ordfast", sys.executable)
# Untrained, its grades are all about as likely, and any runtime's int8 would change many.
TINY = dict(backbone="test_resnet", image_size=48, width=32, heads=4, ffn=48, steps=100)
# Each is a preset, and settings over it.
MODELS: dict[str, tuple[str, dict[str, Any]]] = {
    "paper-pvt": ("paper-pvt", {}),
    "paper-vgg": ("paper-vgg", {}),
    "default": ("default", {}),
    "dinov2-small": ("default", {"backbone": "vit_small_patch14_dinov2"}),
    "resnet50": ("default", {"backbone": "resnet50"}),
    "convnext-tiny": ("default", {"backbone": "convnext_tiny"}),
    "tiny": ("default", TINY),
}
LONG_MODELS = ("dinov2-small", "resnet50", "convnext-tiny")


@dataclass(frozen=True)
class Setting:
    device: str
    threads: int
    turns: int
    full: bool
    smoke: bool  # Nothing is timed, and every model is the tiny one.
    work: Path  # Holds what is slow to make, for the next run.
    rival: Installed | None
    left_out: list[str]
    own_model: Path | None
    own_photos: Path | None

    @property
    def only_prepares(self) -> bool:
        return not self.turns and not self.smoke

    @property
    def on_gpu(self) -> bool:
        return self.device != "cpu"

    @property
    def best_float(self) -> str:
        """The fastest floating type that the device has in hardware."""
        return "fp16" if self.on_gpu else fastest_float()

    @property
    def precisions(self) -> list[str]:
        named = ["fp32", self.best_float] + ([] if self.on_gpu else ["int8"])
        return ["auto", *dict.fromkeys(named)]

    def rivals_precision(self, precision: str) -> str:
        """Where ordfast chooses for itself, other runtimes get their best floating type."""
        return self.best_float if precision == "auto" else precision

    @property
    def installs(self) -> list[Installed]:
        return [self.rival, OURS] if self.rival and self.wants(self.rival.name) else [OURS]

    def wants(self, rival: str) -> bool:
        return not any(word.lower() in rival.lower() for word in self.left_out)

    def model(self, name: str, grades: int = 8, writer: Installed | None = None) -> Path:
        """By default the rival writes it, since it may not open a newer format."""
        if name == "own" and self.own_model:
            return self.own_model
        writer = writer or self.rival or OURS
        return written_model(self.work, "tiny" if self.smoke else name, grades, writer)

    def stored(self, installed: Installed, model: Path, precision: str) -> Path:
        """For int8, one that has none is quantised by that ordfast, to no limit on its changes."""
        if precision != "int8" or ModelFolder(model).int8_on_cpus:
            return model
        sources = sorted(Path(ordfast.quantization.__path__[0]).glob("*.py"))
        quantiser = (
            [file.read_bytes() for file in sources] if installed.python == OURS.python else []
        )
        key = digest(ModelFolder(model).model_id, instruction_set(), self.own_photos, quantiser)
        folder = self.work / digest(installed.python) / f"{model.name}-int8-{key}"
        if not folder.exists():
            photos = self.own_photos or self.photos[0].parent
            options = [
                "--out",
                folder,
                "--max-changed=1",
                "--images=48",
                f"--threads={self.threads}",
            ]
            installed.run(COMMAND, "quantize", model, photos, *options)
        return folder

    def start(
        self, installed: Installed, model: Path, precision: str = "auto", **loading: Any
    ) -> Worker:
        loading = {"device": self.device, "threads": self.threads} | loading
        stored = self.stored(installed, model, precision)
        worker = Worker(installed, model=str(stored), precision=precision, **loading)
        self.check_graphs(worker)
        return worker

    def check_graphs(self, grader: Any) -> None:
        """Without them, a GPU's times would be those of Python's launches."""
        assert not self.on_gpu or " in CUDA graphs" in grader.description, grader.description

    def pixels(self, model: Path, count: int) -> Pixels:
        settings = ModelFolder(model).spec.preprocessing
        return np.stack([preprocess(path, settings) for path in self.photos[:count]])

    @cached_property
    def photos(self) -> list[Path]:
        """At most 128. Without a folder of them, they are generated."""
        if self.own_photos:
            return images_under(self.own_photos)[:128]
        paths = [self.work / f"photos/{seed}.jpg" for seed in range(48 if self.smoke else 128)]
        paths[0].parent.mkdir(parents=True, exist_ok=True)
        for seed, path in enumerate(paths):
            if not path.exists():
                photograph(seed, (500, 375)).save(path, quality=85)
        return paths

    @property
    def job(self) -> list[Path]:
        """Enough photographs to keep the device busy, in whole batches of 32."""
        most = 128 if self.full or self.on_gpu else max(32, 16 * self.threads)
        return self.photos[: min(most, len(self.photos)) // 32 * 32]


def written_model(work: Path, name: str, grades: int, writer: Installed) -> Path:
    folder = work / digest(writer.python) / f"{name}-{grades}"
    if not folder.exists():
        preset, settings = MODELS[name]
        call = f"write_preset({str(folder)!r}, {preset!r}, {grades}, **{settings!r})"
        writer.run(f"from support.models import write_preset; {call}")
    return folder


def photograph(seed: int, size: tuple[int, int]) -> Image.Image:
    """Smooth colour under fine grain, which costs a JPEG codec about what a photograph does."""
    grain = np.random.default_rng(seed).normal(0, 6, (size[1], size[0], 1)).astype(np.int16)
    return Image.fromarray((np.asarray(picture(seed, size)) + grain).clip(0, 255).astype(np.uint8))
