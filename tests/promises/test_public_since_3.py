"""What the third release added to the tables of `test_public.py`, under the same promise."""

import onnx
import pandas
import pyarrow
import pytest
import test_public
import test_public_since_2
from ordfast.train.recipe import Recipe
from starlette.testclient import TestClient
from support.calibrated import run
from support.commands import rows_of
from support.tasks import write_discs
from test_public import BUILTIN, COLUMNS, ENGINE, GRADING
from test_stored import STORED

import ordfast
import ordfast.serve

RUNNING = "overwrite=False threads=None progress=False"
SCREENING = "split=None at_least=None sensitivity=None threshold=None by_subject=None"
CALLS = {
    "load": f"{BUILTIN} * frame=None",
    "Grader": f"{BUILTIN} * frame=None",
    "MultiGrader": "models * loading",
    "MultiGrader.predict": f"self images * {GRADING}",
    "MultiGrader.stream": f"self images * {GRADING}",
    "MultiGrader.submit": f"self image * {GRADING}",
    "MultiGrader.close": "self *",
    "evaluate": f"data model * {SCREENING} {RUNNING} by=None against=None minority=None "
    "output=None report=None device='auto' backend='auto' precision='auto' frame=None labelling",
    "calibrate": f"model data out * {SCREENING} {RUNNING} rule=None coverage=None offsets=None "
    "confidence=None device='auto' frame=None labelling",
    "quantize": f"model images out * {RUNNING} max_changed=0.02 max_images=2000 confidence=None "
    "gpu=False openvino=False frame=None labelling",
    "export_onnx": "model out * resize=True overwrite=False",
    "train.fit": "data out * threads=None settings",
    "train.distil": f"teacher images out * {RUNNING} max_changed=None confidence=None "
    "resume=False options",
}
FLAGS = {
    "grade": "--frame --by-subject --subjects",
    "train": "--frame --threads --test-share --calibrate-on",
    "compare": "--frame --threads",
    "distil": "--frame --threads --test-share --confidence",
    "eval": "--frame --by",
    "calibrate": "--frame --by-subject --offsets --no-offsets --confidence --json",
    "quantize": "--frame --max-images --confidence --json",
    "report": "--part",
    "explain": "--frame",
    "serve": "--frame --name --root-path --keep-alive",
    "export": "-o --out --resize --no-resize --overwrite",
    "bench": f"{ENGINE} --frame --seconds --threads --batch-size --max-pixels --json",
    "info": "--model",
}
CHOICES = {
    ("grade", "precision"): "auto fp32 bf16 fp16 int16 int8",
    ("grade", "frame"): "first middle",
    ("grade", "by-subject"): "worst mean",
    ("calibrate", "by-subject"): "worst mean",
}
SETTINGS = """weights_key mean std calibrate_on weaker_calibration head_start pooled_weight
reduced_decode dicom_geometry frame droppable test_share cig_structure_loss"""
SUBJECT_COLUMNS = "subject images errors grade grade_index at_least flagged unfamiliar decided_by"
GRAPH_OUTPUTS = """grade_index confidence probabilities score at_least flagged grade_low grade_high
unfamiliar"""
SCREENER, RESNET = STORED / "3/screener", STORED / "3/resnet"


@pytest.mark.parametrize("name", CALLS)
def test_calls(name):
    test_public.assert_takes(name, CALLS[name])


@pytest.mark.parametrize("name", FLAGS)
def test_flags(name):
    test_public.assert_has_flags(name, FLAGS[name])


@pytest.mark.parametrize(("name", "option"), CHOICES)
def test_choices(name, option):
    test_public_since_2.assert_offers(name, option, CHOICES[name, option])


def test_attributes_and_settings(tmp_path, in_a_new_folder):
    discs = write_discs(tmp_path / "discs", (30,) * 4, 5000)
    for value, names in [
        (ordfast.evaluate(discs, SCREENER), "scores warnings rows labels report"),
        (ordfast.calibrate(RESNET, discs, "calibrated"), "scores warnings model"),
        (ordfast.quantize(RESNET, discs, "int8", max_changed=0.5), "scores warnings model"),
    ]:
        assert set(names.split()) <= set(dir(value))
    assert set(SETTINGS.split()) <= set(Recipe.__struct_fields__)


def test_the_new_inputs(grader, photos):
    files = [str(file) for file in sorted(photos.glob("*.png"))]
    want = [row.grade for row in grader.predict(files)]
    for images in (
        pandas.Series(files),
        pyarrow.array(files),
        list(zip(files, files, strict=True)),
    ):
        assert [row.grade for row in grader.predict(images)] == want
    rows = grader.stream([("first", files[0]), ("second", files[1])])
    assert next(rows).id == "first"
    rows.close()
    assert list(rows.unanswered) == [("second", files[1])]


def test_the_columns_of_several_models_and_of_subjects(model, photos, tmp_path):
    own = [f"screener.{name}" for name in COLUMNS[1:4]]
    with ordfast.MultiGrader([SCREENER, model]) as both:
        [row, *_] = both.predict(photos)
    assert list(row.to_dict())[:6] == ["id", "error", "error_code", *own]
    assert row["screener"].grade == row.to_dict()["screener.grade"]
    discs = write_discs(tmp_path / "discs", (2, 2))
    run("grade", discs, "--model", SCREENER, "-oa.csv", "--by-subject=worst", "--subjects=folders")
    [subject, _] = rows_of((tmp_path / "a.subjects.csv").read_text())
    assert list(subject)[:9] == SUBJECT_COLUMNS.split()


def test_an_exported_graphs_names(in_a_new_folder):
    ordfast.export_onnx(SCREENER, "whole.onnx")
    whole = onnx.load("whole.onnx")
    assert [value.name for value in whole.graph.input] == ["image"]
    assert {value.name for value in whole.graph.output} >= set(GRAPH_OUTPUTS.split())
    keys = {entry.key for entry in whole.metadata_props}
    assert keys >= {"grades", "model_id", "at_least", "threshold"}


def test_routes(grader):
    app = ordfast.serve.create_app(grader, name="knee", limits=ordfast.serve.Limits(images=8))
    config = TestClient(app, base_url="http://localhost").get("/v2/models/knee/config").json()
    assert config.keys() >= {"name", "input", "output"}
