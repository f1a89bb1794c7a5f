"""Who is referred, and what a model says at a site unlike its own, through whole commands."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from support.calibrated import foreign_pictures, run
from support.commands import rows_of
from support.pictures import picture

import ordfast
from ordfast.model.folder import ModelFolder

pytestmark = pytest.mark.usefixtures("in_a_new_folder")


@pytest.fixture(scope="module")
def strict(tmp_path_factory, model, labelled):
    """No probability reaches its threshold."""
    out = tmp_path_factory.mktemp("models") / "strict"
    return ordfast.calibrate(model, labelled, out, at_least=4, threshold=1).model


def test_an_unfamiliar_image_is_flagged_and_scored_so(strict):
    rows = ordfast.predict([picture(5000), *foreign_pictures(), b"junk"], strict, on_error="record")
    assert [row.flagged for row in rows] == [False, True, True, True, None]
    for grade, pixels in (("0", picture(5000)), ("4", foreign_pictures()[0])):
        Path("data", grade).mkdir(parents=True)
        Image.fromarray(np.asarray(pixels)).save(f"data/{grade}/{grade}.png")
    for options in ({}, {"at_least": 3, "threshold": 1}):
        found = ordfast.evaluate("data", strict, **options)
        assert [row.flagged for row in found.rows] == [False, True]
        assert found.scores["screening"]["sensitivity"] == 1


def test_a_resumed_job_judges_this_runs_images_by_themselves(strict, labelled):
    shutil.copytree(labelled, "archive")
    grade = ["grade", "archive", "--model", strict, "-o", "rows.csv", "--resume"]
    assert "Warning" not in run(*grade).stderr
    for number, pixels in enumerate(foreign_pictures() * 2):
        Image.fromarray(pixels).save(f"archive/odd{number}.png")
    said = run(*grade).stderr
    assert said.count("Warning") == 1 and "in this run, 6 of 6 images (100%) are unf" in said
    rows = rows_of(Path("rows.csv").read_text())
    assert all(row["flagged"] == row["unfamiliar"] for row in rows)


def test_a_threshold_for_subjects_flags_fewer_and_is_met_again(model, calibrated, labelled):
    flags = ["--at-least=2", "--sensitivity=0.9", "--by-subject=worst"]
    done = run("calibrate", model, labelled, "--out=patients", *flags)
    point = ModelFolder("patients").spec.calibration.operating_point
    assert f"at least 90.0% with 95% confidence. That rests on {point.subjects} subj" in done.stdout
    ours, theirs = (
        ordfast.evaluate(labelled, name, by_subject="worst").scores["screening"]
        for name in ("patients", calibrated)
    )
    assert ours["sensitivity"] >= 0.9 and ours["flagged"] < theirs["flagged"]
    assert any("--by-subject worst" in w for w in ordfast.evaluate(labelled, "patients").warnings)
    surer = json.loads(
        run("calibrate", "patients", labelled, "--out=surer", "--confidence=0.999", "--json").stdout
    )
    assert surer["operating_point"]["by_subject"] == "worst"
    assert surer["operating_point"]["threshold"] < point.threshold
    with pytest.raises(ordfast.InputError, match="needs to know who is pictured"):
        run("calibrate", "patients", labelled, "--out=none", "--subjects=none")


def test_every_view_of_a_model_follows_a_site_with_other_shares(model, labelled):
    header, *rows = (labelled / "labels.csv").read_text().splitlines()
    kept = [row for n, row in enumerate(rows) if row.split(",")[1] == "0" or n % 6 == 0]
    lines = [",".join(line.split(",")[:2]) for line in (header, *kept)]
    Path("site.csv").write_text("\n".join(lines))
    assert ordfast.calibrate(model, labelled, "site", labels="site.csv").scores["offsets"]
    ordfast.calibrate(model, labelled, "given", at_least=1, threshold=0.5)
    with pytest.raises(ordfast.InputError, match="would come to flag other images"):
        ordfast.calibrate("given", labelled, "moved", labels="site.csv")
    same = ordfast.calibrate("given", labelled, "moved", labels="site.csv", offsets=False).scores
    assert (same["offsets"], same["operating_point"]["threshold"]) == (None, 0.5)
    found = ordfast.evaluate(labelled, "site", labels="site.csv", precision="fp32")
    shares = np.bincount(np.array(found.labels, int)) / len(kept)
    assert np.mean([r.probabilities for r in found.rows], 0) == pytest.approx(shares, abs=0.03)
    with ordfast.load("site", precision="fp32") as grader:
        why = grader.explain(picture(5000))
    decoded = ordfast.nn.load("site")(torch.from_numpy(why.pixels[None]))
    assert decoded.probabilities[0].tolist() == pytest.approx(why.row.probabilities, abs=1e-4)
    assert why.steps[0].probabilities[0] == pytest.approx(sum(why.row.probabilities[:3]), abs=1e-4)
