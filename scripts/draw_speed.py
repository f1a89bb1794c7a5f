"""Draw the README's picture from the results of `pytest bench -k format_job`.

Example:
  python scripts/draw_speed.py bench/results/zen3.json docs/pictures/speed.png
"""

from __future__ import annotations

import argparse
import json
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

FILES = {
    "web.jpg": "Web JPEG, 500 by 375",
    "fundus.jpg": "Fundus JPEG, 7 megapixels",
    "fundus.png": "Fundus PNG, 7 megapixels",
    "x-ray.dcm": "X-ray DICOM, 7.5 megapixels",
    "x-ray.tif": "The same as 16-bit TIFF",
    "x-ray.png": "The same as 16-bit PNG",
    "x-ray-jpeg2000.dcm": "The same as JPEG 2000 DICOM",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("results", type=Path)
    parser.add_argument("picture", type=Path)
    options = parser.parse_args()
    tables = json.loads(options.results.read_text())["tables"]
    jobs = [
        next(rows for title, rows in tables.items() if title.endswith(f" of {file} to rows"))
        for file in FILES
    ]
    script, ours = ([rows[place] for rows in jobs] for place in (0, -1))
    figure = Figure((8, 3.4), layout="constrained")
    axes, places = figure.subplots(), np.arange(len(FILES))
    for rows, shift, colour, name in (
        (ours, -0.2, "#2f6bba", "ordfast"),
        (script, 0.2, "#b0b0b0", "A script: OpenCV or pydicom, then OpenVINO"),
    ):
        speeds = [row["images/s"] for row in rows]
        labels = [f" {speed:.{0 if speed >= 10 else 1}f}" for speed in speeds]
        if rows is ours:
            leads = (f" ({row['our lead']:.1f} times)" for row in script)
            labels = [label + lead for label, lead in zip(labels, leads, strict=True)]
        bars = axes.barh(places + shift, speeds, 0.38, color=colour, label=name)
        axes.bar_label(bars, labels, fontsize=9)
    axes.set_title("Images a second, from file to grade, on two CPU cores", loc="left", fontsize=11)
    axes.set_yticks(places, FILES.values(), fontsize=9)
    axes.set(xticks=[], frame_on=False, xmargin=0.2, ymargin=0.01)
    axes.tick_params(length=0)
    axes.invert_yaxis()
    axes.legend(loc="lower right", frameon=False, fontsize=9)
    figure.savefig(options.picture, dpi=120)


if __name__ == "__main__":
    main()
