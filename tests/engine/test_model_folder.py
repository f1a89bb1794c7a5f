import hashlib
import json
import shutil

import numpy as np
import onnx
import pytest
import safetensors.numpy
import safetensors.torch
import torch
from support.models import small_model

import ordfast
from ordfast.model.folder import FILES


@pytest.fixture
def folder(model, tmp_path):
    return shutil.copytree(model, tmp_path / "model")


def edit_spec(folder, **changes):
    file = folder / "model.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | changes))


def replace_file(folder, name, data):
    (folder / name).write_bytes(data)
    sums = {name: hashlib.sha256((folder / name).read_bytes()).hexdigest() for name in FILES}
    edit_spec(folder, checksums=sums)


def test_the_files_hold_what_the_format_says(model):
    assert {file.name for file in model.iterdir()} == {"model.json", *FILES}
    spec = json.loads((model / "model.json").read_text())
    assert spec["tree"] == [[[0, 1], 2], [3, 4]]
    assert spec["decoder"] == {"layers": 2, "width": 32, "heads": 4, "ffn": 48}
    weights = safetensors.torch.load_file(model / "weights.safetensors")
    layer = torch.nn.TransformerDecoderLayer(32, 4, 48)
    stock = torch.nn.TransformerDecoder(layer, 2, torch.nn.LayerNorm(32))
    stock.load_state_dict({k[8:]: v for k, v in weights.items() if k.startswith("decoder.")})
    assert weights["node_embedding.weight"].shape == (7, 32)
    assert weights["step_heads.2.weight"].shape == (5, 32)
    graph = onnx.load(model / "encoder.onnx").graph
    given = graph.input[0].type.tensor_type
    assert given.elem_type == onnx.TensorProto.UINT8
    assert [d.dim_param or d.dim_value for d in given.shape.dim] == ["batch", 48, 48, 3]
    assert "LayerNormalization" in {node.op_type for node in graph.node}
    assert b"site-packages" not in (model / "encoder.onnx").read_bytes()


@pytest.mark.parametrize("name", ["model.json", *FILES])
def test_a_damaged_or_missing_file_is_named(folder, name):
    backend = "openvino" if name == "encoder.onnx" else "native"  # One that reads it.
    (folder / name).write_bytes((folder / name).read_bytes()[:-9])
    with pytest.raises(ordfast.ModelError, match=f"{name} is (damaged|not valid)"):
        ordfast.load(folder, backend=backend)
    (folder / name).unlink()
    with pytest.raises(ordfast.ModelError, match=f"{name} is missing"):
        ordfast.load(folder, backend=backend)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format_version": 99}, "needs a newer ordfast"),
        ({"preprocessing": {"size": 48, "clahe": True}}, "unknown field `clahe`"),
        ({"preprocessing": {"size": 64}}, "doesn't|can't be loaded"),
        ({"tree": [[0, 1], [3, [2, 4]]]}, "in order"),
        ({"grades": list("aabcd")}, "a name of its own"),
        ({"temperature": 0}, "temperature"),
        ({"decoder": {"layers": 1, "width": 32, "heads": 4, "ffn": 48}}, "more decoder layers"),
        ({"decoder": {"layers": 2, "width": 32, "heads": 2, "ffn": 48}}, "fails the probe"),
        ({"tree": [[0, 1], [[2, 3], 4]]}, "fails the probe"),
    ],
)
def test_an_edited_description_never_grades(folder, changes, message):
    edit_spec(folder, **changes)
    with pytest.raises(ordfast.OrdfastError, match=message):
        ordfast.load(folder, device="cpu")


def test_the_probe_catches_a_decoder_that_is_slightly_wrong(folder):
    weights = safetensors.numpy.load_file(folder / "weights.safetensors")
    weights["step_heads.0.bias"][1] += np.float32(0.05)
    replace_file(folder, "weights.safetensors", safetensors.numpy.save(weights))
    with pytest.raises(ordfast.BackendError, match="the logits are off"):
        ordfast.load(folder, device="cpu", precision="fp32")


def test_a_graph_cannot_read_a_file_outside_its_folder(folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    graph = onnx.load(folder / "encoder.onnx")
    onnx.save(graph, "split.onnx", save_as_external_data=True, location="outside.bin")
    replace_file(folder, "encoder.onnx", (tmp_path / "split.onnx").read_bytes())
    with pytest.raises(ordfast.ModelError, match="points to another file"):
        ordfast.load(folder, backend="openvino")


def test_export_replaces_only_a_model_and_only_when_asked(folder, tmp_path):
    model = small_model(grades=("10", "20", "40"))
    for out, message in [(folder, "--overwrite"), (tmp_path, "isn't a model folder")]:
        with pytest.raises(ordfast.InputError, match=message):
            ordfast.train.export(model, out)
    (folder / "card.md").write_text("mine")
    ordfast.train.export(model, folder, overwrite=True)
    assert (folder / "card.md").read_text() == "mine"
    [row] = ordfast.predict(np.zeros((9, 9), np.uint8), folder)
    assert row.score == pytest.approx(np.dot(row.probabilities, [10, 20, 40]))
