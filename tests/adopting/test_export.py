import json
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as some
from msgspec.structs import replace
from support import commands, models
from support.pictures import picture
from support.runtimes import in_a_browsers_runtime, in_onnxruntime, in_openvino

import ordfast
from ordfast.engine.encoders.openvino import cpu_core
from ordfast.engine.processor import kernels
from ordfast.exporting import columns, whole
from ordfast.exporting.graph import Graph
from ordfast.exporting.resize import fitted
from ordfast.images import preprocess
from ordfast.model.calibration import OperatingPoint
from ordfast.model.folder import WEIGHTS, ModelFolder
from ordfast.model.members import Members
from ordfast.model.spec import Cascade, Preprocessing
from ordfast.model.writing import Contents, write_files

pytestmark = pytest.mark.usefixtures("in_a_new_folder")

PLAIN = ["grade_index", "confidence", "probabilities", "score"]
CALIBRATED = [*PLAIN, "at_least", "flagged", "grade_low", "grade_high", "unfamiliar"]
# The last four are unlike any that a model here was calibrated on.
ODD = [np.full((48, 48, 3), level, np.uint8) for level in (0, 255)]
ODD += [np.tile(np.uint8([[[0], [255]]]), (48, 24, 3)), np.tile(np.uint8([255, 0, 0]), (48, 48, 1))]
PIXELS = np.stack([*(picture(seed, (48, 48)) for seed in range(60)), *ODD])


def changed(model, name="changed", files=None, **fields):
    spec, own = Contents.of(ModelFolder(model))
    Path(name).mkdir()
    write_files(Path(name), replace(spec, **fields), own | (files or {}))
    return name


def assert_as_the_engine(model, outputs, images=PIXELS):
    with ordfast.load(model, device="cpu", precision="fp32") as grader:
        rows = grader.predict(images)
    for name, got in outputs.items():
        want = [getattr(row, name) for row in rows]
        if name in ("grade_low", "grade_high"):
            want = [grader.grades.index(grade) for grade in want]
        np.testing.assert_allclose(
            got.astype(float), np.array(want, float), 1e-4, 1e-4, err_msg=name
        )


@pytest.mark.parametrize("runtime", [in_onnxruntime, in_openvino, in_a_browsers_runtime])
def test_each_runtime_gives_the_engines_columns(calibrated, runtime):
    ordfast.export_onnx(calibrated, "whole.onnx")
    outputs = runtime("whole.onnx", PIXELS)
    assert sorted(outputs) == sorted(CALIBRATED)
    assert_as_the_engine(calibrated, outputs)
    assert all(len(np.unique(values)) > 1 for values in outputs.values())
    assert (outputs["flagged"] >= outputs["unfamiliar"]).all()
    larger = np.stack([picture(seed, (131, 77)) for seed in range(9)])
    want = [row.probabilities for row in ordfast.predict(larger, calibrated, precision="fp32")]
    np.testing.assert_allclose(runtime("whole.onnx", larger)["probabilities"], want, atol=0.01)


@pytest.mark.parametrize(
    ("head", "grades"),
    [
        *((head, "01234") for head in ("ord2seq", "softmax", "sord", "corn", "poe")),
        ("ord2seq", ["no", "yes"]),
        ("corn", ["no", "yes"]),
        ("ord2seq", [str(1000 * n) for n in range(11)]),
    ],
)
def test_every_head(head, grades):
    model = models.write_small_model(Path("model"), head=head, grades=grades)
    ordfast.export_onnx(model, "whole.onnx", resize=False)
    outputs = in_onnxruntime("whole.onnx", PIXELS)
    assert list(outputs) == PLAIN
    assert len(np.unique(outputs["grade_index"])) > 1
    assert_as_the_engine(model, outputs)


def test_another_head_knows_its_unfamiliar_images(corn_model, labelled):
    ordfast.calibrate(corn_model, labelled, "model")
    ordfast.export_onnx("model", "whole.onnx")
    outputs = in_onnxruntime("whole.onnx", PIXELS)
    assert set(outputs["unfamiliar"]) == {False, True}
    assert_as_the_engine("model", outputs)


@pytest.mark.parametrize(
    "fields",
    [
        {"rule": "walk", "offsets": (1.0, -0.5, 0.0, 0.3, -2.0)},
        {"rule": "likeliest", "tail": 0.2},
        {"rule": "cuts", "cuts": (0.9, 1.7, 1.7, 3.0), "tail": (0.0, 0.5, 0.1, 0.9, 0.05)},
        {"operating_point": OperatingPoint("0", 1.0)},
        {"operating_point": OperatingPoint("4", 0.2), "familiar_limit": None},
    ],
)
def test_every_part_of_a_calibration(calibrated, fields):
    calibration = replace(ModelFolder(calibrated).spec.calibration, **fields)
    model = changed(calibrated, calibration=calibration)
    ordfast.export_onnx(model, "whole.onnx")
    assert_as_the_engine(model, in_onnxruntime("whole.onnx", PIXELS))


def test_sigmoids_that_round_to_one_still_decide(model):
    import safetensors.numpy

    weights = ModelFolder(model).tensors(WEIGHTS)
    weights |= {k: v + 25 for k, v in weights.items() if k.startswith("step_heads") and "bias" in k}
    folder = ModelFolder(changed(model, files={WEIGHTS: safetensors.numpy.save(weights)}))
    Path("whole.onnx").write_bytes(whole.whole_graph(folder, False, ""))
    import torch

    want = ordfast.nn.load(folder.path)(torch.from_numpy(PIXELS)).grade.numpy()
    assert len(set(want)) > 1
    assert in_onnxruntime("whole.onnx", PIXELS)["grade_index"].tolist() == want.tolist()


