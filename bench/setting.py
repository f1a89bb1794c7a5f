"""What a run of the benchmarks works with: the device, models and photographs."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from ordfast.train.data.labels.folders import images_under
from ordfast.train.exporting.quantisation import quantize
from PIL import Image

import ordfast
from ordfast.engine.encoders.openvino import int8_weight_bits
from ordfast.engine.processor import instruction_set
from tests.support.models import write_preset
from tests.support.pictures import picture

WORK = Path(__file__).parents[1] / "build/bench"


@dataclass(frozen=True)
class Setting:
    device: str
    threads: int
    turns: int
    full: bool
    own_model: Path | None
    own_photos: Path | None

    @property
    def on_gpu(self) -> bool:
        return self.device != "cpu"

    @property
    def precision(self) -> str:
        """The fastest floating type that the device has in hardware."""
        return "fp16" if self.on_gpu else "bf16" if instruction_set().endswith("bf16") else "fp32"

    def model(self, preset: str, grades: int = 8) -> Path:
        """With random weights, and kept for the next run."""
        folder = WORK / f"{preset}-{grades}"
        return folder if folder.exists() else write_preset(folder, preset, grades)

    def quantised(self, model: Path) -> Path:
        """With every layer in int8: random weights have no grades that are worth keeping."""
        with self.load(model, "fp32") as exact:
            folder = WORK / f"int{int8_weight_bits()}-{exact.model_id}"
            if not folder.exists():
                pixels = [exact.preprocess(path) for path in self.photos[:48]]
                quantize(exact, pixels, folder, max_changed=1, overwrite=False, report=print)
        return folder

    def load(self, model: Path, precision: str = "auto") -> ordfast.Grader:
        return ordfast.load(model, device=self.device, precision=precision, threads=self.threads)

    def wait(self) -> None:
        if self.on_gpu:
            torch.cuda.synchronize(self.device)

    @cached_property
    def photos(self) -> list[Path]:
        """At most 128. Without a folder of them, they are generated."""
        if self.own_photos:
            return images_under(self.own_photos)[:128]
        paths = [WORK / f"photos/{seed}.jpg" for seed in range(128)]
        paths[0].parent.mkdir(parents=True, exist_ok=True)
        for seed, path in enumerate(paths):
            photograph(seed, (500, 375)).save(path, quality=85)
        return paths


def photograph(seed: int, size: tuple[int, int]) -> Image.Image:
    """Smooth colour under fine grain, which costs a JPEG codec about what a photograph does."""
    grain = np.random.default_rng(seed).normal(0, 6, (size[1], size[0], 1)).astype(np.int16)
    return Image.fromarray((np.asarray(picture(seed, size)) + grain).clip(0, 255).astype(np.uint8))
