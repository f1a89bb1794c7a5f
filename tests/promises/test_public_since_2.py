"""What the second release added to the tables of `test_public.py`, under the same promise."""

import re

import pytest
import test_public
from ordfast.train.recipe import PRESETS, Recipe
from starlette.testclient import TestClient
from support.calibrated import run
from support.commands import rows_of
from support.pictures import png
from test_public import COLUMNS, ENGINE, GRADING, LABELS

import ordfast
import ordfast.serve

CALLS = {
    "Grader.submit": f"self image * {GRADING}",
    "Grader.embed": "self images * on_error='auto' channels='rgb' preprocessed=False",
    "Grader.explain": "self image * channels='rgb' preprocessed=False",
    "train.fit": "data out * ignore=None bins=None subjects='auto' settings",
    "serve.create_app": "grader * name=None token=None hosts=() local=False",
    "serve.Limits": "body_bytes=67108864 images=64 queue=256 queue_bytes=536870912 seconds=30 *",
}
READING = f"{LABELS} --grades --ignore --bins --subjects"
TRAINING = f"{test_public.TRAINING} {READING} --weights --trim --no-trim"
FLAGS = {
    "train": f"{TRAINING} --init",
    "compare": TRAINING,
    "distil": f"{TRAINING} --init --tree --max-changed",
    "eval": f"{READING} --threshold --by-subject --against",
    "calibrate": f"{READING} --out --split --rule --coverage --at-least --sensitivity --threshold "
    "--overwrite --device --threads",
    "quantize": f"{READING} --gpu --openvino --no-openvino",
    "explain": "-o --output --overwrite --threads",
    "serve": f"{ENGINE} --host --port --no-token --allow-host --at-least --threshold --max-body "
    "--max-images --max-queue --timeout --access-log --batch-size --threads --max-pixels",
}
CHOICES = {
    ("grade", "backend"): "auto native openvino tensorrt torch",
    ("calibrate", "rule"): "walk likeliest median cuts",
    ("eval", "by-subject"): "worst mean",
    ("train", "subjects"): "auto dicom folders names none",
    ("train", "votes"): "median lowest highest",
}
SETTINGS = """weights init trim srgb black_level white_level warp_share correct_prior loss
images layer_decay head_epochs freeze rule"""
ADDED_COLUMNS = "at_least flagged grade_low grade_high unfamiliar".split()
MODEL = "/v2/models/{model}"
VERSION = MODEL + "/versions/{version}"
ROUTES = f"""post:/grade post:/explain get:/model get:/metrics get:/v2 get:/v2/health/live
get:/v2/health/ready get:{MODEL} get:{MODEL}/ready post:{MODEL}/infer
get:{VERSION} get:{VERSION}/ready post:{VERSION}/infer"""
METRICS = """requests_total request_seconds batch_size queue_depth grades_total flagged_total
image_errors_total unfamiliar_total unfamiliar_share model_info"""


@pytest.mark.parametrize("name", CALLS)
def test_calls(name):
    test_public.assert_takes(name, CALLS[name])


@pytest.mark.parametrize("name", FLAGS)
def test_flags(name):
    test_public.assert_has_flags(name, FLAGS[name])


@pytest.mark.parametrize(("name", "option"), CHOICES)
def test_choices(name, option):
    assert_offers(name, option, CHOICES[name, option])


def assert_offers(name, option, promised):
    listed = re.search(rf"--{option} \W(\w+(?:\|\w+)+)", run(name, "--help").stdout)[1]
    assert set(promised.split()) <= set(listed.split("|"))


def test_attributes_settings_and_columns(calibrated, photos):
    with ordfast.load(calibrated) as grader:
        why = grader.explain(png())
    assert {"row", "pixels", "heat", "steps"} <= set(dir(why))
    assert {"lower", "higher", "probabilities", "chosen", "heat"} <= set(dir(why.steps[0]))
    assert set(ADDED_COLUMNS) <= set(dir(why.row))
    assert set(SETTINGS.split()) <= set(Recipe.__struct_fields__)
    assert {"accurate", "frozen"} <= PRESETS.keys()
    [row, *_] = rows_of(run("grade", photos, "--model", calibrated).stdout)
    assert list(row)[: len(COLUMNS + ADDED_COLUMNS)] == COLUMNS + ADDED_COLUMNS


def test_routes_answers_and_metrics(grader):
    client = TestClient(ordfast.serve.create_app(grader), base_url="http://localhost")
    paths = client.get("/openapi.json").json()["paths"]
    assert set(ROUTES.split()) <= {f"{verb}:{path}" for path in paths for verb in paths[path]}
    assert client.post("/grade", content=png()).json().keys() >= {"model_id", "rows"}
    assert client.post("/grade", content=b"?").json().keys() >= {"error", "error_code"}
    assert client.get("/model").json().keys() >= {"name", "model_id", "grades", "rule", "screening"}
    metrics = client.get("/metrics").text
    assert [name for name in METRICS.split() if f"# TYPE ordfast_{name} " not in metrics] == []
