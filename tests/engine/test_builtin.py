import numpy as np
import pytest
from PIL import Image, ImageFilter
from skimage import data

import ordfast
from ordfast.model.folder import DEFAULT_MODEL, locate


def test_it_is_small_and_has_a_card():
    folder = locate(DEFAULT_MODEL)
    assert sum(file.stat().st_size for file in folder.iterdir()) < 10_000_000
    assert "synthetic" in (folder / "README.md").read_text()


@pytest.mark.parametrize("side", [96, 256, 2000])
@pytest.mark.parametrize("subject", ["page", "colorwheel", "shepp_logan_phantom", "logo"])
def test_more_blur_scores_lower_on_pictures_that_it_never_saw(subject, side):
    pixels = getattr(data, subject)()
    image = Image.fromarray((pixels * 255).astype(np.uint8) if pixels.dtype == float else pixels)
    image = image.convert("RGB").resize((side, side), Image.Resampling.LANCZOS)
    blurs = [ImageFilter.GaussianBlur(sigma * max(1, side / 256)) for sigma in (6, 1.5, 0)]
    rows = ordfast.predict([image.filter(blur) for blur in blurs])
    assert rows[0].score < rows[1].score < rows[2].score
    assert rows[0].grade_index <= 1 and rows[2].grade_index >= 3
