"""Sharp pictures of many kinds, and the blurs that give them their grades."""

from __future__ import annotations

import functools
import string

import numpy as np
import skimage.data
from numpy.random import Generator
from PIL import Image, ImageDraw, ImageFont, ImageOps
from scipy import ndimage, signal

SIZE = 256
GRADES = ("very_blurry", "blurry", "soft", "fair", "sharp")
# The blur's standard deviation, in the pixels that the model sees, at each grade's two ends.
SIGMAS = (10.0, 3.6, 1.9, 1.0, 0.5, 0.0)
# Public-domain and CC0 pictures that ship with scikit-image; the model's card credits them.
PHOTOGRAPHS = (
    "astronaut brick camera cell chelsea coffee coins grass gravel hubble_deep_field "
    "immunohistochemistry retina rocket text"
).split()


def sharp_picture(rng: Generator) -> Image.Image:
    """Drawn or cropped larger than `SIZE` and then shrunk, as a real input is."""
    makers = (_photograph, _leaves, _shapes_on_smooth, _page, _clouds)
    picture = makers[rng.choice(len(makers), p=(0.5, 0.22, 0.14, 0.06, 0.08))](rng)
    picture = picture.transpose(Image.Transpose(int(rng.integers(7))))
    if picture.size != (SIZE, SIZE):
        method = (Image.Resampling.BILINEAR, Image.Resampling.LANCZOS)[rng.random() < 0.25]
        picture = picture.resize((SIZE, SIZE), method)
    pixels = np.asarray(picture.convert("RGB"), np.float32)[..., rng.permutation(3)]
    if rng.random() < 0.35:
        pixels = pixels.mean(2, keepdims=True).repeat(3, 2)
    if rng.random() < 0.2:
        pixels = 255 - pixels
    contrast = rng.uniform(0.2, 1) if rng.random() < 0.5 else 1.0
    pixels = pixels * contrast + rng.uniform(0, 255 * (1 - contrast))
    return Image.fromarray(pixels.round().astype(np.uint8))


def draw_sigma(grade: int, rng: Generator) -> float:
    high, low = SIGMAS[grade : grade + 2]
    if low == 0:
        return 0.0 if rng.random() < 0.7 else rng.uniform(0, high)
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def spoil(picture: Image.Image, sigma: float, rng: Generator) -> Image.Image:
    """Blur by a Gaussian, a disc (defocus) or a box, add sensor noise, and maybe cut it small."""
    pixels = np.asarray(picture, np.float32)
    stretch = np.exp(rng.uniform(-0.3, 0.3))  # Squashing a wide picture makes its blur oval.
    tall, wide = sigma * stretch, sigma / stretch
    if sigma < 1 or rng.random() < 0.6:
        pixels = ndimage.gaussian_filter(pixels, (tall, wide, 0))
    else:
        reach = int(3 * sigma) + 1
        y, x = np.abs(np.mgrid[-reach : reach + 1, -reach : reach + 1])
        disc, box = np.hypot(y / tall, x / wide) / 2, np.maximum(y / tall, x / wide) / 3**0.5
        kernel = np.clip((1 - (disc if rng.random() < 0.7 else box)) * 2 * sigma + 0.5, 0, 1)
        padded = np.pad(pixels, ((reach, reach), (reach, reach), (0, 0)), "symmetric")
        kernel = (kernel / kernel.sum()).astype(np.float32)[..., None]
        pixels = signal.fftconvolve(padded, kernel, "valid", axes=(0, 1))
    if rng.random() < 0.3:
        noise = rng.standard_normal((SIZE, SIZE, rng.choice((1, 3))), np.float32)
        pixels = pixels + noise * rng.uniform(0.3, 3)
    picture = Image.fromarray(pixels.round().clip(0, 255).astype(np.uint8))
    if rng.random() < 0.2:
        picture = picture.crop((0, 0, *rng.integers(32, SIZE, 2)))
    return picture


@functools.cache
def _load(name: str) -> Image.Image:
    return Image.fromarray(getattr(skimage.data, name)())


