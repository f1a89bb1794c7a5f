import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image
from support.calibrated import foreign_pictures, run
from support.patches import patch_picture, write_patches
from support.pictures import picture, png
from support.tasks import TINY

import ordfast
from ordfast.explaining.explanation import explanation_of


def test_the_steps_lead_to_the_grade_and_multiply_to_its_confidence(calibrated):
    with ordfast.load(calibrated, device="cpu", precision="fp32") as grader:
        for seed in range(4):
            found, row = grader.explain(png(seed)), grader.predict(png(seed))[0]
            assert found.row.to_dict() == pytest.approx(row.to_dict(), abs=1e-6)
            assert np.array_equal(found.pixels, grader.preprocess(png(seed)))
            among, product = grader.grades, 1
            for step in found.steps:
                assert step.lower + step.higher == among and sum(step.probabilities) == 1
                among, product = (
                    step.chosen,
                    product * step.probabilities[step.chosen != step.lower],
                )
            assert among == (row.grade,) and product == pytest.approx(row.confidence, abs=1e-5)
            for heat in (found.heat, *(step.heat for step in found.steps)):
                assert (heat.shape, heat.dtype) == ((48, 48), np.float32)
                assert 0 <= heat.min() < heat.max()


def test_channels_and_bad_input(grader):
    pixels = np.asarray(picture())
    assert np.array_equal(
        grader.explain(pixels[..., ::-1], channels="bgr").heat, grader.explain(pixels).heat
    )
    with pytest.raises(ordfast.InputError, match="exactly one image"):
        grader.explain([pixels, pixels])
    with pytest.raises(ordfast.InputError) as raised:
        grader.explain(png()[:200])
    assert raised.value.code == "corrupt"


@pytest.mark.parametrize("head", ["ord2seq", "softmax"])
def test_the_peak_is_on_the_patch_that_sets_the_grade(tmp_path, head, shared_traces):
    data, settings = write_patches(tmp_path / "data", 48, 48), TINY | {"image_size": 48}
    ordfast.train.fit(data, tmp_path / "m", progress=False, epochs=8, head=head, **settings)
    with ordfast.load(tmp_path / "m", device="cpu") as grader:
        cases = [patch_picture(1 + seed % 3, 1000 + seed, 48) for seed in range(20)]
        hits = [patch.flat[grader.explain(pixels).heat.argmax()] for pixels, patch in cases]
    assert sum(hits) >= 18


def test_the_command_speaks_of_grades_and_draws_each_step(photos, calibrated, corn_model):
    text = run("explain", "photos/03.png", "--model", calibrated, "-o", "why.png").stdout
    row = ordfast.predict("photos/03.png", calibrated)[0]
    assert f"Grade: {row.grade} " in text and f"Range: {row.grade_low} to {row.grade_high}" in text
    assert not re.search(r"\b(left|right|mean)\b", text) and "Unfamiliar" not in text
    steps = re.findall(r"Step .*\n  (\S+)  grade.*\n  (\S+)  grade", text)
    assert len(steps) == text.count("<- chosen") >= 2
    assert all(float(lower) + float(higher) == pytest.approx(1) for lower, higher in steps)
    sheet = Image.open("why.png")
    assert sheet.width > sheet.height > 700 and len(sheet.getcolors(2**24)) > 1000

    with pytest.raises(ordfast.InputError, match="pass --overwrite"):
        run("explain", "photos/03.png", "--model", calibrated, "-o", "photos/03.png")
    Image.fromarray(foreign_pictures()[0]).save("odd.png")
    assert "Unfamiliar" in run("explain", "odd.png", "--model", calibrated).stdout
    assert "one step" in run("explain", "odd.png", "--model", corn_model, "-o", "corn.png").stdout
    assert Image.open("corn.png").height < 500


@pytest.mark.parametrize("name", ["model", "corn_model"])
def test_embed_is_the_mean_of_the_encoders_tokens(request, photos, name):
    folder = request.getfixturevalue(name)
    Path("photos/05.png").write_bytes(b"junk")
    with ordfast.load(folder, device="cpu", precision="fp32") as grader:
        got, sound = grader.embed(photos), np.arange(12) != 5
        pixels = np.stack([grader.preprocess(png(seed)) for seed in range(12)])
        assert grader.embed([]).shape == (0, 32) and grader.embed(png()).shape == (1, 32)
        with pytest.raises(ordfast.InputError):
            grader.embed([png(), b"junk"])
    with torch.no_grad():
        want = ordfast.nn.load(folder).encoder(torch.from_numpy(pixels)).mean(1).numpy()
    assert got.dtype == np.float32 and np.isnan(got[5]).all()
    np.testing.assert_allclose(got[sound], want[sound], atol=1e-4)


@pytest.mark.parametrize("grade", [0, 4])
def test_a_very_sure_models_map_is_not_rounded_away(grader, grade):
    pixels, logs = grader.preprocess(png()), np.full((122, 5), -400.0)
    logs[:, grade], logs[1, 2] = 0, -300  # Only the first cover matters, and hardly.
    row = replace(grader.predict(png())[0], grade=str(grade), grade_index=grade)
    assert explanation_of(grader.spec, row, pixels, logs).heat[0, 0] > 0
