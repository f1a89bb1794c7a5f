"""Draw the pictures in samples/."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

SAMPLES = Path(__file__).parents[1] / "samples"
BLURS = {"sharp": 0, "slight-blur": 1.4, "more-blur": 2.8, "strong-blur": 5.2, "heavy-blur": 11}

rng = np.random.default_rng(0)
picture = Image.new("RGB", (1024, 1024), (235, 228, 210))
for _ in range(160):
    fill, outline = (tuple(rng.integers(0, 256, 3).tolist()) for _ in range(2))
    centre, radius = tuple(rng.uniform(0, 1024, 2)), rng.uniform(8, 90)
    ImageDraw.Draw(picture).circle(centre, radius, fill, outline, width=5)
for name, sigma in BLURS.items():
    blurred = picture.reduce(2).filter(ImageFilter.GaussianBlur(sigma))
    blurred.save(SAMPLES / f"rings-{name}.jpg", quality=80)
