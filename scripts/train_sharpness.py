"""Train builtin:sharpness-v1, or score it on photographs that it never saw.

python scripts/train_sharpness.py train WORK_FOLDER
python scripts/train_sharpness.py score PHOTO_FOLDER
"""

from __future__ import annotations

import json
import shutil
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import pairwise
from pathlib import Path

import numpy as np
import typer
from PIL import Image, ImageFilter
from sharpness_pictures import GRADES, SIGMAS, SIZE, draw_sigma, sharp_picture, spoil

import ordfast
from ordfast.evaluation.metrics import Outcomes
from ordfast.labels.folders import images_under
from ordfast.model.folder import FILES, SPEC

SEED = 0
SCENES = {"train": 5000, "val": 250}
DESTINATION = Path(__file__).parents[1] / "ordfast/builtin/sharpness-v1"

app = typer.Typer()


def write_scene(root: Path, split: str, number: int) -> None:
    """One picture at three of the grades, so that only the blur tells them apart."""
    rng = np.random.default_rng([SEED, list(SCENES).index(split), number])
    picture = sharp_picture(rng)
    for grade in rng.choice(len(GRADES), 3, replace=False):
        path = root / split / GRADES[grade] / f"{number}.jpg"
        path.parent.mkdir(parents=True, exist_ok=True)
        quality = int(rng.integers(50, 96)) if rng.random() < 0.3 else 100
        spoil(picture, draw_sigma(grade, rng), rng).save(path, quality=quality, subsampling=0)


@app.command()
def train(work: Path) -> None:
    with ProcessPoolExecutor() as pool:
        for split, count in SCENES.items():
            list(pool.map(partial(write_scene, work / "data", split), range(count), chunksize=50))
    model = ordfast.train.fit(
        work / "data",
        work / "model",
        grades=GRADES,
        overwrite=True,
        backbone="test_resnet",
        pretrained=False,
        image_size=SIZE,
        enlarge=False,
        shift=0.0,
        rotate=0.0,
        zoom=0.0,
        jitter=0.0,
        batch_size=32,
        averaging=0.0,
        decoder_layers=2,
        width=64,
        heads=4,
        ffn=128,
        dropout=0.0,
        learning_rate=4e-3,
        head_learning_rate=1e-3,
        epochs=5,
        seed=SEED,
    )
    DESTINATION.mkdir(exist_ok=True)
    for name in (*FILES, SPEC):
        shutil.copy(model / name, DESTINATION)


@app.command()
def score(photos: Path, limit: int = 200) -> None:
    """Each photograph is taken as sharp, and blurred to the middle of each grade."""
    sigmas = [(high * low) ** 0.5 for high, low in pairwise(SIGMAS)]
    paths = images_under(photos)
    rows = []
    with ordfast.load() as grader:
        for path in paths[:: max(1, len(paths) // limit)]:
            photo = Image.open(path).convert("RGB")
            scales = [max(1, side / SIZE) for side in photo.size]
            blurs = [ImageFilter.GaussianBlur([sigma * s for s in scales]) for sigma in sigmas]
            rows.extend(grader.predict(photo.filter(blur) for blur in blurs))
    truth = np.arange(len(rows)) % len(GRADES)
    predicted = np.array([row.grade_index for row in rows])
    scores = Outcomes(truth, predicted, [row.probabilities for row in rows]).scores()
    ladders = np.reshape([row.score for row in rows], (-1, len(GRADES)))
    scores["ranked_right"] = float(np.mean((np.diff(ladders) > 0).all(1)))
    print(json.dumps(scores))


if __name__ == "__main__":
    app()
