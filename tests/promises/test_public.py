"""What programs may rely on. A release may add to these tables, and may change nothing in them."""

import inspect
import pkgutil
from pathlib import Path

import pytest
import typer
from ordfast.train.recipe import PRESETS, Recipe
from support.commands import ordfast as command
from support.commands import rows_of

import ordfast
from ordfast.cli import app

LIMITS = "threads=None batch_size=None max_pixels=250000000"
LOADING = f"device='auto' backend='auto' precision='auto' {LIMITS}"
GRADING = "greedy=False on_error='auto' channels='rgb' preprocessed=False"
BUILTIN = "model='builtin:sharpness-v1'"
CALLS = {
    "load": f"{BUILTIN} * {LOADING}",
    "predict": f"images {BUILTIN} * {GRADING} loading",
    "Grader": f"{BUILTIN} * {LOADING} lone_images=True report=...",
    "Grader.predict": f"self images * {GRADING}",
    "Grader.stream": f"self images * {GRADING}",
    "Grader.preprocess": "self image * channels='rgb'",
    "Grader.close": "self *",
    "Results.at_least": "self grade *",
    "Results.to_arrow": "self *",
    "Results.to_pandas": "self *",
    "Row.to_dict": "self *",
    "nn.load": "model *",
    "nn.Ord2SeqHead": "in_features grades * tree=None alpha=0.3 layers=2 width=256 heads=8 "
    "ffn=1024 dropout=0.1",
    "nn.Ord2SeqHead.loss": "self features targets *",
    "nn.Ord2SeqHead.predict": "self features *",
    "nn.OrdinalModel.loss": "self pixels grades *",
    "nn.OrdinalModel.predict": "self pixels *",
    "train.fit": "data out * labels=None grades=None columns=None votes='median' resume=False "
    "overwrite=False progress=True settings",
    "train.export": "model out * overwrite=False",
    "archive.ray_data.GradeBatch": f"{BUILTIN} * column='image' greedy=False loading",
}
ENGINE = "--model --device --backend --precision"
LABELS = "--labels --image-column --label-column --split-column --subject-column --votes"
TRAINING = (
    f"{LABELS} --out --grades --preset --backbone --pretrained --no-pretrained --head "
    "--image-size --fit --epochs --seed --resume --overwrite --config --set"
)
FLAGS = {
    "grade": f"{ENGINE} -o --output --list --resume --overwrite --greedy --at-least --threshold "
    "--shard --ray --batch-size --threads --max-pixels",
    "train": f"{TRAINING} --tree --cig --no-cig --folds --protocol",
    "compare": f"{TRAINING} --suite --only",
    "eval": f"{ENGINE} {LABELS} --split --json -o --output --overwrite --report --at-least "
    "--sensitivity --minority --threads",
    "quantize": "--out --max-changed --images --labels --overwrite --threads",
    "report": "-o --output --remote",
    "explain": ENGINE,
    "info": "--json",
}
SETTINGS = """preset backbone pretrained stage head one_pass tree alpha encoder_layers
decoder_layers width heads ffn dropout image_size fit margin enlarge flip shift rotate zoom jitter
balance epochs batch_size learning_rate head_learning_rate weight_decay schedule averaging
mixed_precision validation_share seed cig cig_sampler cig_fusion cig_generator cig_gradients
cig_continued_share cig_structure_share cig_structure_weight cig_category_weight cig_fused_weight
cig_learning_rate"""
COLUMNS = "id grade grade_index confidence p_0 p_1 p_2 p_3 p_4 score error error_code".split()


def spelled(parameter):
    if parameter.default is parameter.empty:
        return parameter.name
    return f"{parameter.name}={'...' if callable(parameter.default) else repr(parameter.default)}"


@pytest.mark.parametrize("name", CALLS)
def test_calls(name):
    assert_takes(name, CALLS[name])


def assert_takes(name, promised):
    positional, keywords = (part.split() for part in promised.split("*"))
    now = list(inspect.signature(pkgutil.resolve_name(f"ordfast.{name}")).parameters.values())
    by_position = [spelled(p) for p in now if p.kind is p.POSITIONAL_OR_KEYWORD]
    assert by_position[: len(positional)] == positional
    assert set(keywords) <= set(map(spelled, now))
    assert {spelled(p) for p in now if p.default is p.empty} <= {*positional, *keywords}


@pytest.mark.parametrize("name", FLAGS)
def test_flags(name):
    assert_has_flags(name, FLAGS[name])


def assert_has_flags(name, promised):
    one = typer.main.get_command(app).commands[name]
    now = {flag for option in one.params for flag in option.opts + option.secondary_opts}
    assert set(promised.split()) <= now
    assert f"Example: ordfast {name} " in one.help


def test_attributes_errors_and_settings(grader, photos):
    for value, names in [
        (grader, "grades model_id model backend device precision threads description"),
        (grader.predict(photos), "grades"),
        (grader.predict(photos)[0], "id grade grade_index confidence probabilities score"),
        (grader.predict(photos)[0], "error error_code"),
        (ordfast.InputError(""), "code"),
    ]:
        assert set(names.split()) <= set(dir(value))
    for error in (ordfast.InputError, ordfast.ModelError, ordfast.BackendError):
        assert issubclass(error, ordfast.OrdfastError)
    assert set(SETTINGS.split()) <= set(Recipe.__struct_fields__)
    assert {"default", "paper-vgg", "paper-pvt", "cig-vgg", "cig-pvt"} <= PRESETS.keys()


def test_columns_and_exit_statuses(model, grader, photos):
    assert grader.predict(photos).to_arrow().column_names[: len(COLUMNS)] == COLUMNS
    rows = rows_of(command("grade", photos, "--model", model, "--at-least=2", status=0).stdout)
    assert list(rows[0])[: len(COLUMNS) + 2] == [*COLUMNS, "at_least", "flagged"]
    command("grade", "absent", status=1)
    command("grade", status=2)
    Path("empty.jpg").touch()
    command("grade", "empty.jpg", status=3)
