"""Draw the pictures in samples/, and the README's sheet of their grades."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter

import ordfast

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

rows = sorted(ordfast.predict(SAMPLES), key=lambda row: row.score)
sheet = Image.new("RGB", (180 * len(rows), 222), "white")
for place, row in enumerate(rows):
    sheet.paste(Image.open(row.id).crop((0, 0, 344, 344)).reduce(2), (180 * place + 4, 4))
    caption = f"{row.grade}\nconfidence {row.confidence:.2f}"
    ImageDraw.Draw(sheet).text((180 * place + 4, 180), caption, "black", font_size=15)
sheet.save(SAMPLES.parent / "docs/pictures/samples.jpg", quality=85)