def _photograph(rng: Generator) -> Image.Image:
    photo = _load(str(rng.choice(PHOTOGRAPHS)))
    sides = [int(rng.uniform(min(side, max(1.2 * SIZE, side / 3)), side)) for side in photo.size]
    left, top = (
        rng.integers(full - side + 1) for full, side in zip(photo.size, sides, strict=True)
    )
    crop = photo.crop((left, top, left + sides[0], top + sides[1]))
    # A short side is mirrored: stretching would blur it.
    gaps = [(0, max(0, int(1.2 * SIZE) - side)) for side in reversed(sides)] + [(0, 0)]
    return Image.fromarray(np.pad(np.asarray(crop.convert("RGB")), gaps, "symmetric"))


def _colour(rng: Generator, base: np.ndarray, spread: float) -> tuple[int, ...]:
    colour = base + spread * (rng.normal() + 0.4 * rng.normal(size=3))
    return tuple(colour.clip(0, 255).astype(int))


def _smooth(rng: Generator) -> Image.Image:
    cells = rng.integers(2, 9)
    coarse = rng.uniform(40, 215, 3) + rng.uniform(5, 60) * rng.normal(size=(cells, cells, 1))
    small = Image.fromarray(coarse.clip(0, 255).astype(np.uint8))
    return small.resize((2 * SIZE, 2 * SIZE), Image.Resampling.BICUBIC)


def _scatter(picture: Image.Image, radii: np.ndarray, rng: Generator) -> Image.Image:
    draw, base, spread = ImageDraw.Draw(picture), rng.uniform(60, 195, 3), rng.uniform(15, 70)
    for radius, kind in zip(radii, rng.random(len(radii)), strict=True):
        centre, colour = rng.uniform(0, 2 * SIZE, 2), _colour(rng, base, spread)
        corners = (centre + rng.normal(size=(4, 2)) * radius).ravel().tolist()
        if kind < 0.4:
            draw.ellipse(
                [*(centre - radius), *(centre + radius * rng.uniform(0.2, 1.5, 2))], colour
            )
        elif kind < 0.8:
            draw.polygon(corners, colour)
        else:
            draw.line(corners, colour, int(rng.integers(1, 6)))
    return picture


def _leaves(rng: Generator) -> Image.Image:
    """Overlapping shapes of all sizes, whose statistics are close to a photograph's."""
    radii = rng.uniform(3, 15) / np.sqrt(rng.uniform(0.002, 1, rng.integers(60, 400)))
    picture = _scatter(_smooth(rng), np.sort(radii)[::-1], rng)
    return Image.blend(picture, _smooth(rng), rng.uniform(0, 0.5))


def _shapes_on_smooth(rng: Generator) -> Image.Image:
    """A few edges, often faint, before a background with none: a sky, or a subject in focus."""
    background = _smooth(rng)
    shapes = _scatter(background.copy(), rng.uniform(15, 130, rng.integers(2, 12)), rng)
    return Image.blend(background, shapes, rng.uniform(0.3, 1))


def _page(rng: Generator) -> Image.Image:
    page, size = (
        ImageOps.autocontrast(_smooth(rng)).point(lambda v: 200 + v // 5),
        rng.integers(10, 50),
    )
    draw, font = ImageDraw.Draw(page), ImageFont.load_default(int(size))
    for top in range(0, 2 * SIZE, int(size * rng.uniform(1.2, 3))):
        line = "".join(rng.choice(list(string.ascii_letters + " " * 10), 700 // size))
        draw.text((int(rng.integers(60)), top), line, _colour(rng, np.full(3, 40), 20), font)
    return page


def _clouds(rng: Generator) -> Image.Image:
    """Texture at every scale and no edge, like tissue or stone."""
    side = 320
    frequency = np.hypot(np.fft.fftfreq(side)[:, None], np.fft.rfftfreq(side)) + 0.004
    spectrum = np.fft.rfft2(rng.normal(size=(side, side))) / frequency ** rng.uniform(0.6, 1.4)
    field = np.fft.irfft2(spectrum)
    field = (field - field.mean()) / field.std() * rng.uniform(20, 55)
    return Image.fromarray(
        (field[..., None] + rng.uniform(90, 165, 3)).clip(0, 255).astype(np.uint8)
    )
