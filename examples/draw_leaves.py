"""python examples/draw_leaves.py [PLANTS]: draws the tutorial's data into leaves/ and archive/.

A leaf's grade follows the share of it that is blighted. Its label is that share as a grader might
judge it, a little high or low, so that labels near a boundary disagree as real ones do.
"""

from __future__ import annotations

import csv
import sys
from bisect import bisect
from pathlib import Path

import numpy as np
from PIL import Image, ImageChops, ImageDraw, ImageFilter

SIDE = 192
GRADES = ("none", "mild", "moderate", "severe")
EDGES = (0.01, 0.07, 0.18)  # The blighted share at which each later grade begins.
SPLITS = ("train",) * 3 + ("val", "test")


def noise(chance: np.random.Generator, colour: tuple[int, ...], spread: float) -> Image.Image:
    coarse = np.array(colour) + chance.normal(0, 8, 3) + chance.normal(0, spread, (9, 9, 1))
    image = Image.fromarray(coarse.clip(0, 255).astype(np.uint8))
    return image.resize((SIDE, SIDE), Image.Resampling.BICUBIC)


def leaf(chance: np.random.Generator) -> tuple[Image.Image, float]:
    """A picture, and the share of its leaf that is blighted."""
    along = np.linspace(0, 1, 40)
    half_width = chance.uniform(38, 52) * np.sin(np.pi * along**0.8)
    x, middle = 14 + along * (SIDE - 28), SIDE / 2
    outline = [*zip(x, middle - half_width, strict=True)]
    outline += [*zip(x, middle + half_width, strict=True)][::-1]
    shape, spots = Image.new("L", (SIDE, SIDE)), Image.new("L", (SIDE, SIDE))
    ImageDraw.Draw(shape).polygon(outline, 255)

    blade = noise(chance, (72, 138, 58), 9)
    pen = ImageDraw.Draw(blade)
    pen.line([(0, middle), (SIDE, middle)], (150, 190, 110), 2)
    for start in range(24, SIDE - 30, 22):
        for side in (-1, 1):
            pen.line([(start, middle), (start + 38, middle + side * 52)], (120, 170, 92))
    for _ in range(chance.poisson(chance.choice([0, 4, 11, 26], p=[0.35, 0.3, 0.22, 0.13]))):
        centre = chance.uniform(30, SIDE - 30), chance.normal(middle, 20)
        ImageDraw.Draw(spots).circle(centre, chance.uniform(3, 10), 255)
    blade.paste((190, 180, 70), mask=spots.filter(ImageFilter.GaussianBlur(3)))
    blade.paste(noise(chance, (105, 66, 34), 12), mask=spots.filter(ImageFilter.GaussianBlur(0.7)))
    share = np.sum(ImageChops.darker(spots, shape)) / np.sum(shape)

    picture, angle = noise(chance, (214, 208, 196), 5), chance.uniform(0, 360)
    smooth = Image.Resampling.BICUBIC
    picture.paste(blade.rotate(angle, smooth), mask=shape.rotate(angle, smooth))
    return picture, float(share)


def draw(plants: int) -> None:
    chance = np.random.default_rng(0)
    Path("leaves").mkdir()
    Path("archive").mkdir()
    with Path("leaves/labels.csv").open("w", newline="") as file:
        table = csv.writer(file)
        table.writerow(["image", "grade", "subject", "split"])
        for plant in range(plants):
            for number in (1, 2):
                (picture, share), name = leaf(chance), f"plant{plant:03}-{number}.jpg"
                picture.save(f"leaves/{name}", quality=90)
                grade = GRADES[bisect(EDGES, share * chance.lognormal(0, 0.2))]
                table.writerow([name, grade, f"plant{plant:03}", SPLITS[plant % len(SPLITS)]])
    for number in range(2 * plants):
        leaf(chance)[0].save(f"archive/{number:04}.jpg", quality=90)
    # What real archives also hold: a blank frame, something else altogether, and a broken file.
    Image.new("RGB", (SIDE, SIDE)).save("archive/lens-cap.jpg")
    noise(chance, (90, 140, 220), 45).save("archive/sky.jpg")
    Path("archive/cut-off.jpg").write_bytes(Path("archive/0000.jpg").read_bytes()[:2000])


if __name__ == "__main__":
    draw(int(sys.argv[1]) if len(sys.argv) > 1 else 600)