@settings(max_examples=150, derandomize=True, deadline=None)
@given(
    size=some.tuples(some.integers(8, 40), some.integers(8, 40)),
    fit=some.sampled_from(["squash", "crop", "pad"]),
    margin=some.sampled_from([0, 3]),
    enlarge=some.booleans(),
    sides=some.tuples(some.integers(1, 300), some.integers(1, 300)),
)
@example((224, 224), "pad", 0, True, (660, 1280))
@example((224, 224), "pad", 0, True, (768, 420))
@example((224, 224), "pad", 0, True, (330, 640))
@example((224, 224), "pad", 0, True, (303, 448))
@example((8, 40), "crop", 0, False, (9, 1))
def test_the_resize_is_the_engines(size, fit, margin, enlarge, sides):
    preprocessing = Preprocessing(size=size, fit=fit, margin=margin, enlarge=enlarge)
    graph = Graph(onnx.GraphProto(name="resize"))
    image = graph.input("image", np.uint8, ["n", "h", "w", 3])
    graph.output("pixels", fitted(image, preprocessing), np.uint8, ["n", *size, 3])
    opset = [onnx.helper.make_opsetid("", 20)]
    model = onnx.helper.make_model(graph.proto, opset_imports=opset, ir_version=10)
    noise = np.random.default_rng(0).integers(0, 256, (1, *sides, 3), np.uint8)
    [got] = onnxruntime.InferenceSession(model.SerializeToString()).run(None, {"image": noise})
    gaps = np.abs(got[0] - preprocess(noise[0], preprocessing).astype(int))
    assert gaps.max() <= 1
    if sides[0] <= sides[1]:  # For a tall picture the engine rounds its passes in the other order.
        assert gaps.mean() < 0.1


def test_the_command_writes_a_standard_graph_that_names_its_model(calibrated):
    said = commands.ordfast("export", calibrated, "-o", "whole.onnx", "--no-resize").stdout
    onnx.checker.check_model(graph := onnx.load("whole.onnx"), full_check=True)
    facts = {fact.key: fact.value for fact in graph.metadata_props}
    assert json.loads(facts["grades"]) == list("01234")
    assert facts["model_id"] == ModelFolder(calibrated).model_id and facts["model_id"] in said
    assert [opset.domain for opset in graph.opset_import] == [""]
    [image] = graph.graph.input
    assert [d.dim_value for d in image.type.tensor_type.shape.dim] == [0, 48, 48, 3]
    again = commands.ordfast("export", calibrated, "-o", "whole.onnx", status=1)
    assert "pass --overwrite" in again.stderr


@pytest.mark.parametrize("version", ["1", "2", "3"])
def test_stored_models_are_exported(version):
    stored = Path(__file__).parents[1] / "promises/stored" / version
    folders = [ModelFolder(spec.parent) for spec in stored.glob("*/model.json")]
    single = [folder for folder in folders if not folder.student]
    assert len(single) > 2
    for folder in single:
        resize = not folder.spec.preprocessing.trim
        assert ordfast.export_onnx(folder.path, "a.onnx", resize=resize, overwrite=True).gap < 1e-3


def test_what_a_graph_cant_express_is_refused_by_name(model, calibrated):
    trimming = changed(model, preprocessing=Preprocessing(size=48, trim=True))
    with pytest.raises(ordfast.ModelError, match=r"trims each picture's border.*--no-resize"):
        ordfast.export_onnx(trimming, "whole.onnx")
    one = Contents.of(ModelFolder(calibrated))
    Path("two").mkdir()
    write_files(Path("two"), *Members([one, one], Cascade(1.0, 0.1, 1, 0.0, 0.0)).assembled())
    with pytest.raises(ordfast.ModelError, match="is a cascade"):
        ordfast.export_onnx("two", "whole.onnx")
    with pytest.raises(ordfast.InputError, match="one of a model's own files"):
        ordfast.export_onnx(model, f"{trimming}/encoder.onnx", overwrite=True)
    with pytest.raises(ordfast.InputError, match="only to a local path"):
        ordfast.export_onnx(model, "s3://bucket/whole.onnx")
    assert not list(Path().glob("*.onnx"))
    ordfast.export_onnx(trimming, "whole.onnx", resize=False)


@pytest.mark.parametrize(
    ("module", "name", "wrong", "named"),
    [
        (whole, "fitted", lambda image, to: fitted(image, replace(to, fit="crop")), "resize"),
        (columns, "_grade", lambda shares, walk, spec: walk * 0.0 + 9.0, "grade_index"),
        (columns, "grade_values", lambda grades: np.ones(5), "score"),
    ],
)
def test_a_graph_that_disagrees_isnt_written(calibrated, monkeypatch, module, name, wrong, named):
    monkeypatch.setattr(module, name, wrong)
    with pytest.raises(ordfast.ModelError, match=f"disagrees with ordfast in its {named}"):
        ordfast.export_onnx(calibrated, "whole.onnx")
    assert not Path("whole.onnx").exists()


@pytest.mark.skipif(not kernels().bf16, reason="this processor has no bf16")
def test_the_resize_holds_in_the_bf16_that_openvino_takes_by_default(model):
    ordfast.export_onnx(model, "whole.onnx")
    graph = (core := cpu_core()).read_model("whole.onnx")
    graph.add_outputs(whole.PIXELS)
    noise = np.random.default_rng(0).integers(0, 256, (1, 700, 300, 3), np.uint8)
    pixels = core.compile_model(graph, "CPU", {"INFERENCE_PRECISION_HINT": "bf16"})(noise)[
        whole.PIXELS
    ]
    assert np.abs(pixels[0] - preprocess(noise[0], Preprocessing(48)).astype(int)).max() <= 2
