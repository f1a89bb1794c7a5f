"""An engine whose probabilities are past the stated tolerance never grades."""

import json
import shutil

import numpy as np
import pytest
import torch
from support.models import small_model
from support.pictures import picture

import ordfast
from ordfast.engine import probe
from ordfast.engine.heads.cpu import CpuHead
from ordfast.model.folder import ModelFolder
from ordfast.model.spec import DecoderSpec, Preprocessing


@pytest.mark.parametrize("which", ["model", "corn_model"])
def test_a_temperature_that_is_ten_times_too_large(request, which, tmp_path):
    file = shutil.copytree(request.getfixturevalue(which), tmp_path / "model") / "model.json"
    spec = json.loads(file.read_text())
    file.write_text(json.dumps(spec | {"temperature": 10 * spec["temperature"]}))
    with pytest.raises(ordfast.BackendError, match="the probabilities are off"):
        ordfast.load(file.parent, device="cpu")


def test_a_bias_that_bf16s_limit_on_logits_would_let_through(tmp_path):
    model = small_model()
    with torch.no_grad():  # One large logit widens that limit, and it decides nothing.
        model.head.step_heads[2].bias[4] = 40
    folder = ModelFolder(ordfast.train.export(model, tmp_path / "model"))
    with ordfast.load(folder.path, device="cpu", precision="bf16") as grader:
        biased = ModelFolder(folder.path)
        biased.head_weights["step_heads.0.bias"][3:] -= np.float32(2.5)
        grader.engine.head = CpuHead(biased, "bf16")
        with pytest.raises(probe.ProbeError, match=r"probabilities are off .* limit is 0\.08"):
            probe.check(grader.engine, folder)


@pytest.mark.parametrize(("size", "encoder_layers"), [(32, 0), (48, 1)], ids=["1 token", "4"])
def test_a_one_pass_head_is_split_from_its_encoder(tmp_path, size, encoder_layers):
    torch.manual_seed(0)
    model = ordfast.nn.OrdinalModel(
        "abc",
        "test_resnet",
        head="softmax",
        one_pass=True,
        preprocessing=Preprocessing(size),
        decoder=DecoderSpec(2, 16, 4, 24),
        encoder_layers=encoder_layers,
    ).eval()
    pixels = np.stack([picture(seed, (size, size)) for seed in range(4)])
    with torch.no_grad():
        want = model(torch.from_numpy(pixels)).probabilities
    folder = ordfast.train.export(model, tmp_path / "model")
    rows = ordfast.predict(pixels, folder, device="cpu", precision="fp32")
    np.testing.assert_allclose([row.probabilities for row in rows], want, atol=1e-4)
