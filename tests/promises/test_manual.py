"""Each example runs as it is written, with a tiny default recipe and discs for knees."""

import doctest
import os
import re
import shlex
import shutil
from pathlib import Path

import pytest
import torch
from ordfast.train.recipe import PRESETS
from support.builds import ROOT
from support.manual import PAGES, blocks
from support.pictures import png
from support.tasks import TINY, write_discs
from typer.testing import CliRunner

import ordfast
from ordfast.cli import app

SCRIPTS = [
    pytest.param(commands, id=f"{page}-{number}")
    for page in PAGES
    for number, block in enumerate(blocks(page, "sh"))
    if (commands := re.findall(r"^ordfast (.*)", block, re.MULTILINE))
]


@pytest.fixture
def workspace(tmp_path, monkeypatch, shared_traces):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SLURM_ARRAY_TASK_ID", "3")
    monkeypatch.setitem(PRESETS, "default", TINY | {"stage": 0, "epochs": 1})
    shutil.copytree(ROOT / "samples", "samples")
    shutil.copytree(ROOT / "tests/promises/stored/1/ord2seq", "knee-model")
    for split, first in (("train", 0), ("val", 100), ("test", 200)):
        write_discs(Path("knees", split), (8,) * 4, first)
    shutil.copytree("knees", "scans")
    Path("knee.png").write_bytes(png())
    words = ["none", "mild", "severe"]
    images = sorted(write_discs(Path("images"), (8,) * 3).rglob("*.png"))
    rows = (f"{image.name},{words[int(image.parent.name)]}\n" for image in images)
    Path("labels.csv").write_text("image,label\n" + "".join(rows))


@pytest.mark.parametrize("commands", SCRIPTS)
def test_commands(workspace, commands):
    for line in commands:
        words = shlex.split(os.path.expandvars(line), comments=True)
        written = [
            Path(words[i + 1]) for i, w in enumerate(words) if w in ("-o", "--out", "--report")
        ]
        for path in written:
            shutil.rmtree(path, ignore_errors=True)
        brief = ["--only=softmax", "--epochs=1"] * (words[0] == "compare")
        done = CliRunner().invoke(app, words + brief, catch_exceptions=False)
        assert done.exit_code == 0, done.output
        assert all(path.exists() for path in written)


def test_the_readmes_python_prints_what_it_shows(workspace, capsys):
    [code] = blocks("README.md", "python")
    exec(code, {})
    assert capsys.readouterr().out.splitlines() == re.findall(r"print.*  # (.*)", code)


def test_the_python_pages_session_prints_what_it_shows(workspace):
    [session] = blocks("docs/python.md", "pycon")
    example = doctest.DocTestParser().get_doctest(session, {}, "python.md", None, 0)
    assert tuple(doctest.DocTestRunner().run(example)) == (0, 4)


def test_the_page_on_python(workspace):
    names = {"ordfast": ordfast, "images": "scans/test", "image": png()}
    names |= {"features": torch.randn(3, 512), "targets": torch.tensor([0, 2, 4])}
    exec("\n".join(blocks("docs/python.md", "python")), names)
    assert (len(names["results"]), names["grades"].shape) == (32, (3,))
    assert len(ordfast.predict(png(), "newer-model")) == 1


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https)([^)#]*)#?([^)]*)\)", (ROOT / page).read_text()):
        target = (ROOT / page).parent / path if path else ROOT / page
        assert target.exists()
        if anchor:
            titles = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", t).lower().replace(" ", "-") for t in titles]
