"""PYTHONPATH=tests python tests/promises/store.py NAME: add `stored/NAME`, for a new format."""

import json
import os
import shutil
import sys
from contextlib import suppress
from pathlib import Path
from unittest.mock import patch

from ordfast.train.learning.loop import Trainer
from PIL import ImageOps
from support.calibrated import run
from support.commands import ordfast as command
from support.pictures import picture
from support.tasks import TINY, disc, write_discs

import ordfast
from ordfast.archive.output import Output

SETTINGS = TINY | {"stage": 0, "width": 16, "ffn": 16, "epochs": 40}
STEP = 156  # An epoch before the end, so that another CPU's rounding has no time to grow.


def rows_of(model, precision):
    with ordfast.load(model, device="cpu", precision=precision) as grader:
        rows = grader.predict("images/test")
    shares = [[round(share, 5) for share in row.probabilities] for row in rows]
    return {"model_id": grader.model_id, "grades": [r.grade for r in rows], "probabilities": shares}


def whole_rows(model):
    with ordfast.load(model, device="cpu", precision="fp32") as grader:
        rows = [row.to_dict() for row in grader.predict(["images/test", "odd"])]
    rounded = [{k: round(v, 5) if isinstance(v, float) else v for k, v in r.items()} for r in rows]
    return {"model_id": grader.model_id, "rows": rounded}


def until_the_step(trainer, step=Trainer.train_step):
    if trainer.step == STEP:
        raise KeyboardInterrupt
    return step(trainer)


(folder := Path(__file__).parent / "stored" / sys.argv[1]).mkdir(parents=True)
os.chdir(folder)
for split, count, first in (("train", 16, 0), ("val", 2, 100), ("test", 2, 200)):
    write_discs(Path("images", split), (count,) * 4, first)
# One wrong label keeps the temperature up, so that the probabilities aren't all 0 or 1.
Path("images/val/1/1-100.png").rename("images/val/2/1-100.png")
recorded = {"checkpoint": {"settings": SETTINGS, "step": STEP}}
for head in ("ord2seq", "softmax", "sord", "corn", "poe"):
    ordfast.train.fit("images", head, head=head, progress=False, **SETTINGS)
    shutil.rmtree(f"{head}.run")
    recorded[head] = rows_of(head, "fp32")
for_any_cpu = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2", "ORDFAST_ISA": "avx2"}
command("quantize", "ord2seq", "images", "--out=int8", "--max-changed=0.1", env=for_any_cpu)
recorded["int8"] = rows_of("int8", "int8")

with patch.object(Trainer, "train_step", until_the_step), suppress(KeyboardInterrupt):
    ordfast.train.fit("images", "resumed", progress=False, **SETTINGS)
shutil.rmtree("resumed.run/logs")

screening = ["--split=train", "--rule=cuts", "--at-least=2", "--threshold=0.3"]
command("calibrate", "ord2seq", "images", "--out=screener", *screening)
small = [f"--set={name}={str(value).lower()}" for name, value in SETTINGS.items()]
student = [*small, "--image-size=16", "--epochs=4", "--set=validation_share=0.5"]
command("distil", "screener", "images/train", "--out=cascade", "--max-changed=0.1", *student)
vit = {"backbone": "test_vit", "stage": 0, "trim": True, "epochs": 10, "learning_rate": 0.001}
ordfast.train.fit("images", "vit", progress=False, **SETTINGS | vit)
command("calibrate", "vit", "images", "--out=vit-calibrated", "--split=train")
both = ["--out=transformer", "--max-changed=0.1", "--gpu"]
command("quantize", "vit-calibrated", "images", *both, env=for_any_cpu)
for pattern in ("vit*", "screener.run", "cascade.run", "transformer.run"):
    for unwanted in Path().glob(pattern):
        shutil.rmtree(unwanted)

recorded["modified"] = 10**9  # A job notices a changed time, which a zip doesn't keep exactly.
for image in Path("images/test").rglob("*.png"):
    os.utime(image, (recorded["modified"],) * 2)
job = ["grade", "images/test", "--model=ord2seq", "--precision=fp32", "-o"]
command(*job, "whole.parquet")
with patch.object(Output, "finish", side_effect=OSError), suppress(OSError):
    run(*job, "half.csv")  # It fails at its last step, and leaves its state.
segment = Path("half.csv.partial/rows-000000.jsonl")
segment.write_bytes(b"".join(segment.read_bytes().splitlines(keepends=True)[:5])[:-20])
for extra in ("output", "job.new", "reading-*"):
    for file in segment.parent.glob(extra):
        file.unlink()

Path("odd").mkdir()
ImageOps.expand(disc(2, 300), (20, 5)).save("odd/framed.jpg")
picture(0).save("odd/foreign.png")
recorded["whole_rows"] = {name: whole_rows(name) for name in ("screener", "cascade", "transformer")}
shutil.make_archive("images", "zip", "images")
shutil.rmtree("images")
lines = (f" {json.dumps(name)}: {json.dumps(value)}" for name, value in recorded.items())
Path("recorded.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
