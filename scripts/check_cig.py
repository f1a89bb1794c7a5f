"""What does CIG's structural loss make of its generated images, and of plain copies or noise?

Usage: python scripts/check_cig.py SHEET...

The sheets are in `OUT.run/generated/`. The generator learns to lower this loss, so it has no reason
to keep the main image's structure unless a copy of that image scores lower than noise does.
"""

from __future__ import annotations

import sys

import numpy as np
import torch
from ordfast.train.learning.cig.losses import structural_loss
from PIL import Image
from pytorch_msssim import ssim
from torch import Tensor


def rows_of(sheet: str) -> Tensor:
    """The main, reference and generated images, as (3, images, 3, side, side) from 0 to 1."""
    pixels = torch.from_numpy(np.array(Image.open(sheet))) / 255
    side = len(pixels) // 3
    return pixels.reshape(3, side, -1, side, 3).permute(0, 2, 4, 1, 3)


def main(sheets: list[str]) -> None:
    mains, references, generated = torch.cat([rows_of(sheet) for sheet in sheets], 1)
    noise = torch.rand(mains.shape, generator=torch.Generator().manual_seed(0))
    print(f"Over {len(mains)} images: SSIM to the main image, SSIM to the reference, and the loss")
    for name, images in {"generated": generated, "a copy": mains, "noise": noise}.items():
        to_main = ssim(images, mains, data_range=1)
        to_reference = ssim(images, references, data_range=1)
        loss = structural_loss(mains, references, images)
        print(f"  {name}: {to_main:.2f}, {to_reference:.2f}, {loss:.3f}")


if __name__ == "__main__":
    main(sys.argv[1:])
