"""`evaluate`, `calibrate` and `quantize` from Python: the commands' results, with no printing."""

import json
import logging
from pathlib import Path

import pytest
from mypy import api as mypy
from support.builds import ROOT
from support.calibrated import run
from support.commands import python

import ordfast

pytestmark = pytest.mark.usefixtures("in_a_new_folder")


def test_evaluate_gives_the_commands_scores_and_text(calibrated, labelled, capfd):
    found = ordfast.evaluate(labelled, calibrated, at_least=2, by_subject="worst", split="test")
    assert capfd.readouterr() == ("", "")
    command = ["eval", labelled, "--model", calibrated, "--at-least=2", "--by-subject=worst"]
    assert json.loads(run(*command, "--json").stdout) == json.loads(json.dumps(found.scores))
    assert run(*command).stdout == f"{found}\n"
    assert len(found.rows) == len(found.labels) == found.scores["images"]
    table, threshold = found.rows.to_pandas(), found.scores["screening"]["threshold"]
    assert table["flagged"][table["at_least"] >= threshold].all()
    found.report("page.html")
    assert "Confusion matrix" in Path("page.html").read_text()


def test_calibrate_writes_the_commands_model(model, labelled, capfd):
    found = ordfast.calibrate(model, labelled, "ours", at_least=2, sensitivity=0.9, rule="cuts")
    assert capfd.readouterr() == ("", "")
    flags = ["--at-least=2", "--sensitivity=0.9", "--rule=cuts", "--json"]
    printed = json.loads(run("calibrate", model, labelled, "--out=theirs", *flags).stdout)
    assert printed == json.loads(json.dumps(found.scores))
    assert printed["rule"] == "cuts" and printed["screening"]["sensitivity"] >= 0.9
    assert (found.model / "model.json").read_text() == Path("theirs/model.json").read_text()


def test_they_need_no_pytorch_and_print_nothing(transformer, labelled):
    done = python(f"""
import sys, ordfast
ordfast.calibrate({str(transformer)!r}, {str(labelled)!r}, "calibrated", split="test")
fast = ordfast.quantize("calibrated", {str(labelled)!r}, "fast", max_images=30, max_changed=1)
assert fast.scores["images"] == 20 and "int8" in fast.scores["images_a_second"]
assert ordfast.evaluate({str(labelled)!r}, fast.model).scores["errors"] == 0
assert not {{"torch", "nncf", "onnx", "typer", "ordfast.train"}} & sys.modules.keys()
""")
    assert (done.stdout, done.stderr) == ("", "")


def test_warnings_are_logged_kept_and_shown_as_text_in_a_notebook(model, caplog):
    for grade in "01":
        Path("data", grade).mkdir(parents=True)
        Path("data", grade, "<b>.png").touch()
        Path("data", grade, "a.jpg").write_bytes((ROOT / "samples/rings-sharp.jpg").read_bytes())
    with caplog.at_level(logging.WARNING, "ordfast"):
        found = ordfast.evaluate("data", model)
    assert found.warnings == caplog.messages
    assert "<b>.png" in repr(found)
    page = found._repr_html_()
    assert "&lt;b&gt;.png" in page and "<b>" not in page and "<th>Figure</th>" in page


@pytest.mark.parametrize(
    ("job", "options", "message"),
    [
        ("evaluate", {"label_colum": "a"}, "no option label_colum"),
        ("evaluate", {"by_subject": "best"}, "worst or mean"),
        ("evaluate", {"report": "labels.csv"}, r"end in \.html"),
        ("calibrate", {"rule": "mean"}, "--rule must be"),
        ("calibrate", {"at_least": 2}, "goes together"),
        ("quantize", {"max_change": 0.1}, "no option max_change"),
        ("quantize", {"max_changed": 2}, "from 0 to 1"),
    ],
)
def test_a_wrong_option_is_named(model, labelled, job, options, message):
    arguments = (labelled, model) if job == "evaluate" else (model, labelled, "out")
    with pytest.raises(ordfast.InputError, match=message):
        getattr(ordfast, job)(*arguments, **options)
    assert not list(Path().iterdir())


def test_a_type_checker_catches_wrong_options(monkeypatch):
    lines = [
        "import ordfast",
        "ordfast.evaluate('d', 'm', precision='int8', label_column='a').scores",
        "ordfast.predict('d', precision='int9')",
        "ordfast.predict('d', thread=2)",
        "ordfast.load(backend='onnx')",
        "ordfast.evaluate('d', 'm', label_colum='a')",
        "ordfast.calibrate('m', 'd', 'o', rule='mean')",
        "ordfast.quantize('m', 'd', 'o', max_change=0.1)",
    ]
    Path("program.py").write_text("\n".join(lines))
    monkeypatch.setenv("MYPYPATH", str(ROOT))
    flags = ["--follow-imports=silent", "--no-site-packages", "--ignore-missing-imports"]
    report, *_ = mypy.run(["program.py", *flags])
    wrong = {int(line.split(":")[1]) for line in report.splitlines() if ": error:" in line}
    assert wrong == set(range(3, len(lines) + 1))
