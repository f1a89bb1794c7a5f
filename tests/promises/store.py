"""PYTHONPATH=tests python tests/promises/store.py NAME: add `stored/NAME`, for a new format."""

import json
import os
import shutil
import sys
import tempfile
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
NOISY = ["noisy", "--labels=noisy.csv", "--label-column=size"]


def write_noisy():
    """Two images of each subject. Wrong labels keep the probabilities away from 0 and 1."""
    write_discs(Path("noisy"), (40, 40, 80, 80), 1000)
    lines = ["image,subject,size,large,larger"]
    for place, image in enumerate(sorted(Path("noisy").rglob("*.png"))):
        grade = int(image.parent.name) ^ (place % 5 == 0) ^ (2 * (place % 11 == 0))
        labels = f"{grade},{grade // 2},{grade // 2 or place % 2}"
        lines.append(f"{image.relative_to('noisy')},{place // 2},{labels}")
    Path("noisy.csv").write_text("\n".join(lines))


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


(folder := Path(__file__).resolve().parent / "stored" / sys.argv[1]).mkdir(parents=True)
os.chdir(scratch := tempfile.mkdtemp())  # A job records where it ran.
for split, count, first in (("train", 16, 0), ("val", 2, 100), ("test", 2, 200)):
    write_discs(Path("images", split), (count,) * 4, first)
# One wrong label keeps the temperature up, so that the probabilities aren't all 0 or 1.
Path("images/val/1/1-100.png").rename("images/val/2/1-100.png")
write_noisy()
recorded = {"checkpoint": {"settings": SETTINGS, "step": STEP}}
for head in ("ord2seq", "softmax", "sord", "corn", "poe"):
    ordfast.train.fit("images", head, head=head, progress=False, **SETTINGS)
    shutil.rmtree(f"{head}.run")
    recorded[head] = rows_of(head, "fp32")
for_any_cpu = os.environ | {"ONEDNN_MAX_CPU_ISA": "AVX2", "ORDFAST_ISA": "avx2"}
command("quantize", "ord2seq", "noisy", "--out=int8", "--max-changed=0.1", env=for_any_cpu)
recorded["int8"] = rows_of("int8", "int8")

with patch.object(Trainer, "train_step", until_the_step), suppress(KeyboardInterrupt):
    ordfast.train.fit("images", "resumed", progress=False, **SETTINGS)
shutil.rmtree("resumed.run/logs")

screening = ["--rule=cuts", "--at-least=2", "--threshold=0.3"]
command("calibrate", "ord2seq", *NOISY, "--out=screener", *screening)
small = [f"--set={name}={str(value).lower()}" for name, value in SETTINGS.items()]
student = [*small, "--image-size=16", "--epochs=6", "--set=validation_share=0.5"]
command("distil", "screener", *NOISY, "--out=cascade", "--max-changed=0.1", *student)
vit = {"backbone": "test_vit", "stage": 0, "trim": True, "epochs": 10, "learning_rate": 0.001}
ordfast.train.fit("images", "vit", progress=False, **SETTINGS | vit)
command("calibrate", "vit", *NOISY, "--out=vit-calibrated")
every_int8 = ["--max-changed=0.1", "--gpu", "--openvino"]
command("quantize", "vit-calibrated", "noisy", "--out=transformer", *every_int8, env=for_any_cpu)
wide_enough_for_int8 = {"backbone": "resnet10t", "stage": 1, "epochs": 15}
ordfast.train.fit("images", "wide", progress=False, **SETTINGS | wide_enough_for_int8)
command("calibrate", "wide", *NOISY, "--out=wide-calibrated")
command("quantize", "wide-calibrated", "noisy", "--out=resnet", *every_int8[:2], env=for_any_cpu)

scales = ["--label-column=size", "--label-column=large", "--image-size=32x48", "--frame=middle"]
command("train", "noisy", "--labels=noisy.csv", *small, *scales, "--epochs=6", "--out=scales")
shifted = ["--labels=noisy.csv", "--label-column=larger", "--split=all"]  # So that it has offsets.
command("calibrate", "scales/large", "noisy", "--out=large", *shifted)
by_subject = ["--at-least=2", "--sensitivity=0.8", "--by-subject=worst"]
command("calibrate", "scales/size", *NOISY, "--out=oblong", "--split=all", *by_subject)
for pattern in ("vit*", "wide*", "scales", "*.run"):
    for unwanted in set(Path().glob(pattern)) - {Path("resumed.run")}:
        shutil.rmtree(unwanted)
shutil.rmtree("noisy")
Path("noisy.csv").unlink()

recorded["modified"] = 10**9  # A job notices a changed time, which a zip doesn't keep exactly.
for image in Path("images/test").rglob("*.png"):
    os.utime(image, (recorded["modified"],) * 2)
job = ["grade", "images/test", "--model=ord2seq", "--precision=fp32", "-o"]
command(*job, "whole.parquet")
command(*job, "both.csv", "--model=oblong", "--by-subject=worst", "--subjects=folders")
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
calibrated = ("screener", "cascade", "transformer", "resnet", "oblong", "large")
recorded["whole_rows"] = {name: whole_rows(name) for name in calibrated}
shutil.make_archive("images", "zip", "images")
shutil.rmtree("images")
lines = (f" {json.dumps(name)}: {json.dumps(value)}" for name, value in recorded.items())
Path("recorded.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
shutil.copytree(scratch, folder, dirs_exist_ok=True)
shutil.rmtree(scratch)
