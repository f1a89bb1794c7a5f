"""Heat maps, drawn over the picture."""

from __future__ import annotations

import textwrap

import numpy as np
from PIL import Image, ImageDraw, ImageFont, ImageOps

from ..images import Pixels
from .explanation import Explanation, named
from .occlusion import Heat

_SIDE, _GAP, _CAPTION, _KEY, _COLUMNS = 336, 10, 62, 26, 3
_LETTERS_A_LINE, _MOST_OPAQUE = 42, 0.7
_FAINTEST_PEAK = 0.02  # A map that peaks lower stays faint, so that noise isn't shown as evidence.


def overlay(pixels: Pixels, heat: Heat, side: int = _SIDE) -> Image.Image:
    """The picture in grey, so that its own colours aren't taken for heat: red, then yellow."""
    levels = heat / max(float(heat.max()), _FAINTEST_PEAK)
    hot = _enlarged(Image.fromarray((255 * levels).round().astype(np.uint8)), side)
    colours = _coloured(hot)
    opacity = hot.point(lambda level: round(_MOST_OPAQUE * min(255, 1.5 * level)))
    grey = _enlarged(Image.fromarray(pixels), side).convert("L").convert("RGB")
    return Image.composite(colours, grey, opacity)


def sheet(explanation: Explanation) -> Image.Image:
    """What the model saw, the overall map, and each step's, with captions."""
    pixels, row = explanation.pixels, explanation.row
    verdict = f"Grade {row.grade}, {row.confidence:.0%}"
    if row.unfamiliar:
        verdict += ". Unfamiliar: don't rely on it"
    overall = f"Overall. Covering yellow moves the result by {explanation.heat.max():.2f} grades"
    panels = [
        (_enlarged(Image.fromarray(pixels), _SIDE), verdict),
        (overlay(pixels, explanation.heat), overall),
    ]
    for number, step in enumerate(explanation.steps, 1):
        lower, higher = step.probabilities
        text = f"Step {number}: {named(step.lower)} ({lower:.0%}) "
        text += f"or {named(step.higher)} ({higher:.0%})"
        panels.append((overlay(pixels, step.heat), text))

    height = panels[0][0].height
    across, down = _SIDE + _GAP, height + _CAPTION
    columns, rows = min(_COLUMNS, len(panels)), -(-len(panels) // _COLUMNS)
    page = Image.new("RGB", (_GAP + columns * across, _GAP + rows * down + _KEY), "white")
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(15)
    for index, (panel, text) in enumerate(panels):
        left, top = _GAP + index % _COLUMNS * across, _GAP + index // _COLUMNS * down
        page.paste(panel, (left, top))
        lines = textwrap.fill(text, _LETTERS_A_LINE, max_lines=3)
        pen.multiline_text((left, top + height + 4), lines, "black", font)
    _draw_key(page, font)
    return page


def _draw_key(page: Image.Image, font: ImageFont.FreeTypeFont | ImageFont.ImageFont) -> None:
    pen, top = ImageDraw.Draw(page), page.height - _KEY
    levels = Image.linear_gradient("L").rotate(90).resize((120, 16))
    pen.text((_GAP, top), "Hiding a part changes the answer:  little", "black", font)
    page.paste(_coloured(levels), (290, top + 1))
    pen.text((418, top), "most", "black", font)


def _coloured(levels: Image.Image) -> Image.Image:
    return ImageOps.colorize(levels, black="#500090", mid="#f02000", white="#ffff30")


def _enlarged(picture: Image.Image, side: int) -> Image.Image:
    return ImageOps.contain(picture, (side, side), Image.Resampling.BICUBIC)
